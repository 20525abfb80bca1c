/* Vectors of LANES floats, and the steps of an FFT on them. Each lane holds a signal of its own, so a transform
 * needs no shuffles, and the number of lanes changes no result. lanes8.c and lanes16.c set it. */
#pragma once
#include <math.h>

#include "simd.h"

typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef struct {
  Floats re, im;
} Complex;

INLINE void transpose(Floats v[LANES]) {
#if LANES == 8
  transpose8(v);
#else
  Floats t[16];
  UNROLL for (int i = 0; i < 16; i += 2) {
    t[i] = SHUFFLE16(v[i], v[i + 1], 0, 16, 1, 17, 4, 20, 5, 21, 8, 24, 9, 25, 12, 28, 13, 29);
    t[i + 1] = SHUFFLE16(v[i], v[i + 1], 2, 18, 3, 19, 6, 22, 7, 23, 10, 26, 11, 27, 14, 30, 15, 31);
  }
  UNROLL for (int i = 0; i < 8; i++) {
    const int from = (i & 1) + (i & 6) * 2;
    v[2 * i] = SHUFFLE16(t[from], t[from + 2], 0, 1, 16, 17, 4, 5, 20, 21, 8, 9, 24, 25, 12, 13, 28, 29);
    v[2 * i + 1] = SHUFFLE16(t[from], t[from + 2], 2, 3, 18, 19, 6, 7, 22, 23, 10, 11, 26, 27, 14, 15, 30, 31);
  }
  UNROLL for (int round = 0; round < 2; round++)
    UNROLL for (int pair = 0; pair < 8; pair++) {
      const int low = round ? pair : pair + (pair & 4), high = low + (4 << round);
      const Floats a = v[low], b = v[high];
      v[low] = SHUFFLE16(a, b, 0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27);
      v[high] = SHUFFLE16(a, b, 4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31);
    }
#endif
}

/* Asks for the next `size` bytes at `place` ahead of their use. It need not be a valid address. */
INLINE void fetch(uintptr_t *place, int64_t size) {
  for (int64_t done = 0; done < size; done += 64) __builtin_prefetch((void *)(*place + done), 0, 2);
  *place += size;
}

INLINE Complex plus(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
INLINE Complex minus(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
INLINE Complex over_i(Complex a) { return (Complex){a.im, -a.re}; }
INLINE Complex rotated(Complex a, float cosine, float sine) {
  return (Complex){a.re * cosine - a.im * sine, a.re * sine + a.im * cosine};
}
/* Member by member, as a copy of the whole goes through the stack. */
INLINE Complex get(const Complex *from) { return (Complex){from->re, from->im}; }
INLINE void put(Complex *to, Complex value) { to->re = value.re, to->im = value.im; }

INLINE void dft4(Complex v[4]) {
  const Complex even = plus(v[0], v[2]), odd = plus(v[1], v[3]), low = minus(v[0], v[2]), high = over_i(minus(v[1], v[3]));
  v[0] = plus(even, odd), v[1] = plus(low, high), v[2] = minus(even, odd), v[3] = minus(low, high);
}

INLINE void dft8(Complex v[8]) {
  Complex even[4] = {v[0], v[2], v[4], v[6]}, odd[4] = {v[1], v[3], v[5], v[7]};
  dft4(even), dft4(odd);
  odd[1] = plus(odd[1], over_i(odd[1])), odd[2] = over_i(odd[2]), odd[3] = minus(over_i(odd[3]), odd[3]);
  UNROLL for (int i = 0; i < 4; i++) {
    const float scale = i % 2 ? M_SQRT1_2 : 1;
    v[i] = (Complex){even[i].re + odd[i].re * scale, even[i].im + odd[i].im * scale};
    v[i + 4] = (Complex){even[i].re - odd[i].re * scale, even[i].im - odd[i].im * scale};
  }
}

/* Of 3 or 5 values. Outputs k and radix - k share their terms. */
INLINE void odd_dft(Complex v[5], const int radix) {
  Complex first = v[0], sums[3], differences[3];
  UNROLL for (int j = 1; j <= radix / 2; j++) {
    sums[j] = plus(v[j], v[radix - j]), differences[j] = minus(v[j], v[radix - j]);
    v[0] = plus(v[0], sums[j]);
  }
  UNROLL for (int k = 1; k <= radix / 2; k++) {
    Complex even = first, odd = {{0}, {0}};
    UNROLL for (int j = 1; j <= radix / 2; j++) {
      const float cosine = cos(2 * M_PI * j * k / radix), sine = sin(2 * M_PI * j * k / radix);
      even.re += sums[j].re * cosine, even.im += sums[j].im * cosine;
      odd.re += differences[j].re * sine, odd.im += differences[j].im * sine;
    }
    v[k] = plus(even, over_i(odd)), v[radix - k] = minus(even, over_i(odd));
  }
}

/* The DFT of `radix` values that lie `stride` apart, in place. Output i is then rotated by the angle number
 * i * turn of the two tables. The inverse is not scaled. */
INLINE void butterfly(Complex *z, int64_t stride, const int radix, const int inverse, const float *cosines,
                      const float *sines, int turn) {
  Complex v[8];
  UNROLL for (int i = 0; i < radix; i++) v[i] = get(z + (inverse && i ? radix - i : i) * stride);
  if (radix == 8) dft8(v);
  else if (radix == 4) dft4(v);
  else if (radix == 2) v[2] = minus(v[0], v[1]), v[0] = plus(v[0], v[1]), v[1] = v[2];
  else odd_dft(v, radix);
  UNROLL for (int i = 0; i < radix; i++) {
    if (i && cosines) v[i] = rotated(v[i], cosines[i * turn], inverse ? -sines[i * turn] : sines[i * turn]);
    put(z + i * stride, v[i]);
  }
}
