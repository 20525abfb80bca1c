/* Eight frames are transformed side by side, one in each lane, so the FFT needs no shuffles.
 * A real frame of N samples is taken as N / 2 complex ones, and untangled afterwards. */
#include "logmel.h"

#include <math.h>

typedef struct {
  f32x8 re, im;
} Complex;

static int round_up8(int size) { return (size + 7) & ~7; }

const char *logmel_prepare(LogMel *m, Buffer *memory) {
  const int size = m->fft_size, half = size / 2;
  if (size < 8 || size > 1 << 16 || size & (size - 1) || m->window_size < 1 || m->window_size > size || m->hop < 1 ||
      m->hop > 1 << 16 || m->num_bins < 1 || m->num_bins > 1 << 16)
    return "the log-mel settings are out of range";
  size_t words = 8 * (size + half + 1) + 4 * size + 7 * m->hop + half + 2 * m->num_bins;
  char *start = buffer_reserve(memory, 4 * words + 64);
  if (!start) return "does not fit into memory";
  m->signal = (f32x8 *)(start + (-(uintptr_t)start & 63));
  m->power = m->signal + size;
  m->padded_window = (float *)(m->power + half + 1);
  m->cosines = m->padded_window + size, m->sines = m->cosines + size, m->spare = m->sines + size;
  m->places = (int *)(m->spare + 7 * m->hop + size);
  m->first = m->places + half, m->last = m->first + m->num_bins;

  for (int i = 0; i < size; i++) {
    m->padded_window[i] = i < m->window_size ? m->window[i] / 2 : 0; /* untangling doubles the spectrum */
    m->cosines[i] = cos(2 * M_PI * i / size), m->sines[i] = -sin(2 * M_PI * i / size);
  }
  /* The FFT works in place, and leaves each frequency at its index with the digits reversed. */
  for (int k = 0; k < half; k++) {
    m->places[k] = 0;
    for (int rest = k, span = half; span > 1;) {
      int radix = span >= 4 ? 4 : 2;
      span /= radix, m->places[k] += rest % radix * span, rest /= radix;
    }
  }
  for (int bin = 0; bin < m->num_bins; bin++) {
    const float *filter = m->filters + (size_t)bin * (half + 1);
    int first = 0, last = half + 1;
    while (first < last && !filter[first]) first++;
    while (first < last && !filter[last - 1]) last--;
    m->first[bin] = first, m->last[bin] = last;
  }
  return NULL;
}

INLINE void load_frames(const LogMel *m, const float *from) {
  const int filled = round_up8(m->window_size), hop = m->hop;
  const float *window = m->padded_window;
  f32x8 *signal = m->signal;
  for (int at = 0; at < filled; at += 8) {
    f32x8 rows[8], weights = *(const f32x8 *)(window + at);
    UNROLL for (int lane = 0; lane < 8; lane++) rows[lane] = *(const f32x8 *)(from + lane * hop + at) * weights;
    transpose8(rows);
    UNROLL for (int i = 0; i < 8; i++) signal[at + i] = rows[i];
  }
  memset(signal + filled, 0, (m->fft_size - filled) * sizeof(f32x8));
}

INLINE Complex rotated(f32x8 re, f32x8 im, float cosine, float sine) {
  return (Complex){re * cosine - im * sine, re * sine + im * cosine};
}

/* Radix 4, decimation in frequency. With `turn` 0 there is nothing to rotate. */
INLINE void butterfly(Complex *z, int quarter, const float *cosines, const float *sines, int turn) {
  Complex a = z[0], b = z[quarter], c = z[2 * quarter], d = z[3 * quarter];
  Complex even = {a.re + c.re, a.im + c.im}, odd = {b.re + d.re, b.im + d.im};
  Complex ac = {a.re - c.re, a.im - c.im}, bd = {b.re - d.re, b.im - d.im};
  Complex out[4] = {{even.re + odd.re, even.im + odd.im},
                    {ac.re + bd.im, ac.im - bd.re},
                    {even.re - odd.re, even.im - odd.im},
                    {ac.re - bd.im, ac.im + bd.re}};
  UNROLL for (int i = 0; i < 4; i++) {
    Complex value = i && turn ? rotated(out[i].re, out[i].im, cosines[i * turn], sines[i * turn]) : out[i];
    z[i * quarter].re = value.re, z[i * quarter].im = value.im;
  }
}

INLINE void transform(Complex *z, const float *cosines, const float *sines, const int half) {
  int span = half;
  UNROLL for (; span >= 4; span /= 4) {
    const int quarter = span / 4, turn = 2 * half / span;
    for (Complex *block = z; block < z + half; block += span) {
      butterfly(block, quarter, cosines, sines, 0);
      for (int i = 1; i < quarter; i++) butterfly(block + i, quarter, cosines, sines, i * turn);
    }
  }
  for (int i = 0; span == 2 && i < half; i += 2) {
    Complex a = z[i], b = z[i + 1];
    z[i].re = a.re + b.re, z[i].im = a.im + b.im, z[i + 1].re = a.re - b.re, z[i + 1].im = a.im - b.im;
  }
}

INLINE void power_spectrum(const LogMel *m, const int half) {
  Complex *z = (Complex *)m->signal;
  const float *cosines = m->cosines, *sines = m->sines;
  const int *places = m->places;
  f32x8 *power = m->power;
  transform(z, cosines, sines, half);
  for (int k = 0; k <= half / 2; k++) {
    Complex a = z[places[k]], b = z[places[(half - k) & (half - 1)]];
    Complex even = {a.re + b.re, a.im - b.im}, odd = rotated(a.im + b.im, b.re - a.re, cosines[k], sines[k]);
    Complex low = {even.re + odd.re, even.im + odd.im}, high = {even.re - odd.re, even.im - odd.im};
    power[k] = low.re * low.re + low.im * low.im;
    power[half - k] = high.re * high.re + high.im * high.im;
  }
}

/* For x = m * 2^e with m near 1, log x = e log 2 + 2 atanh((m - 1) / (m + 1)). */
INLINE f32x8 logarithm(f32x8 x) {
  i32x8 exponent = ((i32x8)x - 0x3F3504F3) >> 23;
  f32x8 mantissa = (f32x8)((u32x8)x - ((u32x8)exponent << 23)), s = (mantissa - 1) / (mantissa + 1), s2 = s * s;
  f32x8 series = s * (2 + s2 * (2 / 3.0f + s2 * (2 / 5.0f + s2 * (2 / 7.0f))));
  return __builtin_convertvector(exponent, f32x8) * (float)M_LN2 + series + (x - x); /* NaN stays NaN */
}

INLINE void store_bins(const LogMel *m, float *out, int frames) {
  const int num_bins = m->num_bins, num_frequencies = m->fft_size / 2 + 1;
  const f32x8 *power = m->power;
  for (int at = 0; at < num_bins; at += 8) {
    f32x8 rows[8];
    UNROLL for (int i = 0; i < 8; i++) {
      int bin = at + i < num_bins ? at + i : at;
      const float *filter = m->filters + (size_t)bin * num_frequencies;
      f32x8 sum = {0};
      for (int k = m->first[bin]; k < m->last[bin]; k++) sum += power[k] * filter[k];
      rows[i] = logarithm(sum + m->floor);
    }
    transpose8(rows);
    if (frames == 8 && at + 8 <= num_bins) {
      UNROLL for (int lane = 0; lane < 8; lane++) *(f32x8 *)(out + lane * num_bins + at) = rows[lane];
      continue;
    }
    f32x8 partial[8];
    UNROLL for (int lane = 0; lane < 8; lane++) partial[lane] = rows[lane];
    for (int lane = 0; lane < frames; lane++)
      memcpy(out + lane * num_bins + at, &partial[lane], (num_bins - at < 8 ? num_bins - at : 8) * sizeof(float));
  }
}

INLINE void compute_body(const LogMel *m, const float *waveform, int64_t size, float *out, int64_t frames) {
  const int64_t needed = 7 * m->hop + round_up8(m->window_size);
  for (int64_t frame = 0; frame < frames; frame += 8) {
    const float *from = waveform + frame * m->hop;
    int64_t left = size - frame * m->hop;
    if (left < needed) {
      memset(m->spare, 0, needed * sizeof(float));
      if (left > 0) memcpy(m->spare, from, left * sizeof(float));
      from = m->spare;
    }
    load_frames(m, from);
    if (m->fft_size == 512) power_spectrum(m, 256); /* the default, with constant strides */
    else power_spectrum(m, m->fft_size / 2);
    store_bins(m, out + frame * m->num_bins, frames - frame < 8 ? frames - frame : 8);
  }
}
WIDE static void compute_wide(const LogMel *m, const float *waveform, int64_t size, float *out, int64_t frames) {
  compute_body(m, waveform, size, out, frames);
}

void logmel_compute(const LogMel *m, const float *waveform, int64_t size, float *out, int64_t frames) {
  if (simd_wide) compute_wide(m, waveform, size, out, frames);
  else compute_body(m, waveform, size, out, frames);
}
