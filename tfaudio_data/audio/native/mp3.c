/* Counts an MP3's frames before libsndfile decodes them.
 *
 * Left alone, libsndfile accepts a truncated file, and stops at a length that it takes from the Xing
 * header or, without one, guesses from the first frame. */
#include "audio.h"

typedef struct {
  size_t size; /* 0 if there is no frame */
  int samples, kind;
  size_t xing_at;
} Frame;

static Frame frame_at(Bytes bytes, size_t at) {
  static const short KBITS[3][15] = {
      {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},  /* MPEG-1, layer III */
      {0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384}, /* MPEG-1, layer II */
      {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},      /* MPEG-2 and 2.5 */
  };
  static const int RATES[3] = {44100, 48000, 32000};
  if (at + 4 > bytes.size) return (Frame){0};
  uint32_t header = read_be(bytes.data + at, 4);
  int version = header >> 19 & 3, layer = 4 - (header >> 17 & 3), bitrate = header >> 12 & 15, rate = header >> 10 & 3;
  if (header >> 21 != 0x7FF || version == 1 || layer < 2 || layer > 3 || !bitrate || bitrate == 15 || rate == 3)
    return (Frame){0};
  int mpeg1 = version == 3, mono = (header >> 6 & 3) == 3, samples = mpeg1 || layer == 2 ? 1152 : 576;
  int hertz = RATES[rate] >> (mpeg1 ? 0 : version == 2 ? 1 : 2);
  size_t size = samples * 125 * KBITS[mpeg1 ? 3 - layer : 2][bitrate] / hertz + (header >> 9 & 1);
  return (Frame){size, samples, (header & 0x1E0C00) | mono, at + (mpeg1 ? (mono ? 21 : 36) : (mono ? 13 : 21))};
}

/* Steps over tags, and the zeros that taggers leave. */
static size_t skip_tags(Bytes bytes, size_t at) {
  while (at < bytes.size) {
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

/* Silences the first frames if their data begins before the file does, as in a piece of a longer one. libmpg123
 * would print errors, and lose the data that these frames hold for the next. */
static void drop_lost_reservoir(uint8_t *data, size_t size) {
  Frame frame;
  for (size_t at = 0, held = 0; held < 511 && (frame = frame_at((Bytes){data, size}, at)).size; at += frame.size) {
    size_t side = at + (data[at + 1] & 1 ? 4 : 6), end = frame.xing_at + side - at - 4;
    int shift = data[at + 1] & 8 ? 7 : 8, is_layer3 = (data[at + 1] & 6) == 2;
    if (!is_layer3 || end > size || end > at + frame.size) return;
    if (read_be(data + side, 2) >> shift > held) {
      memset(data + side, 0, end - side);
      data[side] = held << shift >> 8, data[side + 1] = held << shift;
    }
    held += at + frame.size - end;
  }
}

int mp3_starts(Bytes bytes) { return frame_at(bytes, skip_tags(bytes, 0)).size != 0; }

int mp3_decode(Audio *audio, Bytes bytes) {
  bytes = bytes_from(bytes, skip_tags(bytes, 0));
  Frame first = frame_at(bytes, 0);
  if (!first.size) return audio_fail(audio, "is damaged: it does not start with an MP3 frame");
  int64_t count = 0;
  size_t at = 0, end = 0;
  for (Frame frame; (frame = frame_at(bytes, at)).size; at = skip_tags(bytes, end), count++) {
    if (frame.kind != first.kind) return audio_fail(audio, "changes its sample rate or channel count midway");
    end = at + frame.size;
    if (end > bytes.size) return audio_fail(audio, "is cut short: it ends inside an MP3 frame");
  }
  for (; at < bytes.size; at++)
    if (run_at(bytes, at)) return audio_fail(audio, "is damaged: other data lies between its MP3 frames");
  bytes.size = end;

  int has_xing = starts_with(bytes, first.xing_at, "Xing") || starts_with(bytes, first.xing_at, "Info");
  if (has_xing && first.xing_at + 12 <= bytes.size && bytes.data[first.xing_at + 7] & 1) {
    /* Encoders differ on whether the header's own frame counts. */
    int64_t claimed = read_be(bytes.data + first.xing_at + 8, 4);
    if (count < claimed)
      return audio_fail(audio, "is cut short: it holds %lld MP3 frames, but its header says %lld", (long long)count - 1,
                        (long long)claimed);
    if (count <= claimed + 1) return sndfile_decode(audio, bytes, (SndfileHints){.is_mp3 = 1});
  }
  if (has_xing) bytes = bytes_from(bytes, skip_tags(bytes, first.size)), count--;
  if (!count) return audio_fail(audio, "holds no samples");
  /* The padding lifts libsndfile's guess above the true length. */
  size_t padding = (count + 1) * (frame_at(bytes, 0).size + 1);
  uint8_t head[4096];
  size_t head_size = bytes.size < sizeof head ? bytes.size : sizeof head;
  drop_lost_reservoir(memcpy(head, bytes.data, head_size), head_size);
  return sndfile_decode(audio, bytes, (SndfileHints){1, padding, count * first.samples, {head, head_size}});
}
