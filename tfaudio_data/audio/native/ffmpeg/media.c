/* MP4, Matroska, video and the rest of what FFmpeg reads. The samples are those that it gives, one packet after
 * another, without the priming and padding that the file declares. */
#include "survey.h"
#include "track.h"

#ifdef FUZZING /* whose inputs are small */
enum { NEAR_SECONDS = 0, LANDMARK_SECONDS = 1 };
#else
enum { NEAR_SECONDS = 16, LANDMARK_SECONDS = 2 };
#endif
enum { SEEK_BACKWARD = 1, KEY_FRAME = 1, AAC_LC = 1, FIRST_FRAMES = 3, LOST = 2, MAX_EXTRADATA = 64 };

/* A packet at which decoding can begin. Timestamps are too coarse or wrong to find one by. */
typedef struct {
  int64_t position; /* of the first sample after the packets of the run-up */
  int64_t pts, offset;
  uint32_t noise, number;
} Landmark;

typedef struct {
  const char *container;
  int run_up;
  int64_t listed; /* the position up to which mp4_table.c gives the packets that FFmpeg does. The rest is for those. */
  int index, codec_id, rate, channels, extradata_size;
  uint8_t extradata[MAX_EXTRADATA];
} Summary;

static int is(const char *name, const char *other) { return !strcmp(name, other); }

/* The samples in the packet, where they are known without decoding it; else 0. */
static int samples_in_packet(const Track *track, int64_t previous_duration) {
  const AVPacket *packet = track->packet;
  if (track->num_frames < FIRST_FRAMES || track->has_failed || packet->num_side_data || packet->flags & ~KEY_FRAME) return 0;
  if (is(track->codec, "opus")) {
    const int count = av.opus_packet_get_nb_samples(packet->data, packet->size, *track->rate);
    return count > 0 ? count : 0;
  }
  const int is_listed = is(track->container, "mov") || is(track->container, "matroska");
  return is_listed && is(track->codec, "aac") && packet->duration == previous_duration ? track->frame_size : 0;
}

/* Goes on to the end of what is wanted. */
static int play(Audio *audio, Track *track) {
  int status = 1;
  for (int64_t duration = 0; audio->position < audio->stop && (status = track_read(audio, track)) > 0;) {
    const int known = audio->is_measuring ? samples_in_packet(track, duration) : 0;
    duration = track->packet->duration;
    audio->position += known;
    if (!known && track_decode(audio, track, track->packet)) return -1;
  }
  if (status < 0 || (!status && track_decode(audio, track, NULL))) return -1;
  return track->num_frames ? 0 : audio_fail(audio, "is empty or damaged: none of its %s audio can be decoded", track->codec);
}

/* The packets after which the decoder gives what it would have given from the start. 0 if it never does. */
static int run_up_of(const Track *track) {
  const char *codec = track->codec, *container = track->container;
  if (!is(container, "mov") && !is(container, "matroska") && !is(container, "ogg") && !is(container, "aac")) return 0;
  if (is(codec, "aac")) return track->noise && *track->profile == AAC_LC ? 2 : 0;
  if (is(codec, "opus") || is(codec, "mp3")) return 32;
  return is(codec, "vorbis") || is(codec, "flac") || is(codec, "alac") || !strncmp(codec, "pcm_", 4) ? 2 : 0;
}

/* Whether the decoder needs nothing of the file but its extradata and the packets. */
static int open_table(const Track *track, Summary *summary, Mp4Table *table) {
  const AVCodecParameters *parameters = track->stream->parameters;
  const int size = parameters->extradata_size;
  if (!is(track->container, "mov") || (!track->noise && !is(track->codec, "alac")) || size <= 0 || size > MAX_EXTRADATA) return 0;
  summary->index = track->stream->index, summary->codec_id = parameters->id, summary->extradata_size = size;
  memcpy(summary->extradata, parameters->extradata, size);
  return mp4_table_open(table, track->bytes, summary->index);
}

/* Moves the table past FFmpeg's packet. An edit list may leave packets out before the first. */
static int table_agrees(Mp4Table *table, const Track *track) {
  const AVPacket *packet = track->packet;
  Bytes listed;
  do
    if (!mp4_table_read(table, &listed)) return 0;
  while (!track->num_packets && listed.data - track->bytes.data < packet->offset);
  return listed.data - track->bytes.data == packet->offset && listed.size == (size_t)packet->size &&
         !memcmp(listed.data, packet->data, listed.size);
}

static void note_landmarks(Audio *counter, Track *track, Survey *survey) {
  Summary *summary = survey->summary;
  Landmark next = {0};
  Mp4Table table = {0};
  int is_listed = open_table(track, summary, &table);
  int64_t offset = -1, due = 0, left = -1;
  while (track_read(counter, track) > 0) {
    AVPacket *packet = track->packet;
    const int is_trimmed = packet->num_side_data || packet->flags & ~KEY_FRAME;
    is_listed = is_listed && table_agrees(&table, track) && !(is_trimmed && track->num_frames >= FIRST_FRAMES);
    if (left < 0 && track->num_frames >= FIRST_FRAMES && counter->position >= due && packet->offset > offset && packet->pts >= 0) {
      next = (Landmark){0, packet->pts, packet->offset, track->noise ? *track->noise : 0, table.packet - 1};
      if (!(left = run_up_of(track))) return;
      summary->run_up = left;
      /* After a long run-up, closer landmarks would gain little. */
      due = counter->position + (int64_t)LANDMARK_SECONDS * (left > 2 ? 2 : 1) * counter->rate;
    }
    next.position = counter->position;
    if (left >= 0 && !left-- && survey_note(counter, survey, &next)) return;
    offset = packet->offset;
    const int known = track->noise ? 0 : samples_in_packet(track, -1);
    counter->position += known;
    if (!known && track_decode(counter, track, packet)) return;
    if (is_listed) summary->listed = counter->position, summary->rate = counter->rate, summary->channels = counter->channels;
  }
}

static void survey_track(Audio *counter, Bytes bytes, Survey *survey) {
  Track track;
  if (!track_open(counter, &track, bytes, ((Summary *)survey->summary)->container)) note_landmarks(counter, &track, survey);
  track_close(&track);
}
/* From the landmark's packet, which the track has just read, to its position. */
static int run_up(Audio *audio, Track *track, Landmark landmark, int packets) {
  if (track->noise) *track->noise = landmark.noise;
  for (int i = 0; i < packets; i++) {
    audio->position = INT64_MIN / 2, track->has_failed = 0;
    if ((i && track_read(audio, track) <= 0) || track_decode(audio, track, track->packet)) return LOST;
  }
  audio->position = landmark.position;
  return 0;
}

/* Reads the landmark's packet, or returns LOST. */
static int go_to(Audio *audio, Track *track, Landmark landmark) {
  /* Several packets can have one offset, and the landmark is the first, so the seek aims a second early. */
  const int64_t second = track->stream->time_base[0] > 0 ? track->stream->time_base[1] / track->stream->time_base[0] : 0;
  if (av.av_seek_frame(track->file, track->stream->index, landmark.pts - second, SEEK_BACKWARD) < 0) return LOST;
  int status, passed = 0;
  while ((status = track_read(audio, track)) > 0 && track->packet->offset < landmark.offset) passed = 1;
  return status > 0 && passed && track->packet->offset == landmark.offset ? 0 : LOST;
}

static Survey survey_into(Summary *summary, Landmark *landmark) {
  return (Survey){survey_track, summary, landmark, sizeof *summary, sizeof *landmark};
}

/* A span of an MP4 that has been surveyed. Returns LOST if it takes FFmpeg's demuxer, which also tells of failures. */
static int decode_listed(Audio *audio, Bytes bytes) {
  Summary summary = {0};
  Landmark landmark = {0};
  Survey survey = survey_into(&summary, &landmark);
  Mp4Table table;
  survey_recall(audio, bytes, &survey, audio->start);
  if (!landmark.position || audio->stop > summary.listed || !mp4_table_open(&table, bytes, summary.index) ||
      !mp4_table_seek(&table, landmark.number, landmark.offset))
    return LOST;
  Track track;
  const int failed = track_open_listed(audio, &track, table, summary.codec_id, (Bytes){summary.extradata, summary.extradata_size}) ||
                     audio_set_format(audio, summary.rate, summary.channels) || track_read(audio, &track) <= 0 ||
                     run_up(audio, &track, landmark, summary.run_up) || play(audio, &track);
  track_close(&track);
  return failed ? LOST : 0;
}

static int decode(Audio *audio, Bytes bytes, const char *container, int may_leap) {
  Track track;
  audio->position = audio->frames = 0;
  int status = track_open(audio, &track, bytes, container);
  if (!status && may_leap && audio->start > (int64_t)NEAR_SECONDS * *track.rate) {
    Summary summary = {container};
    Landmark landmark = {0};
    Survey survey = survey_into(&summary, &landmark);
    status = survey_look_up(audio, bytes, &survey, audio->start - (is(track.codec, "opus") ? *track.rate / 2 : 0));
    if (!status && landmark.position && !(status = go_to(audio, &track, landmark))) status = run_up(audio, &track, landmark, summary.run_up);
  }
  if (!status) status = play(audio, &track);
  track_close(&track);
  return status;
}

int media_decode(Audio *audio, Bytes bytes, const char *container) {
  if (!av.is_loaded)
    return container ? audio_fail(audio, "needs FFmpeg, and the installed version of the package `av` does not fit") : UNKNOWN;
  if (audio->stop == INT64_MAX && check_whole(audio, bytes, container)) return -1;
  int status = audio->start && container && is(container, "mov") ? decode_listed(audio, bytes) : LOST;
  if (status == LOST) status = decode(audio, bytes, container, 1);
  return status == LOST ? decode(audio, bytes, container, 0) : status;
}
