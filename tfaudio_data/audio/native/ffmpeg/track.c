#include "track.h"

#include <errno.h>
#include <stdio.h>
#ifdef __APPLE__
#include <malloc/malloc.h>
#define malloc_usable_size malloc_size
#else
#include <malloc.h>
#endif

enum { IO_BYTES = 1 << 14, PROBE_BYTES = 1 << 16, MIN_SCORE = 25, SEEK_SIZE = 0x10000, DISCARD_ALL = 48 };

static int read_bytes(void *user, uint8_t *out, int size) {
  Track *track = user;
  const int64_t left = (int64_t)track->bytes.size - track->at;
  if (left <= 0) return AV_END;
  if (size > left) size = left;
  memcpy(out, track->bytes.data + track->at, size);
  track->at += size;
  return size;
}

static int64_t seek_bytes(void *user, int64_t offset, int whence) {
  Track *track = user;
  if (whence & SEEK_SIZE) return track->bytes.size;
  return (whence & 3) == SEEK_SET && offset >= 0 ? track->at = offset : -1;
}

static int fail(Audio *audio, int status, const char *cause, const char *name) {
  return status == AV_NO_MEMORY ? audio_fail(audio, NO_ROOM) : audio_fail(audio, cause, name);
}

static int find_format(Audio *audio, Track *track, const AVInputFormat **format) {
  if (track->container) return (*format = av.av_find_input_format(track->container)) ? 0 : UNKNOWN;
  const size_t size = track->bytes.size < PROBE_BYTES ? track->bytes.size : PROBE_BYTES;
  uint8_t *head = av.av_mallocz(size + AV_PADDING);
  if (!head) return audio_fail(audio, NO_ROOM);
  int score = 0;
  *format = av.av_probe_input_format3(&(AVProbeData){"", memcpy(head, track->bytes.data, size), size, NULL}, 1, &score);
  av.av_free(head);
  if (!*format || score < MIN_SCORE) return UNKNOWN;
  track->container = (*format)->name;
  /* mp3.c has refused it, and FFmpeg would pass over whatever is wrong. */
  return strcmp(track->container, "mp3") ? 0 : audio_fail(audio, UNCOUNTABLE_MPEG);
}

static int open_file(Audio *audio, Track *track) {
  const AVInputFormat *format = NULL;
  const int lists_streams = track->container != NULL;
  int status = find_format(audio, track, &format);
  if (status) return status;
  uint8_t *buffer = av.av_mallocz(IO_BYTES);
  if (buffer && !(track->io = av.avio_alloc_context(buffer, IO_BYTES, 0, track, read_bytes, NULL, seek_bytes))) av.av_free(buffer);
  if (!track->io || !(track->file = av.avformat_alloc_context())) return audio_fail(audio, NO_ROOM);
  track->file->io = track->io;
  /* So a playlist cannot make FFmpeg open other files or hosts. */
  status = av.av_opt_set(track->file, "protocol_whitelist", "none", 0);
  if (!status) status = av.avformat_open_input(&track->file, "", format, NULL);
  if (!status && !lists_streams) status = av.avformat_find_stream_info(track->file, NULL);
  if (status < 0) return fail(audio, status, "is damaged: its %s header cannot be read", track->container);
  for (unsigned i = 0; i < track->file->num_streams; i++) {
    AVStream *stream = track->file->streams[i];
    if (!track->stream && stream->parameters->type == AV_TYPE_AUDIO) track->stream = stream;
    else stream->discard = DISCARD_ALL;
  }
  if (!track->stream) return audio_fail(audio, "has no audio stream");
  /* Until it has looked at the packets, FFmpeg 7 counts the padding of Opus at the rate that the encoder was given. */
  const int is_opus = !strcmp(av.avcodec_get_name(track->stream->parameters->id), "opus");
  if (lists_streams && is_opus && av.avformat_find_stream_info(track->file, NULL) == AV_NO_MEMORY) return audio_fail(audio, NO_ROOM);
  return 0;
}

/* AAC fills some bands from a generator that runs on through the whole track, so a span has the samples of the whole
 * only if it starts from the same state. libavcodec has no call for that; the state is found by its seed. */
static uint32_t *find_noise(AVCodecContext *decoder) {
  uint32_t *words = decoder->private;
  for (size_t i = 0, count = malloc_usable_size(words) / sizeof *words; i < count; i++)
    if (words[i] == 0x1F2E3D4C) return words + i;
  return NULL;
}

static const int *member(AVCodecContext *decoder, const char *option) {
  const AVOption *found = av.av_opt_find(decoder, option, NULL, 0, 0);
  return found ? (const int *)((const char *)decoder + found->offset) : NULL;
}

static int open_decoder(Audio *audio, Track *track, const AVCodecParameters *parameters) {
  track->codec = av.avcodec_get_name(parameters->id);
  /* FFmpeg's own Opus decoder holds samples back, so that packets could not be counted. */
  const int is_opus = !strcmp(track->codec, "opus");
  const AVCodec *codec = is_opus ? av.avcodec_find_decoder_by_name("libopus") : av.avcodec_find_decoder(parameters->id);
  if (!codec) return audio_fail(audio, "holds audio in a codec that FFmpeg does not decode (%s)", track->codec);
  if (!(track->decoder = av.avcodec_alloc_context3(codec))) return audio_fail(audio, NO_ROOM);
  int status = av.avcodec_parameters_to_context(track->decoder, parameters);
  if (!status && is_opus) status = av.av_opt_set(track->decoder, "request_sample_fmt", "flt", 0);
  if (!status) status = av.avcodec_open2(track->decoder, codec, NULL);
  track->rate = member(track->decoder, "ar"), track->profile = member(track->decoder, "profile");
  const int *layout = member(track->decoder, "ch_layout");
  if (status || !track->rate || !track->profile || !layout)
    return fail(audio, status, "is damaged: the header of its %s audio cannot be read", track->codec);
  track->channels = layout + 1;
  if (!strcmp(track->codec, "aac")) track->noise = find_noise(track->decoder);
  return 0;
}

int track_open(Audio *audio, Track *track, Bytes bytes, const char *container) {
  *track = (Track){.bytes = bytes, .container = container, .packet = av.av_packet_alloc(), .frame = av.av_frame_alloc()};
  const int status = track->packet && track->frame ? open_file(audio, track) : audio_fail(audio, NO_ROOM);
  return status ? status : open_decoder(audio, track, track->stream->parameters);
}

int track_open_listed(Audio *audio, Track *track, Mp4Table table, int codec_id, Bytes extradata) {
  *track = (Track){.container = "mov", .table = table, .packet = av.av_packet_alloc(), .frame = av.av_frame_alloc()};
  AVCodecParameters *parameters = codec_parameters(codec_id, extradata);
  const int status = parameters && track->packet && track->frame ? open_decoder(audio, track, parameters) : audio_fail(audio, NO_ROOM);
  av.avcodec_parameters_free(&parameters);
  return status;
}

void track_close(Track *track) {
  av.avcodec_free_context(&track->decoder);
  av.avformat_close_input(&track->file);
  if (track->io) av.av_free(track->io->buffer);
  av.avio_context_free(&track->io);
  av.av_packet_free(&track->packet);
  av.av_frame_free(&track->frame);
}

/* libavcodec copies a packet that it does not own, and pads the copy. */
static int read_listed(Track *track) {
  Bytes packet;
  if (!mp4_table_read(&track->table, &packet)) return 0;
  track->packet->data = packet.data, track->packet->size = packet.size;
  return 1;
}

int track_read(Audio *audio, Track *track) {
  if (!track->file) return read_listed(track);
  int status;
  do av.av_packet_unref(track->packet);
  while (!(status = av.av_read_frame(track->file, track->packet)) &&
         (track->packet->stream != track->stream->index || !track->packet->size));
  /* A recording may stop inside a packet. */
  if (status >= 0 || (status != AV_NO_MEMORY && (status == AV_END || track->at >= (int64_t)track->bytes.size))) return status >= 0;
  return fail(audio, status, "is damaged: its %s packets break off", track->container);
}

INLINE void convert(float *restrict out, const void *restrict in, int type, size_t count, const size_t step) {
#define CONVERT(Type, zero, scale) \
  for (size_t i = 0; i < count; i++) out[i * step] = (((const Type *)in)[i] - zero) * scale
  if (type == AV_U8) CONVERT(uint8_t, 128, 0x1p-7f);
  else if (type == AV_S16) CONVERT(int16_t, 0, 0x1p-15f);
  else if (type == AV_S32) CONVERT(int32_t, 0, 0x1p-31f);
  else if (type == AV_FLOAT) CONVERT(float, 0, 1);
  else CONVERT(double, 0, 1);
}

static int take_frame(Audio *audio, Track *track) {
  const AVFrame *frame = track->frame;
  if (audio_set_format(audio, *track->rate, *track->channels)) return -1;
  if (frame->format < 0 || frame->format >= 2 * AV_PLANAR) return audio_fail(audio, "holds 64-bit integers, which are not read");
  float *out = audio_room(audio, frame->frames);
  if (!out) return -1;
  const size_t count = (size_t)frame->frames * audio->channels;
  if (frame->format < AV_PLANAR || audio->channels == 1) convert(out, frame->planes[0], frame->format % AV_PLANAR, count, 1);
  else
    for (int i = 0; i < audio->channels; i++)
      convert(out + i, frame->planes[i], frame->format % AV_PLANAR, frame->frames, audio->channels);
  if (audio_check_finite(audio, out, count)) return -1;
  audio_commit(audio, frame->frames);
  track->num_frames++, track->frame_size = frame->frames;
  return 0;
}

int track_decode(Audio *audio, Track *track, AVPacket *packet) {
  /* Only the packets before the first frame, and the last one, may be parts of packets. */
  if (packet && track->has_failed && track->num_frames)
    return audio_fail(audio, "is damaged: its %s audio cannot be decoded at %.2f s", track->codec, (double)audio->position / audio->rate);
  /* FFmpeg 5 wrote too short a CodecDelay for Opus, so the pre-skip in the codec's own header is left to count. */
  if (packet && !track->num_packets++ && !strcmp(track->codec, "opus") && !strcmp(track->container, "matroska"))
    av.av_packet_free_side_data(packet);
  int status = av.avcodec_send_packet(track->decoder, packet);
  track->has_failed = status < 0;
  while (!status && !(status = av.avcodec_receive_frame(track->decoder, track->frame)))
    if (take_frame(audio, track)) return -1;
  if (status == AV_NO_MEMORY) return audio_fail(audio, NO_ROOM);
  track->has_failed |= status != -EAGAIN && status != AV_END;
  return 0;
}
