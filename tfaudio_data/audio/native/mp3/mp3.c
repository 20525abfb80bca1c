/* A stream of MPEG audio frames: where it starts and ends, and which of its samples count. audio/mp3_frames.py has
 * the same rules. Layers I and II go to libsndfile. */
#include "layer3.h"
#include "survey.h"

enum { SEARCH_BYTES = 4096, DECODER_DELAY = 529, CHECKSUM_BYTES = 2 };
#ifdef FUZZING /* whose inputs are small */
enum { LONG_BYTES = 0, LANDMARK_FRAMES = 4 };
#else
enum { LONG_BYTES = 1 << 18, LANDMARK_FRAMES = 64 };
#endif

typedef struct {
  size_t size; /* 0 if there is no frame */
  uint32_t header;
  int layer, rate, channels, samples, kind;
  size_t xing_at; /* from its start */
} Frame;

typedef struct {
  int64_t frames; /* the whole ones; -1 if they are damaged */
  size_t end;
  int stops_inside;
} Count;

/* The frame of this number lies at `offset`. Decoding from there has a full reservoir by the frame `serves`. */
typedef struct {
  int64_t serves, number;
  size_t offset;
} Landmark;

static Frame frame_at(Bytes bytes, size_t at) {
  static const short KBITS[5][15] = {
      {0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448}, /* MPEG-1, layer I */
      {0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384},    /* II */
      {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},     /* III */
      {0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256},    /* MPEG-2 and 2.5, layer I */
      {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},         /* II and III */
  };
  static const int RATES[3] = {44100, 48000, 32000};
  if (at + 4 > bytes.size) return (Frame){0};
  const uint32_t header = read_be(bytes.data + at, 4);
  const int version = header >> 19 & 3, layer = 4 - (header >> 17 & 3), bitrate = header >> 12 & 15, rate = header >> 10 & 3;
  if (header >> 21 != 0x7FF || version == 1 || layer > 3 || !bitrate || bitrate == 15 || rate == 3) return (Frame){0};
  const int mpeg1 = version == 3, mono = (header >> 6 & 3) == 3, slot = layer == 1 ? 4 : 1;
  const int samples = layer == 1 ? 384 : mpeg1 || layer == 2 ? 1152 : 576, hertz = RATES[rate] >> (mpeg1 ? 0 : version == 2 ? 1 : 2);
  const size_t size = (samples / slot * 125 * KBITS[mpeg1 ? layer - 1 : 3 + (layer > 1)][bitrate] / hertz + (header >> 9 & 1)) * slot;
  return (Frame){size, header, layer, hertz, 2 - mono, samples, (header & 0x1E0C00) | mono, mpeg1 ? (mono ? 21 : 36) : mono ? 13 : 21};
}

/* Steps over tags, and the zeros that taggers leave. */
static size_t skip_tags(Bytes bytes, size_t at) {
  while (at < bytes.size && bytes.data[at] != 0xFF) {
    size_t size = id3_size(bytes_from(bytes, at));
    if (!size && starts_with(bytes, at, "TAG") && bytes.size - at >= 128) size = 128;
    if (!size && bytes.data[at]) break;
    at += size ? size : 1;
  }
  return at;
}

/* Whether three frames of one kind follow each other, which other data hardly imitates. */
static int run_at(Bytes bytes, size_t at) {
  Frame first = frame_at(bytes, at), second = frame_at(bytes, at + first.size);
  Frame third = frame_at(bytes, at + first.size + second.size);
  return first.size && second.size && third.size && first.kind == second.kind && first.kind == third.kind;
}

static int has_xing(Bytes bytes, size_t at) {
  const Frame frame = frame_at(bytes, at);
  return frame.size && (starts_with(bytes, at + frame.xing_at, "Xing") || starts_with(bytes, at + frame.xing_at, "Info"));
}

int64_t mp3_start(Bytes bytes, int may_search) {
  const size_t start = skip_tags(bytes, 0);
  const Frame first = frame_at(bytes, start);
  const size_t next = skip_tags(bytes, start + first.size);
  if (first.size && (has_xing(bytes, start) || next == bytes.size || frame_at(bytes, next).kind == first.kind)) return start;
  for (size_t at = start; may_search && at < start + SEARCH_BYTES; at++)
    if (run_at(bytes, at)) return at;
  return -1;
}

/* `survey` may be NULL. */
static Count count_frames(Audio *audio, Bytes bytes, Survey *survey) {
  const int kind = frame_at(bytes, 0).kind;
  Count count = {0};
  Landmark next = {0};
  size_t at = 0, held = 0;
  for (Frame frame; (frame = frame_at(bytes, at)).size; at = skip_tags(bytes, count.end), count.frames++) {
    if (frame.kind != kind && run_at(bytes, at)) return (Count){audio_fail(audio, "changes its sample rate or channel count midway")};
    if (frame.kind != kind || (count.stops_inside = frame.size > bytes.size - at)) break;
    count.end = at + frame.size;
    if (!survey) continue;
    if (next.number && !next.serves && held >= RESERVOIR) {
      next.serves = count.frames;
      if (survey_note(audio, survey, &next)) return (Count){-1};
    }
    if ((next.serves || !next.number) && count.frames - next.number >= LANDMARK_FRAMES) next = (Landmark){0, count.frames, at}, held = 0;
    if (frame.size > frame.xing_at + CHECKSUM_BYTES) held += frame.size - frame.xing_at - CHECKSUM_BYTES;
  }
  for (; at < bytes.size; at++)
    if (run_at(bytes, at)) return (Count){audio_fail(audio, "is damaged: other data lies between its MP3 frames")};
  return count;
}

static void survey_frames(Audio *counter, Bytes bytes, Survey *survey) { *(Count *)survey->summary = count_frames(counter, bytes, survey); }

/* MP3 has no times in it. So that a span need not count the frames of a long recording, that is done once. */
static Count count_or_look_up(Audio *audio, Bytes bytes, Landmark *landmark) {
  if (audio->stop == INT64_MAX || bytes.size < LONG_BYTES) return count_frames(audio, bytes, NULL);
  Count count = {0};
  Survey survey = {survey_frames, &count, landmark, sizeof count, sizeof *landmark};
  if (survey_look_up(audio, bytes, &survey, (audio->start - 2 * LINES) / frame_at(bytes, 0).samples)) return (Count){-1};
  if (count.frames >= 0) return count;
  *landmark = (Landmark){0};
  return count_frames(audio, bytes, NULL); /* for the cause */
}

/* What the encoder added before and after the audio. */
static void read_gaps(Bytes tag, int64_t *delay, int64_t *padding) {
  const int flags = tag.data[7];
  const size_t lame = 8 + (flags & 1 ? 4 : 0) + (flags & 2 ? 4 : 0) + (flags & 4 ? 100 : 0) + (flags & 8 ? 4 : 0);
  const uint64_t both = lame + 24 <= tag.size && tag.data[lame] ? read_be(tag.data + lame + 21, 3) : 0;
  *delay = both >> 12, *padding = both & 0xFFF;
}

/* Gives samples [begin, end) of the frames. `begin` is negative if earlier frames were left out. */
static int decode_frames(Audio *audio, Bytes bytes, int64_t begin, int64_t end) {
  if (audio->is_measuring) return audio->position = end > begin ? end - begin : 0, 0;
  uint8_t *memory = buffer_reserve(&audio->scratch, sizeof(Layer3) + 64);
  if (!memory) return audio_fail(audio, NO_ROOM);
  Layer3 *decoder = memset(memory + -(uintptr_t)memory % 64, 0, sizeof *decoder);
  const int64_t stop = end - begin < audio->stop ? end - begin : audio->stop;
  audio->position = -begin;
  Frame frame;
  for (size_t at = 0; audio->position < stop && (frame = frame_at(bytes, at)).size; at = skip_tags(bytes, at + frame.size)) {
    if (frame.size > bytes.size - at || frame.layer != 3 || frame.channels != audio->channels)
      return audio_fail(audio, "has changed while it was read");
    /* A granule is heard in the next two, and a frame's bytes may be read as many frames later as the reservoir holds. */
    const int64_t ahead = audio->start - audio->position - frame.samples;
    float *out = ahead < 2 * LINES ? audio_room(audio, frame.samples) : NULL;
    if (ahead < 2 * LINES && !out) return -1;
    if (ahead < (RESERVOIR + 4) * frame.samples) layer3_decode(decoder, frame.header, (Bytes){bytes.data + at, frame.size}, out);
    if (!out) audio->position += frame.samples;
    else if (audio_check_finite(audio, out, frame.samples * frame.channels)) return -1;
    else audio_commit(audio, stop - audio->position < frame.samples ? stop - audio->position : frame.samples);
  }
  return 0;
}

int mp3_decode(Audio *audio, Bytes bytes) {
  const int64_t start = mp3_start(bytes, 1);
  if (start < 0) return audio_fail(audio, "is damaged: it does not start with an MP3 frame");
  bytes = bytes_from(bytes, start);
  const Frame first = frame_at(bytes, 0);
  const int is_tagged = has_xing(bytes, 0);
  Landmark landmark = {0};
  const Count counted = count_or_look_up(audio, bytes, &landmark);
  int64_t count = counted.frames, delay = 0, padding = 0, claimed = -2;
  if (count < 0 || audio_set_format(audio, first.rate, first.channels)) return -1;
  if (count && counted.end < first.size) return audio_fail(audio, "has changed while it was read");
  bytes.size = counted.end;
  if (is_tagged && count && first.xing_at + 12 <= first.size && bytes.data[first.xing_at + 7] & 1)
    claimed = read_be(bytes.data + first.xing_at + 8, 4);
  /* Encoders differ on whether the header's own frame counts. A header that was written to a pipe claims none. */
  if (!count || count < claimed + counted.stops_inside)
    return count ? audio_fail(audio, "is cut short: it holds %lld MP3 frames, but its header says %lld", (long long)count - 1, (long long)claimed)
                 : audio_fail(audio, "is cut short: it ends inside its first MP3 frame");
  if (counted.stops_inside) audio->remark = "stops inside an MP3 frame, as a recorded stream does; the whole frames are used";
  const int is_gapless = audio->is_plain = count <= claimed + 1;
  if (is_gapless) read_gaps((Bytes){bytes.data + first.xing_at, first.size - first.xing_at}, &delay, &padding);
  const int leaps = landmark.serves && first.layer == 3;
  bytes = bytes_from(bytes, leaps ? landmark.offset : is_tagged ? skip_tags(bytes, first.size) : 0), count -= is_tagged;
  const int64_t held = count * first.samples, end = is_gapless ? claimed * first.samples - padding + DECODER_DELAY : held;
  const int64_t passed = leaps ? (landmark.number - is_tagged) * first.samples : 0, begin = is_gapless ? delay + DECODER_DELAY : 0;
  if (first.layer == 3) return decode_frames(audio, bytes, begin - passed, (end < held ? end : held) - passed);
  /* The padding lifts libsndfile's guess of the length above the true one. */
  return count ? sndfile_decode(audio, bytes, (SndfileHints){(count + 1) * (first.size + 4), held}) : 0;
}
