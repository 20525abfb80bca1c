/* Opus packets (RFC 6716, RFC 7845). libopus decodes them, straight to the stream's rate. Where all are CELT,
 * libavcodec does, which is quicker and gives the same samples. */
#include <math.h>
#include <stdlib.h>

#include "codec.h"
#include "ffmpeg/ffmpeg.h"

enum { ID_OPUS = 86076, HEADER_SIZE = 19, FIRST_CELT = 16 };

struct Opus {
  void *libopus;
  AVCodecContext *celt;
  AVPacket *packet;
  AVFrame *frame;
};

int opus_open(Bytes identification, Codec *codec) {
  const uint8_t *header = identification.data;
  /* Only the plain channel mapping. */
  if (!av.is_loaded || identification.size < HEADER_SIZE || header[18] || header[9] < 1 || header[9] > 2) return UNUSUAL;
  /* As libsndfile does, at the lowest Opus rate that covers the original one. 0 stands for an unknown rate. */
  const uint32_t original = read_le(header + 12, 4) - 1;
  const int rate = original >= 24000 ? 48000 : original >= 16000 ? 24000 : original >= 12000 ? 16000 : original >= 8000 ? 12000 : 8000;
  *codec = (Codec){rate, header[9], 48000 / rate, read_le(header + 10, 2), .is_opus = 1, .is_all_celt = 1,
                   .gain = pow(10, (int16_t)read_le(header + 16, 2) / 5120.0)};
  return 0;
}

int opus_count(Codec *codec, Bytes packet) {
  static const int CELT_RATES[4] = {8000, 16000, 24000, 48000};
  const int count = packet.size && packet.size < 1 << 20 ? av.opus_packet_get_nb_samples(packet.data, packet.size, codec->rate) : -1;
  if (count <= 0) return -1;
  /* libavcodec knows only 48 kHz. If the band is narrow enough, libopus does no more than to drop samples of that.
   * The two differ on empty frames, which packets of several frames may hide, and in changing the channels. */
  const int mode = packet.data[0] >> 3;
  codec->is_all_celt &= mode >= FIRST_CELT && CELT_RATES[(mode - FIRST_CELT) / 4] <= codec->rate && packet.size > 2 &&
                        (packet.data[0] & 7) == (codec->channels - 1) * 4;
  return count;
}

static AVCodecContext *new_celt(int channels) {
  const AVCodec *decoder = av.avcodec_find_decoder_by_name("opus");
  AVCodecContext *context = decoder ? av.avcodec_alloc_context3(decoder) : NULL;
  uint8_t header[HEADER_SIZE] = "OpusHead\1";
  header[9] = channels;
  AVCodecParameters *parameters = codec_parameters(ID_OPUS, (Bytes){header, sizeof header});
  if (!context || !parameters || av.avcodec_parameters_to_context(context, parameters) || av.avcodec_open2(context, decoder, NULL))
    av.avcodec_free_context(&context);
  av.avcodec_parameters_free(&parameters);
  return context;
}

int opus_restart(Audio *audio, const Codec *codec) {
  opus_close(audio);
  struct Opus *opus = audio->opus = calloc(1, sizeof *opus);
  if (opus && !codec->is_all_celt && (opus->libopus = av.opus_decoder_create(codec->rate, codec->channels, NULL))) return 0;
  if (opus && codec->is_all_celt && (opus->celt = new_celt(codec->channels)) && (opus->packet = av.av_packet_alloc()) &&
      (opus->frame = av.av_frame_alloc()))
    return 0;
  return audio_fail(audio, NO_ROOM);
}

static int decode_celt(struct Opus *opus, const Codec *codec, Bytes packet, float *out) {
  const AVFrame *frame = opus->frame;
  opus->packet->data = packet.data, opus->packet->size = packet.size;
  if (av.avcodec_send_packet(opus->celt, opus->packet) || av.avcodec_receive_frame(opus->celt, opus->frame)) return -1;
  if (frame->format != AV_PLANAR + AV_FLOAT || frame->frames > PACKET_FRAMES) return -1;
  const int count = frame->frames / codec->granule_scale, channels = codec->channels, step = codec->granule_scale;
  for (int channel = 0; channel < channels; channel++) {
    const float *from = (const float *)frame->data[channel];
    for (int i = 0; i < count; i++) out[i * channels + channel] = from[i * step];
  }
  return count;
}

int opus_decode(Audio *audio, const Codec *codec, Bytes packet, float *out) {
  if (!packet.size || packet.size >= 1 << 20) return -1;
  const int count = audio->opus->celt ? decode_celt(audio->opus, codec, packet, out)
                                      : av.opus_decode_float(audio->opus->libopus, packet.data, packet.size, out, PACKET_FRAMES, 0);
  for (int i = 0; codec->gain != 1 && i < count * codec->channels; i++) out[i] *= codec->gain;
  return count < 0 ? -1 : count;
}

void opus_close(Audio *audio) {
  struct Opus *opus = audio->opus;
  if (!opus) return;
  if (opus->libopus) av.opus_decoder_destroy(opus->libopus);
  av.avcodec_free_context(&opus->celt);
  av.av_packet_free(&opus->packet);
  av.av_frame_free(&opus->frame);
  free(opus);
  audio->opus = NULL;
}
