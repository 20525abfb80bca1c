/* log(mel filters * |FFT(window * frame)|^2 + floor), for FFT sizes that are powers of two. */
#pragma once
#include "audio.h"

typedef struct {
  const float *window;  /* [window_size] */
  const float *filters; /* [num_bins][fft_size / 2 + 1] */
  int window_size, hop, fft_size, num_bins;
  float floor;

  /* Filled by logmel_prepare. */
  f32x8 *signal, *power;
  float *padded_window, *spare, *cosines, *sines;
  int *places, *first, *last;
} LogMel;

/* Builds the tables in `memory`. Returns NULL, or what is wrong. */
const char *logmel_prepare(LogMel *logmel, Buffer *memory);
/* Writes [frames][num_bins]; the waveform is silent from `size` on. */
void logmel_compute(const LogMel *logmel, const float *waveform, int64_t size, float *out, int64_t frames);

/* A waveform shorter than a window still gives one frame. */
INLINE int64_t logmel_frames(const LogMel *logmel, int64_t size) {
  return size < logmel->window_size ? 1 : 1 + (size - logmel->window_size) / logmel->hop;
}
