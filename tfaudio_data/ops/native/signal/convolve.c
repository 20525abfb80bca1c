/* Partitioned overlap-save. The filter and the signal are cut into blocks, and each frequency's values over the
 * signal's blocks are convolved with those over the filter's. Eight blocks are transformed side by side, one in each
 * lane. As the filter is real, the signal's first half rides in the real parts and its second in the imaginary. */
#include "convolve.h"

#include <math.h>
#include <pthread.h>

enum { MIN_SIZE = 1 << 10, MAX_SIZE = 1 << 14, MOST_PARTS = 24 }; /* the FFT's sizes are powers of 4 */

typedef struct {
  f32x8 re, im;
} Lanes;

static float turns[MAX_SIZE][2];

static void fill_turns(void) {
  for (int i = 0; i < MAX_SIZE; i++) turns[i][0] = cos(2 * M_PI * i / MAX_SIZE), turns[i][1] = sin(2 * M_PI * i / MAX_SIZE);
}

INLINE int64_t round_up8(int64_t count) { return (count + 7) & ~7; }

INLINE Lanes turned(Lanes z, int turn, const int inverse) {
  const float cosine = turns[turn][0], sine = turns[turn][1];
  if (inverse) return (Lanes){z.re * cosine - z.im * sine, z.im * cosine + z.re * sine};
  return (Lanes){z.re * cosine + z.im * sine, z.im * cosine - z.re * sine};
}

/* The transform leaves the frequencies in an order of its own, from which the inverse starts. */
INLINE void fft(Lanes *z, int size, const int inverse) {
  for (int span = inverse ? 4 : size; span >= 4 && span <= size; span = inverse ? span * 4 : span / 4) {
    const int quarter = span / 4, step = MAX_SIZE / span;
    for (Lanes *block = z; block < z + size; block += span)
      for (int i = 0; i < quarter; i++) {
        Lanes in[4], out[4];
        UNROLL for (int k = 0; k < 4; k++) {
          in[k] = (Lanes){block[i + k * quarter].re, block[i + k * quarter].im};
          if (inverse && k) in[k] = turned(in[k], k * i * step, 1);
        }
        const Lanes even = {in[0].re + in[2].re, in[0].im + in[2].im}, odd = {in[1].re + in[3].re, in[1].im + in[3].im};
        const Lanes near = {in[0].re - in[2].re, in[0].im - in[2].im}, far = {in[1].re - in[3].re, in[1].im - in[3].im};
        out[0] = (Lanes){even.re + odd.re, even.im + odd.im}, out[2] = (Lanes){even.re - odd.re, even.im - odd.im};
        out[inverse ? 3 : 1] = (Lanes){near.re + far.im, near.im - far.re};
        out[inverse ? 1 : 3] = (Lanes){near.re - far.im, near.im + far.re};
        UNROLL for (int k = 0; k < 4; k++) {
          if (!inverse && k) out[k] = turned(out[k], k * i * step, 0);
          block[i + k * quarter].re = out[k].re, block[i + k * quarter].im = out[k].im;
        }
      }
  }
}

/* Fills `size` real or imaginary parts: lane l gets the samples from `from + l * block` on, with silence around them. */
INLINE void gather(f32x8 *parts, int size, const float *samples, int64_t count, int64_t from, int block) {
  for (int at = 0; at < size; at += 8) {
    f32x8 rows[8];
    UNROLL for (int lane = 0; lane < 8; lane++) {
      const int64_t first = from + lane * block + at;
      float edge[8] = {0};
      if (first >= 0 && first + 8 <= count) {
        rows[lane] = *(const f32x8 *)(samples + first);
        continue;
      }
      for (int64_t i = first < 0 ? 0 : first; i < first + 8 && i < count; i++) edge[i - first] = samples[i];
      rows[lane] = *(const f32x8 *)edge;
    }
    transpose8(rows);
    UNROLL for (int i = 0; i < 8; i++) parts[2 * (at + i)] = rows[i];
  }
}

INLINE void scatter(const f32x8 *parts, float *out, int block) {
  for (int at = 0; at < block; at += 8) {
    f32x8 rows[8];
    UNROLL for (int i = 0; i < 8; i++) rows[i] = parts[2 * (at + i)];
    transpose8(rows);
    UNROLL for (int lane = 0; lane < 8; lane++) *(f32x8 *)(out + lane * block + at) = rows[lane];
  }
}

/* One frequency, in place. The values of earlier blocks lie ahead of `re` and `im`. */
INLINE void filter_blocks(float *re, float *im, const float *filter_re, const float *filter_im, int64_t parts, int64_t half) {
  for (int64_t at = half - 8; at >= 0; at -= 8) {
    f32x8 sums[4] = {0};
    for (int64_t part = 0; part < parts; part++) {
      const f32x8 a = *(f32x8 *)(re + at - part), b = *(f32x8 *)(im + at - part);
      sums[0] += a * filter_re[part], sums[1] += b * filter_im[part];
      sums[2] += a * filter_im[part], sums[3] += b * filter_re[part];
    }
    *(f32x8 *)(re + at) = sums[0] - sums[1], *(f32x8 *)(im + at) = sums[2] + sums[3];
  }
}

INLINE const float *convolve_body(const float *samples, int64_t count, const float *filter, int64_t taps, int64_t delay,
                                  Buffer *scratch) {
  int size = MIN_SIZE;
  while (size < MAX_SIZE && taps > MOST_PARTS * size / 2) size *= 4;
  const int block = size / 2;
  const int64_t parts = (taps + block - 1) / block, ahead = round_up8(parts), half = round_up8((count + size - 1) / size);
  /* For each frequency, a row of the filter's values and then the signal's: real parts, then imaginary ones. */
  const int64_t columns = 2 * ahead + half, pitch = 2 * columns + 16;
  char *memory = buffer_reserve(scratch, size * (sizeof(Lanes) + (pitch + half) * sizeof(float)) + 64);
  if (!memory) return NULL;
  Lanes *z = (Lanes *)(memory + (-(uintptr_t)memory & 63));
  float *spectra = (float *)(z + size), *out = spectra + size * pitch;

  for (int64_t column = 0; column < columns; column += 8) {
    float scale = 1;
    if (column < ahead) {
      memset(z, 0, size * sizeof(Lanes));
      gather(&z->re, block, filter, taps, column * block, block);
      scale /= size;
    } else {
      const int64_t from = (column - 2 * ahead - 1) * block + delay;
      gather(&z->re, size, samples, count, from, block);
      gather(&z->im, size, samples, count, from + half * block, block);
    }
    fft(z, size, 0);
    for (float *row = spectra + column, *end = row + size * pitch, *from = (float *)z; row < end; row += pitch, from += 16)
      *(f32x8 *)row = *(f32x8 *)from * scale, *(f32x8 *)(row + columns) = *(f32x8 *)(from + 8) * scale;
  }
  for (float *row = spectra; row < out; row += pitch)
    filter_blocks(row + 2 * ahead, row + columns + 2 * ahead, row, row + columns, parts, half);
  for (int64_t at = 0; at < half; at += 8) {
    const float *row = spectra + 2 * ahead + at;
    for (int k = 0; k < size; k++, row += pitch) z[k].re = *(const f32x8 *)row, z[k].im = *(const f32x8 *)(row + columns);
    fft(z, size, 1);
    scatter(&z[block].re, out + at * block, block);
    scatter(&z[block].im, out + (half + at) * block, block);
  }
  return out;
}
WIDE static const float *convolve_wide(const float *samples, int64_t count, const float *filter, int64_t taps, int64_t delay,
                                       Buffer *scratch) {
  return convolve_body(samples, count, filter, taps, delay, scratch);
}

const float *convolve(const float *samples, int64_t count, const float *filter, int64_t taps, int64_t delay, Buffer *scratch) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_turns);
  if (simd_wide) return convolve_wide(samples, count, filter, taps, delay, scratch);
  return convolve_body(samples, count, filter, taps, delay, scratch);
}
