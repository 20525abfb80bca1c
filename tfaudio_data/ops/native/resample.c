#include "bank.h"

enum { PERIODS = 6 }; /* with two vectors each, they fill 12 of the 16 registers */

/* The input's samples [from, from + count): in place, or copied to `spare` where silence has to be added. */
INLINE const float *window_of(const float *in, int64_t size, int64_t from, int64_t count, float *spare) {
  if (from >= 0 && from + count <= size) return in + from;
  int64_t first = from < 0 ? 0 : from, last = from + count < size ? from + count : size;
  memset(spare, 0, count * sizeof(float));
  if (last > first) memcpy(spare + (first - from), in + first, (last - first) * sizeof(float));
  return spare;
}

/* The lanes hold neighbouring outputs, and several periods share each load of the weights. */
INLINE void filter_periods(const Bank *bank, const float *in, float *out, const int periods) {
  const f32x8 *weights = (const f32x8 *)bank->weights;
  const int64_t stride = bank->stride, taps = bank->taps;
  for (int64_t first = 0; first < bank->period; first += GROUP) {
    const float *from = in + first * bank->down / bank->up;
    f32x8 low[PERIODS] = {0}, high[PERIODS] = {0};
    for (int64_t tap = 0; tap < taps; tap++, weights += 2) {
      const f32x8 low_weights = weights[0], high_weights = weights[1];
      UNROLL for (int i = 0; i < periods; i++) {
        low[i] += low_weights * from[i * stride + tap];
        high[i] += high_weights * from[i * stride + tap];
      }
    }
    UNROLL for (int i = 0; i < periods; i++) {
      *(f32x8 *)(out + i * bank->period + first) = low[i];
      *(f32x8 *)(out + i * bank->period + first + 8) = high[i];
    }
  }
}

INLINE void filter_exact(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  float *spare_out = spare + PERIODS * bank->stride + bank->taps;
  for (int64_t done = 0, from = -bank->reach; done < count;) {
    int periods = count - done > 4 * bank->period ? PERIODS : 2;
    int64_t outputs = periods * bank->period;
    const float *window = window_of(in, size, from, periods * bank->stride + bank->taps, spare);
    float *target = done + outputs <= count ? out + done : spare_out;
    if (periods == PERIODS) filter_periods(bank, window, target, PERIODS);
    else filter_periods(bank, window, target, 2);
    if (target == spare_out) memcpy(out + done, spare_out, (count - done) * sizeof(float));
    done += outputs, from += periods * bank->stride;
  }
}

INLINE void filter_interpolated(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  for (int64_t i = 0; i < count; i++) {
    const float *window = window_of(in, size, i * bank->down / bank->up - bank->reach, bank->taps, spare);
    double phase = (double)(i * bank->down % bank->up) * bank->phases / bank->up;
    const float *before = bank->weights + (int64_t)phase * bank->taps, *after = before + bank->taps;
    f32x8 sums[4] = {0};
    for (int64_t tap = 0; tap < bank->taps; tap += 16)
      UNROLL for (int half = 0; half < 2; half++) {
        f32x8 samples = *(const f32x8 *)(window + tap + 8 * half);
        sums[half] += samples * *(const f32x8 *)(before + tap + 8 * half);
        sums[2 + half] += samples * *(const f32x8 *)(after + tap + 8 * half);
      }
    float share = phase - (int64_t)phase;
    f32x8 sum = (sums[0] + sums[1]) * (1 - share) + (sums[2] + sums[3]) * share;
    out[i] = ((sum[0] + sum[4]) + (sum[2] + sum[6])) + ((sum[1] + sum[5]) + (sum[3] + sum[7]));
  }
}

INLINE void filter_body(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  if (bank->period) filter_exact(bank, in, size, out, count, spare);
  else filter_interpolated(bank, in, size, out, count, spare);
}
WIDE static void filter_wide(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  filter_body(bank, in, size, out, count, spare);
}

const char *resample(const Filter *filter, int64_t up, int64_t down, const float *in, int64_t size, float *out,
                     int64_t count, Buffer *scratch) {
  if (up < 1 || down < 1 || (up | down) >> 34 || up > MAX_RATIO * down || down > MAX_RATIO * up)
    return "cannot be resampled: rates and speed must be positive, and change the length by 256 times at most";
  if (up == down) {
    const float *window = window_of(in, size, 0, count, out);
    if (window != out) memcpy(out, window, count * sizeof(float));
    return NULL;
  }
  const Bank *bank = bank_acquire(filter, up, down);
  if (!bank) return "does not fit into memory";
  int64_t spare_size = bank->taps + (bank->period ? PERIODS * (bank->stride + bank->period) : 0);
  float *spare = buffer_reserve(scratch, spare_size * sizeof(float));
  if (spare && simd_wide) filter_wide(bank, in, size, out, count, spare);
  else if (spare) filter_body(bank, in, size, out, count, spare);
  bank_release(bank);
  return spare ? NULL : "does not fit into memory";
}
