/* Eight frames are transformed side by side, one in each lane, so the FFT needs no shuffles.
 * A real frame of N samples is taken as N / 2 complex ones, and untangled afterwards. */
#include "logmel.h"

#include <math.h>

typedef struct {
  f32x8 re, im;
} Complex;

static int round_up8(int size) { return (size + 7) & ~7; }

/* The FFT's next step on blocks of `span` values. */
INLINE int next_radix(int span) { return span % 5 == 0 ? 5 : span % 3 == 0 ? 3 : span % 4 == 0 ? 4 : 2; }

static int valid(const LogMel *m) {
  const int size = m->fft_size, most = 1 << 16;
  if (size < 8 || size > most || size % 2) return 0;
  for (int span = size / 2; span > 1; span /= next_radix(span))
    if (span % next_radix(span)) return 0;
  return m->window_size >= 1 && m->window_size <= size && m->hop >= 1 && m->hop <= most && m->num_bins >= 1 &&
         m->num_bins <= most && m->before >= 0 && m->before <= most && m->after >= 0 && m->after <= most &&
         m->min_samples >= m->window_size - m->before - m->after && m->edges >= ZEROS && m->edges <= SYMMETRIC;
}

void logmel_set_gain(const LogMel *m, float gain) {
  for (int i = 0; i < round_up8(m->window_size); i++)
    m->padded_window[i] = i < m->window_size ? m->window[i] * gain / 2 : 0; /* untangling doubles the spectrum */
}

const char *logmel_prepare(LogMel *m, Buffer *memory) {
  if (!valid(m)) return "the log-mel settings are out of range";
  const int size = m->fft_size, half = size / 2, room = round_up8(size);
  size_t words = 8 * (room + half + 1) + 4 * room + 7 * m->hop + half + 1 + 2 * m->num_bins;
  char *start = buffer_reserve(memory, 4 * words + 64);
  if (!start) return "does not fit into memory";
  m->signal = (f32x8 *)(start + (-(uintptr_t)start & 63));
  m->power = m->signal + room;
  m->padded_window = (float *)(m->power + half + 1);
  m->cosines = m->padded_window + room, m->sines = m->cosines + room, m->spare = m->sines + room;
  m->places = (int *)(m->spare + 7 * m->hop + room);
  m->first = m->places + half + 1, m->last = m->first + m->num_bins;

  logmel_set_gain(m, 1);
  for (int i = 0; i < size; i++) m->cosines[i] = cos(2 * M_PI * i / size), m->sines[i] = -sin(2 * M_PI * i / size);
  /* The FFT works in place, and leaves each frequency at its index with the digits reversed. */
  m->places[0] = m->places[half] = 0;
  for (int span = half, known = 1; span > 1;) {
    const int radix = next_radix(span);
    span /= radix;
    for (int k = known; k < known * radix; k++) m->places[k] = m->places[k - known] + span;
    known *= radix;
  }
  for (int bin = 0; m->filters && bin < m->num_bins; bin++) {
    const float *filter = m->filters + (size_t)bin * (half + 1);
    int first = 0, last = half + 1;
    while (first < last && !filter[first]) first++;
    while (first < last && !filter[last - 1]) last--;
    m->first[bin] = first, m->last[bin] = last;
  }
  return NULL;
}

/* Copies `count` samples from `start` on to `spare`, with the margins and silence where the waveform is not.
 * Returns whether any come from the waveform. */
static int copy_edge(const LogMel *m, const float *waveform, int64_t size, int64_t start, int64_t count) {
  const int64_t first = start > 0 ? start : 0, last = start + count < size ? start + count : size;
  const int64_t end = size > m->min_samples ? size : m->min_samples, repeat = m->edges == SYMMETRIC;
  int any = first < last;
  memset(m->spare, 0, count * sizeof(float));
  if (any) memcpy(m->spare + (first - start), waveform + first, (last - first) * sizeof(float));
  if (m->edges == ZEROS) return any;
  for (int64_t at = start; at < 0 && at < start + count; at++)
    if (-at - repeat < size) m->spare[at - start] = waveform[-at - repeat], any = 1;
  for (int64_t at = end > start ? end : start; at < end + m->after && at < start + count; at++) {
    const int64_t from = 2 * end - 2 + repeat - at;
    if (from >= 0 && from < size) m->spare[at - start] = waveform[from], any = 1;
  }
  return any;
}

INLINE void transpose_frames(const LogMel *m, const float *from, const int windowed) {
  const int filled = round_up8(m->window_size), hop = m->hop;
  const float *window = m->padded_window;
  f32x8 *signal = m->signal;
  for (int at = 0; at < filled; at += 8) {
    f32x8 rows[8], weights = *(const f32x8 *)(window + at);
    UNROLL for (int lane = 0; lane < 8; lane++) {
      rows[lane] = *(const f32x8 *)(from + lane * hop + at);
      if (windowed) rows[lane] *= weights;
    }
    transpose8(rows);
    UNROLL for (int i = 0; i < 8; i++) signal[at + i] = rows[i];
  }
}

/* Takes each frame's mean from it, and applies the pre-emphasis and the window. */
INLINE void emphasize(const LogMel *m) {
  const int size = m->window_size;
  const float *window = m->padded_window, preemphasis = m->preemphasis;
  f32x8 *signal = m->signal, sums[4] = {{0}};
  int at = 0;
  for (; at + 4 <= size; at += 4) UNROLL for (int i = 0; i < 4; i++) sums[i] += signal[at + i];
  for (; at < size; at++) sums[0] += signal[at];
  f32x8 mean = {0};
  if (m->remove_offset) mean = (sums[0] + sums[1] + (sums[2] + sums[3])) / (float)size;
  f32x8 previous = signal[0] - mean;
  for (at = 0; at < size; at++) {
    const f32x8 sample = signal[at] - mean;
    signal[at] = (sample - previous * preemphasis) * window[at];
    previous = sample;
  }
}

INLINE void load_frames(const LogMel *m, const float *from) {
  if (m->remove_offset || m->preemphasis) transpose_frames(m, from, 0), emphasize(m);
  else transpose_frames(m, from, 1);
  memset(m->signal + m->window_size, 0, (m->fft_size - m->window_size) * sizeof(f32x8));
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

/* The same for radix 3 or 5. Outputs k and radix - k share their terms. */
INLINE void odd_butterfly(Complex *z, const int radix, int part, const float *cosines, const float *sines, int turn) {
  Complex out[5] = {z[0]}, sums[3], differences[3];
  UNROLL for (int j = 1; j <= radix / 2; j++) {
    Complex a = z[j * part], b = z[(radix - j) * part];
    sums[j] = (Complex){a.re + b.re, a.im + b.im}, differences[j] = (Complex){a.re - b.re, a.im - b.im};
    out[0].re += sums[j].re, out[0].im += sums[j].im;
  }
  UNROLL for (int k = 1; k <= radix / 2; k++) {
    Complex even = z[0], odd = {{0}, {0}};
    UNROLL for (int j = 1; j <= radix / 2; j++) {
      const float cosine = cos(2 * M_PI * j * k / radix), sine = sin(2 * M_PI * j * k / radix);
      even.re += sums[j].re * cosine, even.im += sums[j].im * cosine;
      odd.re += differences[j].re * sine, odd.im += differences[j].im * sine;
    }
    out[k] = (Complex){even.re + odd.im, even.im - odd.re}, out[radix - k] = (Complex){even.re - odd.im, even.im + odd.re};
  }
  UNROLL for (int i = 0; i < radix; i++) {
    Complex value = i && turn ? rotated(out[i].re, out[i].im, cosines[i * turn], sines[i * turn]) : out[i];
    z[i * part].re = value.re, z[i * part].im = value.im;
  }
}

/* Takes every factor `radix` out of `span`, and returns what is left. */
INLINE int odd_steps(Complex *z, const float *cosines, const float *sines, const int half, int span, const int radix) {
  UNROLL for (; span % radix == 0; span /= radix) {
    const int part = span / radix, turn = 2 * half / span;
    for (Complex *block = z; block < z + half; block += span) {
      odd_butterfly(block, radix, part, cosines, sines, 0);
      for (int i = 1; i < part; i++) odd_butterfly(block + i, radix, part, cosines, sines, i * turn);
    }
  }
  return span;
}

INLINE void transform(Complex *z, const float *cosines, const float *sines, const int half) {
  int span = odd_steps(z, cosines, sines, half, odd_steps(z, cosines, sines, half, half, 5), 3);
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
    Complex a = z[places[k]], b = z[places[half - k]];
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

/* Newton's steps towards 1 / sqrt(x), from a guess in the bits. 0 gives 0. */
INLINE f32x8 root(f32x8 x) {
  f32x8 inverse = (f32x8)(0x5F375A86 - ((u32x8)x >> 1)), half = x * 0.5f;
  UNROLL for (int i = 0; i < 2; i++) inverse *= 1.5f - half * inverse * inverse;
  const f32x8 guess = x * inverse;
  return guess + (x - guess * guess) * (inverse * 0.5f);
}

/* x^exponent as 2^whole * e^rest, for exponents up to 1. */
INLINE f32x8 raised(f32x8 x, float exponent) {
  const f32x8 log = logarithm(x) * exponent;
  const i32x8 whole = __builtin_convertvector(log * (float)M_LOG2E + 200.5f, i32x8) - 200;
  const f32x8 rest = log - __builtin_convertvector(whole, f32x8) * (float)M_LN2;
  f32x8 series = 1 + rest * (1 / 6.0f);
  UNROLL for (int i = 5; i > 0; i--) series = 1 + rest * (1.0f / i) * series;
  return (f32x8)((i32x8)(series * (f32x8)((u32x8)(whole + 127) << 23)) & ~(x < 1e-37f));
}

INLINE void compress(const LogMel *m) {
  const float floor = m->spectrum_floor, exponent = m->exponent;
  f32x8 *power = m->power, *end = power + m->fft_size / 2 + 1;
  if (exponent == 1) for (; power < end; power++) *power = root(*power + floor);
  else if (exponent == 0.5f) for (; power < end; power++) *power = root(root(*power + floor));
  else if (exponent != 2 || floor) for (; power < end; power++) *power = raised(*power + floor, exponent / 2);
}

INLINE void store_bins(const LogMel *m, float *out, int frames) {
  const int num_bins = m->num_bins, num_frequencies = m->fft_size / 2 + 1;
  const f32x8 *power = m->power;
  for (int at = 0; at < num_bins; at += 8) {
    f32x8 rows[8];
    UNROLL for (int i = 0; i < 8; i++) {
      int bin = at + i < num_bins ? at + i : at;
      f32x8 sum = {0};
      if (!m->filters) sum = power[bin];
      else for (int k = m->first[bin]; k < m->last[bin]; k++) sum += power[k] * m->filters[(size_t)bin * num_frequencies + k];
      rows[i] = sum + m->floor;
      if (!m->linear) rows[i] = logarithm(rows[i]);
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
    const int64_t start = frame * m->hop - m->before;
    const int inside = start >= 0 && start + needed <= size;
    if (inside || copy_edge(m, waveform, size, start, needed)) {
      load_frames(m, inside ? waveform + start : m->spare);
      /* The usual sizes get constant strides. */
      if (m->fft_size == 512) power_spectrum(m, 256);
      else if (m->fft_size == 400) power_spectrum(m, 200);
      else power_spectrum(m, m->fft_size / 2);
    } else {
      memset(m->power, 0, (m->fft_size / 2 + 1) * sizeof(f32x8));
    }
    compress(m);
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
