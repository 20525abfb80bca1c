/* Encoded audio in memory to float samples. Functions return 0, or -1 with the cause in `error`. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "simd.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The native decoders need a little-endian machine."
#endif

/* The limits of audio/limits.py. The fuzzer lowers the first to keep its runs short. */
#ifndef MAX_VALUES
#define MAX_VALUES ((int64_t)1 << 29)
#endif
#define MAX_CHANNELS 256
#define MAX_RATE 1048575
#define MAX_SAMPLE 0x1p32f
#define MAX_MISSING 48 /* frames by which a header may be too high */
#define NO_ROOM "does not fit into memory"
#define UNCOUNTABLE_MPEG "is MPEG audio whose frames cannot be counted: it is damaged, or has a free bit rate"

typedef struct {
  const uint8_t *data;
  size_t size;
} Bytes;

/* Memory that is kept from one utterance to the next, because first touches of pages are slow. */
typedef struct {
  void *data;
  size_t capacity;
} Buffer;

/* Zero it once, decode into it any number of times, then free it. */
typedef struct {
  int64_t frames; /* in `samples`; a frame is one sample of each channel */
  int32_t rate, channels;
  Buffer samples; /* float, channels interleaved */
  char error[240];
  /* Whether Ogg data is one stream with true granule positions, or MP3 has a true Xing header. Measuring finds that out.
   * If the caller sets it for a span of Ogg, the span is found by bisection. */
  int64_t is_plain;
  const char *remark; /* on what is odd about audio that was read all the same, or NULL */
  uint64_t identity;  /* The caller may set it to a number that tells this data from all other. See survey.h. */

  int64_t start, stop;  /* the frames that are wanted */
  int64_t position;     /* of the next frame that the decoder gives */
  int64_t is_measuring; /* no samples are kept, and a decoder that can count frames need not decode them */
  Buffer scratch;
  struct Vorbis *vorbis;
  struct Opus *opus;
} Audio;

typedef struct {
  int is_float, width;
  int64_t rate, channels;
} RawFormat;

/* Decodes frames [start, start + count), or all from `start` on if `count` is negative. */
EXPORT int audio_decode(Audio *audio, const uint8_t *data, size_t size, int64_t start, int64_t count);
/* Sets `frames` to the number that decoding would give, with the rate and the channels. */
EXPORT int audio_measure(Audio *audio, const uint8_t *data, size_t size);
/* Decodes little-endian samples of `width` bytes without a header. */
int audio_decode_raw(Audio *audio, Bytes bytes, RawFormat format, int64_t start, int64_t count);
EXPORT void audio_free(Audio *audio);

/* For the decoders. */

void *buffer_reserve(Buffer *buffer, size_t size); /* keeps the content; NULL if out of memory */
void buffer_free(Buffer *buffer);
int audio_fail(Audio *audio, const char *format, ...) __attribute__((format(printf, 2, 3)));
int audio_set_format(Audio *audio, int64_t rate, int64_t channels);
/* Room for `count` more frames, or NULL with the error set. Call it for data at hand, not for a header's claim. */
float *audio_room(Audio *audio, int64_t count);
/* Takes the `count` frames that were written there, and keeps those that are wanted. */
void audio_commit(Audio *audio, int64_t count);
int audio_check_finite(Audio *audio, const float *values, size_t count);
size_t id3_size(Bytes bytes); /* of the ID3v2 tag at the start; 0 if there is none */

int flac_decode(Audio *audio, Bytes bytes);
int wav_decode(Audio *audio, Bytes bytes);
int raw_decode(Audio *audio, Bytes bytes, RawFormat format);
int ogg_decode(Audio *audio, Bytes bytes);
int64_t mp3_start(Bytes bytes, int may_search); /* the offset of the first frame, or -1 */
int mp3_decode(Audio *audio, Bytes bytes);

enum { UNKNOWN = 1 }; /* from the next two, for data that is in none of their formats */
int media_decode(Audio *audio, Bytes bytes, const char *container); /* FFmpeg's name for it, or NULL */
/* For MPEG audio, whose length libsndfile only guesses. */
typedef struct {
  size_t padding; /* zeros that libsndfile sees after the data */
  int64_t frames; /* where to stop */
} SndfileHints;
int sndfile_decode(Audio *audio, Bytes bytes, SndfileHints hints);

INLINE int starts_with(Bytes bytes, size_t at, const char *magic) {
  return at <= bytes.size && bytes.size - at >= strlen(magic) && !memcmp(bytes.data + at, magic, strlen(magic));
}
INLINE Bytes bytes_from(Bytes bytes, size_t at) { return (Bytes){bytes.data + at, bytes.size - at}; }
/* The offset of the first such byte in [from, to), or `to`. */
INLINE size_t find_byte(Bytes bytes, size_t from, size_t to, int value) {
  const uint8_t *found = from < to ? memchr(bytes.data + from, value, to - from) : NULL;
  return found ? (size_t)(found - bytes.data) : to;
}
INLINE uint64_t read_le(const uint8_t *from, int size) {
  uint64_t value = 0;
  memcpy(&value, from, size);
  return value;
}
INLINE uint64_t read_be(const uint8_t *from, int size) {
  return __builtin_bswap64(read_le(from, size)) >> (64 - 8 * size);
}
