/* WAV and RF64. Integer and float PCM are converted here; other encodings go to libsndfile. */
#include "audio.h"

enum { PCM = 1, FLOAT = 3, MPEG = 0x55, EXTENSIBLE = 0xFFFE };

INLINE void convert_body(float *restrict out, const uint8_t *restrict in, size_t count, int encoding, int width) {
  if (encoding == FLOAT && width == 4) {
    memcpy(out, in, count * 4);
  } else if (encoding == FLOAT) {
    for (size_t i = 0; i < count; i++) {
      double value;
      memcpy(&value, in + 8 * i, 8);
      out[i] = value;
    }
  } else if (width == 1) {
    for (size_t i = 0; i < count; i++) out[i] = (in[i] - 128) * 0x1p-7f;
  } else if (width == 2) {
    for (size_t i = 0; i < count; i++) {
      int16_t value;
      memcpy(&value, in + 2 * i, 2);
      out[i] = value * 0x1p-15f;
    }
  } else if (width == 3) {
    for (size_t i = 0; i < count; i++)
      out[i] = (in[3 * i] + in[3 * i + 1] * 256 + (int8_t)in[3 * i + 2] * 65536) * 0x1p-23f;
  } else {
    for (size_t i = 0; i < count; i++) {
      int32_t value;
      memcpy(&value, in + 4 * i, 4);
      out[i] = value * 0x1p-31f;
    }
  }
}
WIDE static void convert_wide(float *out, const uint8_t *in, size_t count, int encoding, int width) {
  convert_body(out, in, count, encoding, width);
}
static void convert_portable(float *out, const uint8_t *in, size_t count, int encoding, int width) {
  convert_body(out, in, count, encoding, width);
}

static int decode_pcm(Audio *audio, Bytes pcm, int encoding, int width) {
  size_t frame_size = (size_t)width * audio->channels;
  int64_t total = pcm.size / frame_size, stop = total < audio->stop ? total : audio->stop;
  audio->position = audio->is_measuring ? total : audio->start;
  if (stop <= audio->position) return 0;
  float *out = audio_room(audio, stop - audio->start);
  if (!out) return -1;
  size_t count = (stop - audio->start) * audio->channels;
  (simd_wide ? convert_wide : convert_portable)(out, pcm.data + audio->start * frame_size, count, encoding, width);
  audio_commit(audio, stop - audio->start);
  return encoding == FLOAT ? audio_check_finite(audio, out, count) : 0;
}

int raw_decode(Audio *audio, Bytes bytes, RawFormat format) {
  if (audio_set_format(audio, format.rate, format.channels)) return -1;
  return decode_pcm(audio, bytes, format.is_float ? FLOAT : PCM, format.width);
}

/* What FFmpeg, SoX and arecord put in the header when they write to a pipe. */
static int is_placeholder(uint64_t size) {
  return size >= 0xFFFFFFFE || (size >= 0x7FFF0000 && size <= 0x80000000);
}

int wav_decode(Audio *audio, Bytes bytes) {
  const uint8_t *format = NULL;
  uint64_t format_size = 0, long_size = 0, size = 0;
  size_t at = 12;
  for (;; at += 8 + size + (size & 1)) {
    if (at + 8 > bytes.size) return audio_fail(audio, "is cut short: its WAV header has no data chunk");
    size = read_le(bytes.data + at + 4, 4);
    if (starts_with(bytes, at, "data")) break;
    if (size < 16 || size > bytes.size - at - 8) continue;
    if (starts_with(bytes, at, "fmt ")) format = bytes.data + at + 8, format_size = size;
    if (starts_with(bytes, at, "ds64")) long_size = read_le(bytes.data + at + 16, 8);
  }
  if (!format) return audio_fail(audio, "is damaged: its WAV header has no format chunk");

  Bytes pcm = bytes_from(bytes, at + 8);
  int unfinished = !size && read_le(bytes.data + 4, 4) + 8 != bytes.size;
  if (size == 0xFFFFFFFF && long_size) size = long_size;
  else if (unfinished || is_placeholder(size)) size = pcm.size;
  if (size > pcm.size && size - pcm.size <= MAX_MISSING * read_le(format + 12, 2) && read_le(format + 12, 2) <= 64) size = pcm.size;
  if (size > pcm.size)
    return audio_fail(audio, "is cut short: it holds %zu bytes of audio, but its header says %llu", pcm.size,
                      (unsigned long long)size);
  pcm.size = size;

  int encoding = read_le(format, 2), channels = read_le(format + 2, 2), width = (read_le(format + 14, 2) + 7) / 8;
  if (encoding == EXTENSIBLE && format_size >= 26) encoding = read_le(format + 24, 2);
  if (encoding == MPEG) return mp3_decode(audio, pcm);
  if (encoding != PCM && encoding != FLOAT) return sndfile_decode(audio, bytes, (SndfileHints){0});
  int known = encoding == PCM ? width >= 1 && width <= 4 : width == 4 || width == 8;
  if (!known || (int)read_le(format + 12, 2) != width * channels)
    return audio_fail(audio, "is damaged: the sample sizes in its WAV header disagree");
  if (audio_set_format(audio, read_le(format + 4, 4), channels)) return -1;
  return decode_pcm(audio, pcm, encoding, width);
}
