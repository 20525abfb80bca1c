/* MP4, Matroska, video and the rest of what FFmpeg reads. The samples are those that it gives, one packet after
 * another, without the priming and padding that the file declares. */
#include "track.h"

#ifdef FUZZING /* whose inputs are small */
enum { NEAR_SECONDS = 0, LANDMARK_SECONDS = 1 };
#else
enum { NEAR_SECONDS = 16, LANDMARK_SECONDS = 4 };
#endif
enum { SEEK_BACKWARD = 1, KEY_FRAME = 1, AAC_LC = 1, FIRST_FRAMES = 3, LOST = 2 };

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

/* One pass over the whole track. `counter` keeps no samples. Damage ends the pass, and is met again by the span. */
static int survey(Audio *counter, Track *track, uint64_t key) {
  Landmark next = {0};
  size_t count = 0;
  int64_t offset = -1, due = 0, left = -1;
  while (track_read(counter, track) > 0) {
    AVPacket *packet = track->packet;
    if (left < 0 && track->num_frames >= FIRST_FRAMES && counter->position >= due && packet->offset > offset && packet->pts >= 0) {
      next = (Landmark){packet->pts, packet->offset, 0, track->noise ? *track->noise : 0, run_up_of(track)};
      if (!(left = next.run_up)) break;
      due = counter->position + (int64_t)LANDMARK_SECONDS * counter->rate;
    }
    if (left >= 0 && !left--) {
      Landmark *landmarks = buffer_reserve(&counter->scratch, (count + 1) * sizeof next);
      if (!landmarks) return audio_fail(counter, NO_ROOM);
      next.position = counter->position, landmarks[count++] = next;
    }
    offset = packet->offset;
    const int known = track->noise ? 0 : samples_in_packet(track, -1);
    counter->position += known;
    if (!known && track_decode(counter, track, packet)) break;
  }
  if (!strcmp(counter->error, NO_ROOM)) return -1;
  landmarks_keep(key, counter->scratch.data, count);
  return 0;
}

static int find_landmark(Audio *audio, Bytes bytes, const char *container, int64_t position, Landmark *found) {
  const uint64_t key = landmarks_key(bytes);
  if (!landmarks_find(key, position, found)) {
    Audio counter = {.stop = INT64_MAX, .is_measuring = 1};
    Track track;
    const int failed = track_open(&counter, &track, bytes, container) || survey(&counter, &track, key);
    track_close(&track);
    audio_free(&counter);
    if (failed || !landmarks_find(key, position, found)) return audio_fail(audio, NO_ROOM);
  }
  return 0;
}

/* Leaves the track after the landmark's run-up, or returns LOST. */
static int go_to(Audio *audio, Track *track, Landmark landmark) {
  /* Several packets can have one offset, and the landmark is the first, so the seek aims a second early. */
  const int64_t second = track->stream->time_base[0] > 0 ? track->stream->time_base[1] / track->stream->time_base[0] : 0;
  if (av.av_seek_frame(track->file, track->stream->index, landmark.pts - second, SEEK_BACKWARD) < 0) return LOST;
  int status, passed = 0;
  while ((status = track_read(audio, track)) > 0 && track->packet->offset < landmark.offset) passed = 1;
  if (status <= 0 || !passed || track->packet->offset != landmark.offset) return LOST;
  if (track->noise) *track->noise = landmark.noise;
  for (uint32_t i = 0; i < landmark.run_up; i++) {
    audio->position = INT64_MIN / 2, track->has_failed = 0;
    if ((i && track_read(audio, track) <= 0) || track_decode(audio, track, track->packet)) return LOST;
  }
  audio->position = landmark.position;
  return 0;
}

static int decode(Audio *audio, Bytes bytes, const char *container, int may_leap) {
  Track track;
  Landmark landmark = {0};
  int status = track_open(audio, &track, bytes, container);
  if (!status && may_leap && audio->start > (int64_t)NEAR_SECONDS * *track.rate) {
    const int64_t settling = is(track.codec, "opus") ? *track.rate / 2 : 0;
    status = find_landmark(audio, bytes, container, audio->start - settling, &landmark);
    if (!status && landmark.run_up) status = go_to(audio, &track, landmark);
  }
  if (!status) status = play(audio, &track);
  track_close(&track);
  return status;
}

int media_decode(Audio *audio, Bytes bytes, const char *container) {
  if (!av.is_loaded)
    return container ? audio_fail(audio, "needs FFmpeg, and the installed version of the package `av` does not fit") : UNKNOWN;
  if (audio->stop == INT64_MAX && check_whole(audio, bytes, container)) return -1;
  const int status = decode(audio, bytes, container, 1);
  if (status != LOST) return status;
  audio->position = 0;
  return decode(audio, bytes, container, 0);
}
