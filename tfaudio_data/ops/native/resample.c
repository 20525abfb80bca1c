#include "bank.h"

/* With two vectors each, 6 periods fill 12 of AVX2's 16 registers. AVX-512 has 32. */
enum { PERIODS = 6, WIDEST_PERIODS = 9, SHARING = 4 };

#if defined(__x86_64__)
#define WIDEST __attribute__((target("avx512f,avx2,fma")))
#define HAS_WIDEST __builtin_cpu_supports("avx512f")
#else
#define WIDEST
#define HAS_WIDEST 0
#endif
typedef float f32x16 __attribute__((vector_size(64), aligned(4), may_alias));

/* The tests clear this to run the AVX2 kernel on a CPU that has AVX-512. Both give the same bits. */
EXPORT int tfaudio_allow_avx512 = 1;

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

/* Loads are the limit here, so two groups share each sample in the stretch that both of them read. */
INLINE void filter_periods_widest(const Bank *bank, const float *in, float *out, const int periods) {
  const int64_t stride = bank->stride, taps = bank->taps;
  for (int64_t first = 0; first < bank->period; first += 2 * GROUP) {
    const int pair = first + GROUP < bank->period;
    const int64_t place = first * bank->down / bank->up, lag = pair ? (first + GROUP) * bank->down / bank->up - place : taps;
    const f32x16 *weights = (const f32x16 *)(bank->weights + first * taps);
    const float *from = in + place;
    f32x16 early[WIDEST_PERIODS] = {0}, late[WIDEST_PERIODS] = {0};
    int64_t tap = 0;
    for (; tap < lag; tap++)
      UNROLL for (int i = 0; i < periods; i++) early[i] += weights[tap] * from[i * stride + tap];
    for (; tap < taps; tap++)
      UNROLL for (int i = 0; i < periods; i++) {
        early[i] += weights[tap] * from[i * stride + tap];
        late[i] += weights[taps - lag + tap] * from[i * stride + tap];
      }
    UNROLL for (int i = 0; i < periods; i++) *(f32x16 *)(out + i * bank->period + first) = early[i];
    if (!pair) break;
    for (; tap < taps + lag; tap++)
      UNROLL for (int i = 0; i < periods; i++) late[i] += weights[taps - lag + tap] * from[i * stride + tap];
    UNROLL for (int i = 0; i < periods; i++) *(f32x16 *)(out + i * bank->period + first + GROUP) = late[i];
  }
}

INLINE void filter_exact(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare,
                         const int widest) {
  const int many = widest ? WIDEST_PERIODS : PERIODS, few = many / 3;
  float *spare_out = spare + many * bank->stride + bank->taps;
  for (int64_t done = 0, from = -bank->reach; done < count;) {
    int periods = count - done > 2 * few * bank->period ? many : few;
    int64_t outputs = periods * bank->period;
    const float *window = window_of(in, size, from, periods * bank->stride + bank->taps, spare);
    float *target = done + outputs <= count ? out + done : spare_out;
    if (widest && periods == many) filter_periods_widest(bank, window, target, many);
    else if (widest) filter_periods_widest(bank, window, target, few);
    else if (periods == many) filter_periods(bank, window, target, many);
    else filter_periods(bank, window, target, few);
    if (target == spare_out) memcpy(out + done, spare_out, (count - done) * sizeof(float));
    done += outputs, from += periods * bank->stride;
  }
}

/* `number` outputs that lie `up` apart, and so have the same weights. */
INLINE void filter_alike(const Bank *bank, const float *weights, const float *in, int64_t size, int64_t from, float *out,
                         const int number, float *spare) {
  const int64_t taps = bank->taps;
  const float *windows[SHARING];
  f32x8 low[SHARING] = {0}, high[SHARING] = {0};
  UNROLL for (int i = 0; i < number; i++) windows[i] = window_of(in, size, from + i * bank->down, taps, spare + i * taps);
  for (int64_t tap = 0; tap < taps; tap += 16)
    UNROLL for (int i = 0; i < number; i++) {
      low[i] += *(const f32x8 *)(weights + tap) * *(const f32x8 *)(windows[i] + tap);
      high[i] += *(const f32x8 *)(weights + tap + 8) * *(const f32x8 *)(windows[i] + tap + 8);
    }
  UNROLL for (int i = 0; i < number; i++) {
    f32x8 sum = low[i] + high[i];
    sum += SHUFFLE(sum, sum, 4, 5, 6, 7, 0, 1, 2, 3);
    sum += SHUFFLE(sum, sum, 2, 3, 0, 1, 6, 7, 4, 5);
    out[i * bank->up] = sum[0] + sum[1];
  }
}

INLINE void filter_interpolated(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  const int64_t up = bank->up, down = bank->down, taps = bank->taps;
  float *weights = spare + (-(uintptr_t)spare & 63) / sizeof(float);
  for (int64_t first = 0; first < up && first < count; first++) {
    double phase = (double)(first * down % up) * bank->phases / up;
    const float *before = bank->weights + (int64_t)phase * taps, *after = before + taps, share = phase - (int64_t)phase;
    for (int64_t tap = 0; tap < taps; tap += 8)
      *(f32x8 *)(weights + tap) = *(const f32x8 *)(before + tap) * (1 - share) + *(const f32x8 *)(after + tap) * share;
    int64_t at = first, from = first * down / up - bank->reach;
    for (; at + (SHARING - 1) * up < count; at += SHARING * up, from += SHARING * down)
      filter_alike(bank, weights, in, size, from, out + at, SHARING, weights + taps);
    for (; at < count; at += up, from += down) filter_alike(bank, weights, in, size, from, out + at, 1, weights + taps);
  }
}

INLINE void filter_body(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  if (bank->period) filter_exact(bank, in, size, out, count, spare, 0);
  else filter_interpolated(bank, in, size, out, count, spare);
}
WIDE static void filter_wide(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  filter_body(bank, in, size, out, count, spare);
}
WIDEST static void filter_widest(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  filter_exact(bank, in, size, out, count, spare, 1);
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
  int64_t spare_size = bank->taps + (bank->period ? WIDEST_PERIODS * (bank->stride + bank->period) : SHARING * bank->taps + 16);
  float *spare = buffer_reserve(scratch, spare_size * sizeof(float));
  int widest = simd_wide && tfaudio_allow_avx512 && HAS_WIDEST && bank->period;
  if (spare && widest) filter_widest(bank, in, size, out, count, spare);
  else if (spare && simd_wide) filter_wide(bank, in, size, out, count, spare);
  else if (spare) filter_body(bank, in, size, out, count, spare);
  bank_release(bank);
  return spare ? NULL : "does not fit into memory";
}
