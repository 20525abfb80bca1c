/* LANES frames side by side. A real frame of N samples is taken as N / 2 complex ones, and untangled afterwards. */
#pragma once
#include "lanes.h"
#include "logmel.h"

/* The samples from `at` on of each frame, a vector of them. */
INLINE void load_samples(const LogMel *m, const float *from, int at, const int windowed) {
  Floats rows[LANES], *signal = (Floats *)m->signal + at;
  if (at >= m->window_size) {
    UNROLL for (int i = 0; i < LANES; i++) signal[i] = (Floats){0};
    return;
  }
  const Floats weights = *(const Floats *)(m->padded_window + at);
  const int hop = m->hop;
  UNROLL for (int lane = 0; lane < LANES; lane++) {
    rows[lane] = *(const Floats *)(from + lane * hop + at);
    if (windowed) rows[lane] *= weights;
  }
  transpose(rows);
  UNROLL for (int i = 0; i < LANES; i++) signal[i] = rows[i];
}

/* Takes each frame's mean from it, and applies the pre-emphasis and the window. */
INLINE void emphasize(const LogMel *m) {
  const int size = m->window_size;
  const float *window = m->padded_window, preemphasis = m->preemphasis;
  Floats *signal = m->signal, sums[4] = {{0}};
  int at = 0;
  for (; at + 4 <= size; at += 4) UNROLL for (int i = 0; i < 4; i++) sums[i] += signal[at + i];
  for (; at < size; at++) sums[0] += signal[at];
  Floats mean = {0};
  if (m->remove_offset) mean = (sums[0] + sums[1] + (sums[2] + sums[3])) / (float)size;
  Floats previous = signal[0] - mean;
  for (at = 0; at < size; at++) {
    const Floats sample = signal[at] - mean;
    signal[at] = (sample - previous * preemphasis) * window[at];
    previous = sample;
  }
  for (; at < whole_vectors(size); at++) signal[at] = (Floats){0};
}

/* Loads the frames and takes the FFT's first step, a few values at a time while they are in the fastest cache. */
INLINE void first_step(const LogMel *m, const float *from, const int half, const int radix) {
  const int part = half / radix, emphasized = m->remove_offset || m->preemphasis, at_once = emphasized || part % (LANES / 2);
  const float *cosines = m->cosines, *sines = m->sines;
  Complex *z = m->signal;
  for (int at = 0; at_once && at < 2 * half; at += LANES) load_samples(m, from, at, !emphasized);
  if (emphasized) emphasize(m);
  for (int i = 0; i < part; i++) {
    if (!at_once && i % (LANES / 2) == 0)
      for (int j = 0; j < radix; j++) load_samples(m, from, 2 * (i + j * part), 1);
    butterfly(z + i, part, radix, 0, cosines, sines, 2 * i);
  }
}

/* Decimation in frequency on `count` values, while `radix` is the next step. Returns what is left of `span`. */
INLINE int later_steps(const LogMel *m, Complex *z, const int half, const int count, int span, const int radix) {
  const float *cosines = m->cosines, *sines = m->sines;
  for (; span > 1 && next_radix(span) == radix; span /= radix) {
    const int part = span / radix, turn = 2 * half / span;
    for (Complex *block = z; block < z + count; block += span) {
      butterfly(block, part, radix, 0, NULL, NULL, 0);
      for (int i = 1; i < part; i++) butterfly(block + i, part, radix, 0, cosines, sines, i * turn);
    }
  }
  return span;
}

/* The frequencies k and half - k, for each `step`-th k from `first` to `last`. */
INLINE void untangle(const LogMel *m, const int half, int first, int last, int step) {
  const Complex *z = m->signal;
  const float *cosines = m->cosines, *sines = m->sines;
  const int *places = m->places;
  Floats *power = m->power;
  for (int k = first; k <= last; k += step) {
    const Complex a = get(z + places[k]), b = get(z + places[half - k]);
    const Complex even = {a.re + b.re, a.im - b.im}, odd = rotated((Complex){a.im + b.im, b.re - a.re}, cosines[k], sines[k]);
    const Complex low = plus(even, odd), high = minus(even, odd);
    power[k] = low.re * low.re + low.im * low.im;
    power[half - k] = high.re * high.re + high.im * high.im;
  }
}

/* The first step leaves `radix` transforms of their own. Those are finished in the pairs that untangling needs. */
INLINE void power_spectrum(const LogMel *m, const float *from, const float *out, const int half) {
  const int radix = next_radix(half), part = half / radix;
  if (radix == 5) first_step(m, from, half, 5);
  else if (radix == 3) first_step(m, from, half, 3);
  else if (radix == 8) first_step(m, from, half, 8);
  else first_step(m, from, half, 4);
  /* Meanwhile the next frames' samples and these ones' output are fetched. */
  const int in_share = sizeof(Floats) * (m->hop < 2 * half ? m->hop : 0) / radix, out_share = sizeof(Floats) * m->num_bins / radix;
  uintptr_t ahead[2] = {(uintptr_t)(from + (LANES - 1) * m->hop + m->window_size), (uintptr_t)out};
  for (int low = 0; low <= radix / 2; low++) {
    const int alone = low == 0 || 2 * low == radix;
    for (int side = 0; side < 2 - alone; side++) {
      fetch(ahead, in_share), fetch(ahead + 1, out_share);
      Complex *z = (Complex *)m->signal + (side ? radix - low : low) * part;
      int span = later_steps(m, z, half, part, later_steps(m, z, half, part, part, 5), 3);
      span = later_steps(m, z, half, part, later_steps(m, z, half, part, span, 8), 4);
      later_steps(m, z, half, part, span, 2);
    }
    untangle(m, half, low, alone ? half / 2 : half, radix);
  }
}

/* For x = m * 2^e with m near 1, log x = e log 2 + 2 atanh((m - 1) / (m + 1)). */
INLINE Floats logarithm(Floats x) {
  Ints exponent = ((Ints)x - 0x3F3504F3) >> 23;
  Floats mantissa = (Floats)((Bits)x - ((Bits)exponent << 23)), s = (mantissa - 1) / (mantissa + 1), s2 = s * s;
  Floats series = s * (2 + s2 * (2 / 3.0f + s2 * (2 / 5.0f + s2 * (2 / 7.0f))));
  return __builtin_convertvector(exponent, Floats) * (float)M_LN2 + series + (x - x); /* NaN stays NaN */
}

/* Newton's steps towards 1 / sqrt(x), from a guess in the bits. 0 gives 0. */
INLINE Floats root(Floats x) {
  Floats inverse = (Floats)(0x5F375A86 - ((Bits)x >> 1)), half = x * 0.5f;
  UNROLL for (int i = 0; i < 2; i++) inverse *= 1.5f - half * inverse * inverse;
  const Floats guess = x * inverse;
  return guess + (x - guess * guess) * (inverse * 0.5f);
}

/* The same towards x^(-1/4). A step is the start of the series of (1 - error)^(-1/4), and the last of (1 - error)^(-3/4). */
INLINE Floats fourth_root(Floats x) {
  Floats inverse = (Floats)(0x4F58CAE5 - ((Bits)x >> 2)), square = inverse * inverse, error = 1 - x * square * square;
  inverse += inverse * error * (0.25f + error * (5 / 32.0f));
  const Floats guess = x * inverse * (inverse * inverse);
  error = 1 - guess * inverse;
  return guess + guess * error * (0.75f + error * (21 / 32.0f));
}

/* x^exponent as 2^whole * e^rest, for exponents up to 1. */
INLINE Floats raised(Floats x, float exponent) {
  const Floats log = logarithm(x) * exponent;
  const Ints whole = __builtin_convertvector(log * (float)M_LOG2E + 200.5f, Ints) - 200;
  const Floats rest = log - __builtin_convertvector(whole, Floats) * (float)M_LN2;
  Floats series = 1 + rest * (1 / 6.0f);
  UNROLL for (int i = 5; i > 0; i--) series = 1 + rest * (1.0f / i) * series;
  const Ints normal = (0x7FFFFF - ((Ints)x & INT32_MAX)) >> 31;
  return (Floats)((Ints)(series * (Floats)((Bits)(whole + 127) << 23)) & normal);
}

INLINE void compress(const LogMel *m) {
  const float floor = m->spectrum_floor, exponent = m->exponent;
  Floats *const first = m->power, *const end = first + m->fft_size / 2 + 1;
  if (exponent == 1)
    for (Floats *power = first; power < end; power++) *power = root(*power + floor);
  else if (exponent == 0.5f)
    for (Floats *power = first; power < end; power++) *power = fourth_root(*power + floor);
  else if (exponent != 2 || floor)
    for (Floats *power = first; power < end; power++) *power = raised(*power + floor, exponent / 2);
}

/* Leaves the bins where the frames were. Neighbouring filters run together, so that no sum waits for itself. */
INLINE Floats *apply_filters(const LogMel *m) {
  const int num_bins = m->num_bins, num_frequencies = m->fft_size / 2 + 1;
  Floats *bins = m->signal;
  for (int at = 0; at < num_bins; at += TOGETHER) {
    const Floats *power[TOGETHER];
    const float *weights[TOGETHER];
    Floats sums[TOGETHER] = {{0}};
    UNROLL for (int i = 0; i < TOGETHER; i++) {
      const int bin = at + i < num_bins ? at + i : at;
      power[i] = (Floats *)m->power + m->first[bin], weights[i] = m->filters + (size_t)bin * num_frequencies + m->first[bin];
    }
    for (int k = 0, width = m->widths[at]; k < width; k++) UNROLL for (int i = 0; i < TOGETHER; i++) sums[i] += power[i][k] * weights[i][k];
    UNROLL for (int i = 0; i < TOGETHER; i++) bins[at + i] = sums[i];
  }
  return bins;
}

INLINE void store_bins(const LogMel *m, Floats *bins, float *out, int frames) {
  const int num_bins = m->num_bins;
  const float floor = m->floor;
  if (!m->linear) for (int bin = 0; bin < num_bins; bin++) bins[bin] = logarithm(bins[bin] + floor);
  else if (floor) for (int bin = 0; bin < num_bins; bin++) bins[bin] += floor;
  if (frames < LANES || num_bins < LANES) {
    for (int lane = 0; lane < frames; lane++)
      for (int bin = 0; bin < num_bins; bin++) out[lane * num_bins + bin] = ((float *)bins)[bin * LANES + lane];
    return;
  }
  for (int next = 0; next < num_bins; next += LANES) {
    const int at = next + LANES <= num_bins ? next : num_bins - LANES;
    Floats rows[LANES];
    UNROLL for (int i = 0; i < LANES; i++) rows[i] = bins[at + i];
    transpose(rows);
    UNROLL for (int lane = 0; lane < LANES; lane++) *(Floats *)(out + lane * num_bins + at) = rows[lane];
  }
}

/* `tuned` gives the usual sizes code of their own, with constant strides. It takes long to compile. */
INLINE void logmel_body(const LogMel *m, const float *waveform, int64_t size, float *out, int64_t frames, const int tuned) {
  const int64_t needed = (LANES - 1) * m->hop + whole_vectors(m->window_size);
  for (int64_t frame = 0; frame < frames; frame += LANES, out += LANES * m->num_bins) {
    const int64_t start = frame * m->hop - m->before;
    const int inside = start >= 0 && start + needed <= size;
    if (inside || logmel_copy_edge(m, waveform, size, start, needed)) {
      const float *from = inside ? waveform + start : m->spare;
      if (tuned && m->fft_size == 512) power_spectrum(m, from, out, 256);
      else if (tuned && m->fft_size == 400) power_spectrum(m, from, out, 200);
      else if (tuned && m->fft_size == 256) power_spectrum(m, from, out, 128);
      else if (tuned && m->fft_size == 1024) power_spectrum(m, from, out, 512);
      else power_spectrum(m, from, out, m->fft_size / 2);
    } else {
      memset(m->power, 0, (m->fft_size / 2 + 1) * sizeof(Floats));
    }
    compress(m);
    store_bins(m, m->filters ? apply_filters(m) : m->power, out, frames - frame < LANES ? frames - frame : LANES);
  }
}
