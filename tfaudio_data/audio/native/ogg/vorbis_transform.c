/* The inverse MDCT and the overlap of blocks. The N lines go through a DCT-IV, as a complex FFT of N / 2 points.
 * Those are rows of eight lanes: the columns are transformed side by side, and then the rows, eight at a time. */
#include <math.h>

#include "vorbis.h"

#define VECTOR(address) (*(f32x8 *)(address))
#define REVERSED(v) SHUFFLE(v, v, 7, 6, 5, 4, 3, 2, 1, 0)

int transform_prepare(Setup *setup, Transform *transform, int block) {
  const int size = transform->size = block / 2, points = size / 2;
  float *memory = setup_allocate(setup, 5 * size, sizeof(float));
  if (!memory) return 0;
  transform->window = memory;
  for (int i = 0; i < size; i++) transform->window[i] = sin(M_PI / 2 * pow(sin((i + 0.5) / size * M_PI / 2), 2));
  float **tables[] = {transform->before, transform->between, transform->after, transform->roots};
  for (int table = 0; table < 4; table++) {
    tables[table][0] = memory + (table + 1) * size, tables[table][1] = tables[table][0] + points;
    for (int i = 0; i < points; i++) {
      const double turns[] = {(i + 0.25) / block, (double)(i / 8) * (i % 8) / points, (double)i / block, 8.0 * i / points};
      tables[table][0][i] = cos(2 * M_PI * turns[table]), tables[table][1][i] = -sin(2 * M_PI * turns[table]);
    }
  }
  return 1;
}

#define ROTATE(re, im, by_re, by_im)                    \
  do {                                                  \
    const f32x8 real = (re) * (by_re) - (im) * (by_im); \
    (im) = (re) * (by_im) + (im) * (by_re), (re) = real; \
  } while (0)

/* In place, with the results in bit-reversed order. A turn has `count * step` roots. */
INLINE void fft_lanes(f32x8 *re, f32x8 *im, const int count, const float *cosines, const float *sines, int step) {
  for (int half = count / 2; half >= 4; half /= 2, step *= 2)
    for (int first = 0; first < count; first += 2 * half)
      for (int i = 0, a = first, b = first + half; i < half; i++, a++, b++) {
        f32x8 x = re[a] - re[b], y = im[a] - im[b];
        re[a] += re[b], im[a] += im[b];
        ROTATE(x, y, cosines[i * step], sines[i * step]);
        re[b] = x, im[b] = y;
      }
  for (f32x8 *x = re, *y = im; x < re + count; x += 4, y += 4) {
    const f32x8 x0 = x[0] + x[2], x1 = x[1] + x[3], x2 = x[0] - x[2], x3 = y[1] - y[3];
    const f32x8 y0 = y[0] + y[2], y1 = y[1] + y[3], y2 = y[0] - y[2], y3 = x[3] - x[1];
    x[0] = x0 + x1, x[1] = x0 - x1, x[2] = x2 + x3, x[3] = x2 - x3;
    y[0] = y0 + y1, y[1] = y0 - y1, y[2] = y2 + y3, y[3] = y2 - y3;
  }
}

INLINE void dct4(const Transform *transform, float *lines) {
  static const int REVERSED_3[8] = {0, 4, 2, 6, 1, 5, 3, 7};
  const int size = transform->size, rows = size / 16, shift = 33 - bit_length(rows);
  f32x8 re[MAX_BLOCK / 32], im[MAX_BLOCK / 32], even[MAX_BLOCK / 32], odd[MAX_BLOCK / 32];
  for (int row = 0; row < rows; row++) {
    const f32x8 *up = (const f32x8 *)lines + 2 * row, *down = (const f32x8 *)(lines + size) - 2 * row - 2;
    f32x8 x = SHUFFLE(up[0], up[1], 0, 2, 4, 6, 8, 10, 12, 14), y = SHUFFLE(down[0], down[1], 15, 13, 11, 9, 7, 5, 3, 1);
    ROTATE(x, y, VECTOR(transform->before[0] + 8 * row), VECTOR(transform->before[1] + 8 * row));
    re[row] = x, im[row] = y;
  }
  fft_lanes(re, im, rows, transform->roots[0], transform->roots[1], 1);
  for (int first = 0; first < rows; first += 8) {
    f32x8 x[8], y[8];
    UNROLL for (int i = 0; i < 8; i++) {
      const int from = (reverse_bits(first) >> shift) + REVERSED_3[i] * (rows / 8);
      x[i] = re[from], y[i] = im[from];
      ROTATE(x[i], y[i], VECTOR(transform->between[0] + 8 * (first + i)), VECTOR(transform->between[1] + 8 * (first + i)));
    }
    transpose8(x), transpose8(y);
    fft_lanes(x, y, 8, transform->roots[0], transform->roots[1], rows / 8);
    UNROLL for (int i = 0; i < 8; i++) {
      const int to = first + rows * REVERSED_3[i];
      ROTATE(x[i], y[i], VECTOR(transform->after[0] + to), VECTOR(transform->after[1] + to));
      even[to / 8] = x[i], odd[rows - 1 - to / 8] = -y[i];
    }
  }
  for (int row = 0; row < rows; row++) {
    VECTOR(lines + 16 * row) = SHUFFLE(even[row], odd[row], 0, 15, 1, 14, 2, 13, 3, 12);
    VECTOR(lines + 16 * row + 8) = SHUFFLE(even[row], odd[row], 4, 11, 5, 10, 6, 9, 7, 8);
  }
}

INLINE void transform_body(const Setup *setup, int is_long, int previous, float *lines, float *tail, float *out) {
  const int size = setup->transforms[is_long].size, half = (previous < size ? previous : size) / 2;
  const float *window = setup->transforms[2 * half != setup->transforms[0].size].window + half;
  dct4(setup->transforms + is_long, lines);
  /* Both blocks mirror their values around the middle of the overlap. */
  float *middle = out + previous / 2;
  for (int i = 0; i < half; i += 8) {
    const f32x8 old = -VECTOR(tail + i), new = REVERSED(VECTOR(lines + size - 8 - i));
    const f32x8 high = VECTOR(window + i), low = REVERSED(VECTOR(window - 8 - i)), before = old * high + new * low;
    VECTOR(middle - 8 - i) = REVERSED(before), VECTOR(middle + i) = old * low - new * high;
  }
  for (int i = half; i < previous / 2; i += 8) VECTOR(middle - 8 - i) = -REVERSED(VECTOR(tail + i));
  for (int i = half; previous && i < size / 2; i += 8) VECTOR(middle + i) = -REVERSED(VECTOR(lines + size - 8 - i));
  memcpy(tail, lines, size / 2 * sizeof(float));
}
WIDE static void transform_wide(const Setup *setup, int is_long, int previous, float *lines, float *tail, float *out) {
  transform_body(setup, is_long, previous, lines, tail, out);
}
static void transform_portable(const Setup *setup, int is_long, int previous, float *lines, float *tail, float *out) {
  transform_body(setup, is_long, previous, lines, tail, out);
}

void transform_block(const Setup *setup, int is_long, int previous, float *lines, float *tail, float *out) {
  (simd_wide ? transform_wide : transform_portable)(setup, is_long, previous, lines, tail, out);
}
