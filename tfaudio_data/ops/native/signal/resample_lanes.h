/* Resampling by blocks, as bank.h lays it out. A lane holds two blocks, as its real and its imaginary part. */
#pragma once
#include "bank.h"
#include "lanes.h"

/* Sample i of 2 * LANES stretches that lie `pitch` apart becomes `z[i]`, or back. `count` is at least LANES. */
INLINE void gather_blocks(Complex *z, float *samples, int64_t pitch, int64_t count, const int back) {
  for (int64_t next = 0; next < count; next += LANES)
    for (int part = 0; part < 2; part++) {
      const int64_t at = next + LANES <= count ? next : count - LANES;
      float *first = samples + part * pitch + at;
      Floats rows[LANES], *values = (Floats *)(z + at) + part;
      UNROLL for (int i = 0; i < LANES; i++) rows[i] = *(back ? values + 2 * i : (Floats *)(first + 2 * i * pitch));
      transpose(rows);
      UNROLL for (int i = 0; i < LANES; i++) *(back ? (Floats *)(first + 2 * i * pitch) : values + 2 * i) = rows[i];
    }
}

/* `count` output phases at one frequency, with three multiplications for each complex one. */
INLINE void mix_some(const Bank *bank, const float *weights, const Complex *in, Complex *out, const int count) {
  const int64_t stride = bank->stride, step = 3 * bank->period;
  Floats sums[5][3] = {0};
  for (int64_t phase = 0; phase < stride; phase++, weights += step) {
    const Floats terms[3] = {in[phase].re + in[phase].im, in[phase].re, in[phase].im};
    UNROLL for (int i = 0; i < count; i++) UNROLL for (int j = 0; j < 3; j++) sums[i][j] += terms[j] * weights[3 * i + j];
  }
  UNROLL for (int i = 0; i < count; i++) put(out + i, (Complex){sums[i][0] - sums[i][2], sums[i][0] + sums[i][1]});
}

INLINE void mix_phases(const Bank *bank, const float *weights, const Complex *in, Complex *out) {
  const int64_t period = bank->period;
  int64_t at = 0;
  if (LANES == 16 && period % 5 == 0) /* only AVX-512 has the registers */
    for (; at < period; at += 5) mix_some(bank, weights + 3 * at, in, out + at, 5);
  for (; at + 4 <= period && period - at != 6; at += 4) mix_some(bank, weights + 3 * at, in, out + at, 4);
  for (; at + 3 <= period; at += 3) mix_some(bank, weights + 3 * at, in, out + at, 3);
  for (; at < period; at++) mix_some(bank, weights + 3 * at, in, out + at, 1);
}

/* 2 * LANES blocks. The transform has two steps of 8, and all between the outer ones stays in the fastest cache. */
INLINE void blocks_body(const Bank *bank, const float *in, float *out, void *spare) {
  const int64_t stride = bank->stride, period = bank->period, kept = BLOCK - 2 * bank->margin;
  const float *cosines = bank->cosines, *sines = bank->sines, *weights = bank->weights;
  Complex *x = spare, *y = x + BLOCK * stride;
  const int64_t in_share = sizeof(Complex) * kept * stride / BLOCK, out_share = sizeof(Complex) * kept * period / BLOCK;
  uintptr_t ahead[2] = {(uintptr_t)in + BLOCK * in_share, (uintptr_t)out};
  gather_blocks(x, (float *)in, kept * stride, BLOCK * stride, 0);
  for (int row = 0; row < 8; row++)
    for (int64_t i = 0; i < stride; i++) butterfly(x + row * stride + i, 8 * stride, 8, 0, cosines, sines, row);
  for (int group = 0; group < 8; group++) {
    Complex *from = x + 8 * group * stride, *to = y + 8 * group * period;
    for (int64_t i = 0; i < stride; i++) butterfly(from + i, stride, 8, 0, NULL, NULL, 0);
    for (int row = 0; row < 8; row++, weights += 3 * stride * period) {
      /* Meanwhile the next blocks' input and these ones' output are fetched, as gathering would wait for them. */
      fetch(ahead, in_share), fetch(ahead + 1, out_share);
      mix_phases(bank, weights, from + row * stride, to + row * period);
    }
    for (int64_t i = 0; i < period; i++) butterfly(to + i, period, 8, 1, cosines, sines, group);
  }
  for (int64_t i = 0; i < 8 * period; i++) butterfly(y + i, 8 * period, 8, 1, NULL, NULL, 0);
  gather_blocks(y + bank->margin * period, out, kept * period, kept * period, 1);
}
