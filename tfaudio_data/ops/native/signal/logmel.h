/* log(filters * |FFT(window * frame)|^exponent + floor), for even FFT sizes with no prime factor above 5. */
#pragma once
#include "audio.h"

/* What the margins hold. A reflection of 1 2 3 goes on with 2 1, and a symmetric one with 3 2 1. */
typedef enum { ZEROS, REFLECT, SYMMETRIC } Edges;

/* `Recipe` in ops/recipe.py explains the settings. */
typedef struct {
  const float *window;  /* [window_size] */
  const float *filters; /* [num_bins][fft_size / 2 + 1], or NULL for each frequency as it is */
  int window_size, hop, fft_size, num_bins;
  int min_samples, before, after, edges, remove_offset, linear;
  float floor, preemphasis, exponent, spectrum_floor;

  /* Filled by logmel_prepare. */
  void *signal, *power; /* vectors, with a frame in each lane */
  float *padded_window, *spare, *cosines, *sines;
  int *places, *first, *widths;
} LogMel;

/* Builds the tables in `memory`. Returns NULL, or what is wrong. */
const char *logmel_prepare(LogMel *logmel, Buffer *memory);
/* From now on, waveforms count as multiplied by `gain`. */
void logmel_set_gain(const LogMel *logmel, float gain);
/* Writes [frames][num_bins] for a waveform of `size` samples. */
void logmel_compute(const LogMel *logmel, const float *waveform, int64_t size, float *out, int64_t frames);

/* Between logmel.c and logmel_lanes.h. */
enum { MAX_LANES = 16, TOGETHER = 4 };
void logmel_8_lanes(const LogMel *logmel, const float *waveform, int64_t size, float *out, int64_t frames);
void logmel_16_lanes(const LogMel *logmel, const float *waveform, int64_t size, float *out, int64_t frames);
/* Copies `count` samples from `start` on to `spare`, with the margins and silence where the waveform is not.
 * Returns whether any come from the waveform. */
int logmel_copy_edge(const LogMel *logmel, const float *waveform, int64_t size, int64_t start, int64_t count);

INLINE int whole_vectors(int size) { return (size + MAX_LANES - 1) & -MAX_LANES; }

/* The FFT's next step on blocks of `span` values. */
INLINE int next_radix(int span) {
  return span % 5 == 0 ? 5 : span % 3 == 0 ? 3 : span % 8 == 0 && span != 16 ? 8 : span % 4 == 0 ? 4 : 2;
}

/* At least 1, since a short waveform is filled up with silence. */
INLINE int64_t logmel_frames(const LogMel *m, int64_t size) {
  return 1 + ((size > m->min_samples ? size : m->min_samples) + m->before + m->after - m->window_size) / m->hop;
}
