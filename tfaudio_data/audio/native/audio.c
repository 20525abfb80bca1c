/* Chooses the decoder by the first bytes, and collects its samples. */
#include "audio.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "ogg/codec.h"

void *buffer_reserve(Buffer *buffer, size_t size) {
  if (size > buffer->capacity || !buffer->data) {
    size_t capacity = size + size / 2 + 64;
    void *grown = realloc(buffer->data, capacity);
    if (!grown) return NULL;
    *buffer = (Buffer){grown, capacity};
  }
  return buffer->data;
}

void buffer_free(Buffer *buffer) {
  free(buffer->data);
  *buffer = (Buffer){0};
}

int audio_fail(Audio *audio, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(audio->error, sizeof audio->error, format, arguments);
  va_end(arguments);
  return -1;
}

int audio_set_format(Audio *audio, int64_t rate, int64_t channels) {
  if (rate < 1 || rate > MAX_RATE || channels < 1 || channels > MAX_CHANNELS)
    return audio_fail(audio, "claims %lld channels at %lld Hz, which is past the limits", (long long)channels,
                      (long long)rate);
  if (audio->rate && (audio->rate != rate || audio->channels != channels))
    return audio_fail(audio, "changes its sample rate or channel count midway");
  audio->rate = rate;
  audio->channels = channels;
  return 0;
}

float *audio_room(Audio *audio, int64_t count) {
  if (count > MAX_VALUES / audio->channels - audio->frames) {
    audio_fail(audio, "is longer than the limit of %lld samples over all channels", (long long)MAX_VALUES);
    return NULL;
  }
  float *samples = buffer_reserve(&audio->samples, (audio->frames + count) * audio->channels * sizeof(float));
  if (!samples) audio_fail(audio, NO_ROOM);
  return samples ? samples + audio->frames * audio->channels : NULL;
}

void audio_commit(Audio *audio, int64_t count) {
  int64_t first = audio->start > audio->position ? audio->start - audio->position : 0;
  int64_t last = audio->stop < audio->position + count ? audio->stop - audio->position : count;
  audio->position += count;
  if (last <= first || audio->is_measuring) return;
  float *room = (float *)audio->samples.data + audio->frames * audio->channels;
  if (first) memmove(room, room + first * audio->channels, (last - first) * audio->channels * sizeof(float));
  audio->frames += last - first;
}

INLINE int any_is_bad(const float *values, size_t count) {
  int bad = 0;
  for (size_t i = 0; i < count; i++) bad |= !(__builtin_fabsf(values[i]) <= MAX_SAMPLE);
  return bad;
}
WIDE static int any_is_bad_wide(const float *values, size_t count) { return any_is_bad(values, count); }

int audio_check_finite(Audio *audio, const float *values, size_t count) {
  const int bad = simd_wide ? any_is_bad_wide(values, count) : any_is_bad(values, count);
  return bad ? audio_fail(audio, "holds samples that are NaN or infinite, or over 2^32 times full scale") : 0;
}

size_t id3_size(Bytes bytes) {
  if (bytes.size < 10 || !starts_with(bytes, 0, "ID3")) return 0;
  size_t size = 0;
  for (int i = 6; i < 10; i++) size = size << 7 | (bytes.data[i] & 127);
  size += bytes.data[5] & 16 ? 20 : 10;
  return size < bytes.size ? size : bytes.size;
}

/* What the header of an AIFF or an uncompressed NIST SPHERE file promises at the least; otherwise 0. */
static uint64_t claimed_size(Bytes bytes) {
  if (starts_with(bytes, 0, "FORM") && bytes.size >= 8) {
    const uint64_t size = read_be(bytes.data + 4, 4);
    return size >= 0x7F000000 && size <= 0x7F010000 ? 0 : 8 + size; /* SoX writes that to a pipe */
  }
  if (!starts_with(bytes, 0, "NIST_1A")) return 0;
  char header[1025] = {0};
  memcpy(header, bytes.data, bytes.size < 1024 ? bytes.size : 1024);
  const char *keys[] = {"\nsample_count -i ", "\nsample_n_bytes -i ", "\nchannel_count -i "};
  uint64_t size = !strstr(header, "embedded");
  for (int i = 0; i < 3; i++) {
    const char *found = strstr(header, keys[i]);
    size *= found ? strtoull(found + strlen(keys[i]), NULL, 10) : 0;
  }
  return size ? 1024 + size : 0;
}

static int is_mp4(Bytes bytes) {
  const char *boxes[] = {"ftyp", "moov", "mdat", "wide", "free"};
  for (int i = 0; i < 5; i++)
    if (starts_with(bytes, 4, boxes[i])) return 1;
  return 0;
}

/* Video that may hold MP3 frames, but is no MP3. */
static int is_video(Bytes bytes) {
  const int is_transport = bytes.size > 376 && bytes.data[0] == 'G' && bytes.data[188] == 'G' && bytes.data[376] == 'G';
  return is_transport || starts_with(bytes, 0, "RIFF") || starts_with(bytes, 0, "FLV") || starts_with(bytes, 0, "0&\xb2u") ||
         (bytes.size >= 4 && read_be(bytes.data, 4) == 0x1BA);
}

static int decode_by_magic(Audio *audio, Bytes bytes) {
  if (starts_with(bytes, 0, "fLaC")) return flac_decode(audio, bytes);
  if (starts_with(bytes, 0, "OggS")) return ogg_decode(audio, bytes);
  if ((starts_with(bytes, 0, "RIFF") || starts_with(bytes, 0, "RF64")) && starts_with(bytes, 8, "WAVE"))
    return wav_decode(audio, bytes);
  if (is_mp4(bytes)) return media_decode(audio, bytes, "mov");
  if (starts_with(bytes, 0, "\x1a\x45\xdf\xa3")) return media_decode(audio, bytes, "matroska");
  if (starts_with(bytes, 0, "version https://git-lfs"))
    return audio_fail(audio, "is a Git LFS pointer, not the audio itself; run `git lfs pull`");
  if (mp3_start(bytes, 0) >= 0) return mp3_decode(audio, bytes);
  uint64_t claimed = claimed_size(bytes);
  if (claimed > bytes.size + MAX_MISSING)
    return audio_fail(audio, "is cut short: it holds %zu bytes, but its header says %llu", bytes.size, (unsigned long long)claimed);
  /* libsndfile would take these for MPEG audio, and print what it makes of them. */
  const int has_sync = bytes.size >= 2 && read_be(bytes.data, 2) >= 0xFFE0;
  const int status = has_sync ? UNKNOWN : sndfile_decode(audio, bytes, (SndfileHints){0});
  return status == UNKNOWN && !is_video(bytes) && mp3_start(bytes, 1) >= 0 ? mp3_decode(audio, bytes) : status;
}

static int decode_any(Audio *audio, Bytes bytes) {
  if (!bytes.size) return audio_fail(audio, "is empty (0 bytes)");
  for (size_t tag; (tag = id3_size(bytes));) bytes = bytes_from(bytes, tag);
  int status = decode_by_magic(audio, bytes);
  if (status == UNKNOWN) status = media_decode(audio, bytes, NULL);
  if (status != UNKNOWN) return status;
  const int is_mpeg = bytes.size >= 2 && read_be(bytes.data, 2) >= 0xFFE0 && read_be(bytes.data, 2) < 0xFFFE;
  return audio_fail(audio, is_mpeg ? UNCOUNTABLE_MPEG : "is not audio in a known format, or its header is damaged");
}

static void begin(Audio *audio, int64_t start, int64_t count) {
  audio->frames = audio->position = audio->rate = audio->channels = audio->error[0] = audio->is_measuring = 0;
  audio->remark = NULL;
  audio->start = start;
  audio->stop = count < 0 ? INT64_MAX : start + count;
}

static int finish(Audio *audio, int failed, int64_t count) {
  if (!audio->is_measuring) audio->is_plain = 0;
  if (failed) return -1;
  if (count >= 0 && audio->frames < count) return audio_fail(audio, "ends before its span does");
  return audio->frames ? 0 : audio_fail(audio, "holds no samples");
}

int audio_decode(Audio *audio, const uint8_t *data, size_t size, int64_t start, int64_t count) {
  begin(audio, start, count);
  return finish(audio, decode_any(audio, (Bytes){data, size}), count);
}

int audio_measure(Audio *audio, const uint8_t *data, size_t size) {
  begin(audio, 0, -1);
  audio->is_measuring = 1, audio->is_plain = 0;
  const int failed = decode_any(audio, (Bytes){data, size});
  audio->frames = audio->position;
  return finish(audio, failed, -1);
}

int audio_decode_raw(Audio *audio, Bytes bytes, RawFormat format, int64_t start, int64_t count) {
  begin(audio, start, count);
  return finish(audio, raw_decode(audio, bytes, format), count);
}

void audio_free(Audio *audio) {
  buffer_free(&audio->samples);
  buffer_free(&audio->scratch);
  vorbis_close(audio);
  opus_close(audio);
}
