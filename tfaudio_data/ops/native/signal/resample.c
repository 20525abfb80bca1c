#include "bank.h"

enum { PERIODS = 6 }; /* with two vectors each, they fill 12 of the 16 registers */
enum { SHARING = 4, LANES = 16, LANE_OUTPUTS = 400, MAX_BLOCKS = 32 };

typedef f32x8 Lanes[2];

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

/* Sample i of `LANES` stretches that lie `pitch` apart becomes `lanes[i]`, or back. `count` is at least 8. */
INLINE void interleave(Lanes *lanes, float *samples, int64_t pitch, int64_t count, const int back) {
  for (int64_t next = 0; next < count; next += 8)
    for (int half = 0; half < 2; half++) {
      const int64_t at = next + 8 <= count ? next : count - 8;
      float *first = samples + 8 * half * pitch + at;
      f32x8 rows[8];
      UNROLL for (int i = 0; i < 8; i++) rows[i] = back ? lanes[at + i][half] : *(f32x8 *)(first + i * pitch);
      transpose8(rows);
      UNROLL for (int i = 0; i < 8; i++) *(back ? (f32x8 *)(first + i * pitch) : &lanes[at + i][half]) = rows[i];
    }
}

/* The outputs on both sides of one centre. `in` and `out` are at the period's start. Returns the next weights.
 * Meanwhile the samples at `ahead` are fetched, as interleaving would wait for them. */
INLINE const float *filter_cell(const Bank *bank, int cell, const float *weights, const Lanes *in, Lanes *out, Lanes *folded,
                                uintptr_t ahead[2]) {
  const int64_t in_sum = cell * bank->stride, out_sum = cell * bank->period, pairs = bank->pairs[cell];
  const Lanes *right = in + (in_sum + 1) / 2, *left = in + in_sum / 2;
  for (int64_t tap = 0; tap < bank->depths[cell][pairs / PAIRS - 1]; tap++)
    UNROLL for (int half = 0; half < 2; half++) {
      const f32x8 a = right[tap][half], b = left[-tap][half];
      folded[2 * tap][half] = a + b, folded[2 * tap + 1][half] = a - b;
    }
  for (int64_t pair = 0; pair < pairs; pair += PAIRS) {
    f32x8 sums[2][PAIRS][2] = {0};
    UNROLL for (int i = 0; i < 4 * PAIRS; i++) __builtin_prefetch((void *)(ahead[i % 2] += sizeof(Lanes)), 0, 2);
    const Lanes *from = folded, *end = folded + 2 * bank->depths[cell][pair / PAIRS];
    for (; from < end; from += 2, weights += 2 * PAIRS)
      UNROLL for (int odd = 0; odd < 2; odd++)
        UNROLL for (int i = 0; i < PAIRS; i++)
          UNROLL for (int half = 0; half < 2; half++) sums[odd][i][half] += from[odd][half] * weights[odd * PAIRS + i];
    UNROLL for (int i = 0; i < PAIRS; i++)
      UNROLL for (int half = 0; half < 2; half++) {
        out[out_sum / 2 - pair - i][half] = sums[0][i][half] - sums[1][i][half];
        out[(out_sum + 1) / 2 + pair + i][half] = sums[0][i][half] + sums[1][i][half];
      }
  }
  return weights;
}

INLINE int64_t mirrored_periods(const Bank *bank) { return (LANE_OUTPUTS + bank->period - 1) / bank->period; }

/* Each lane works on some periods of its own, whose outputs begin `lead` before the first centre. */
INLINE void filter_mirrored(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  const int64_t period = bank->period, stride = bank->stride, taps = bank->taps, lead = bank->pairs[0] - 1;
  const int64_t most = mirrored_periods(bank);
  Lanes *folded = (Lanes *)(spare + (-(uintptr_t)spare & 63) / sizeof(float)), *inputs = folded + 2 * taps;
  Lanes *outputs = inputs + most * stride + 2 * taps;
  float *edge = (float *)(outputs + most * period + PAIRS);
  for (int64_t done = -lead, from = -taps; done < count;) {
    const int64_t left = (count - done + LANES * period - 1) / (LANES * period), periods = left < most ? left : most;
    const float *window = window_of(in, size, from, LANES * periods * stride + 2 * taps, edge);
    interleave(inputs, (float *)window, periods * stride, periods * stride - stride / 2 + 2 * taps, 0);
    uintptr_t ahead[2] = {(uintptr_t)in + (from + LANES * periods * stride) * sizeof(float), (uintptr_t)out + done * sizeof(float)};
    for (int64_t i = 0; i < periods; i++) {
      const float *weights = bank->weights;
      for (int cell = 0; cell < 2; cell++)
        weights = filter_cell(bank, cell, weights, inputs + taps + i * stride, outputs + lead + i * period, folded, ahead);
    }
    const int64_t end = done + LANES * periods * period, first = done < 0 ? 0 : done;
    float *target = done >= 0 && end <= count ? out + done : edge;
    interleave(outputs, target, periods * period, periods * period, 1);
    if (target == edge) memcpy(out + first, edge + (first - done), ((end < count ? end : count) - first) * sizeof(float));
    done = end, from += LANES * periods * stride;
  }
}

/* A transform spreads its rounding over a block. Outputs that only silence reaches are made silent again. */
static void restore_silence(const Bank *bank, const float *in, int64_t size, float *out, int64_t count) {
  const int64_t reach = bank->reach + 1, up = bank->up, down = bank->down;
  for (int64_t at = 0; at < size; at += reach) {
    if (in[at]) continue;
    int64_t start = at;
    while (start > 0 && !in[start - 1]) start--;
    while (at < size && !in[at]) at++;
    const int64_t first = start ? ((start - 1 + reach) * up + down - 1) / down : 0;
    const int64_t end = at == size ? count : at < reach ? 0 : (at - reach) * up / down + 1, last = end < count ? end : count;
    if (first < last) memset(out + first, 0, (last - first) * sizeof(float));
  }
}

static void filter_blocks(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  const int64_t kept = BLOCK - 2 * bank->margin, stride = bank->stride, period = bank->period;
  float *work = spare + (-(uintptr_t)spare & 63) / sizeof(float), *edge = work + MAX_BLOCKS * BLOCK * (stride + period);
  for (int64_t done = 0, from = -bank->margin * stride; done < count;) {
    const int blocks = simd_widest && count - done > 16 * kept * period ? 32 : 16;
    const int64_t outputs = blocks * kept * period;
    const float *window = window_of(in, size, from, (blocks * kept + 2 * bank->margin) * stride, edge);
    float *target = done + outputs <= count ? out + done : edge;
    (blocks == 32 ? resample_32_blocks : resample_16_blocks)(bank, window, target, work);
    if (target == edge) memcpy(out + done, edge, (count - done) * sizeof(float));
    done += outputs, from += blocks * kept * stride;
  }
  restore_silence(bank, in, size, out, count);
}

static int64_t spare_size(const Bank *bank) {
  if (bank->margin) return 2 * MAX_BLOCKS * BLOCK * (bank->stride + bank->period) + 16;
  if (bank->pairs[0]) return LANES * (2 * mirrored_periods(bank) * (bank->stride + bank->period) + 5 * bank->taps + PAIRS + 1);
  return bank->taps + (bank->period ? PERIODS * (bank->stride + bank->period) : SHARING * bank->taps + 16);
}

INLINE void filter_body(const Bank *bank, const float *in, int64_t size, float *out, int64_t count, float *spare) {
  if (bank->pairs[0]) filter_mirrored(bank, in, size, out, count, spare);
  else if (bank->period) filter_exact(bank, in, size, out, count, spare);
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
  float *spare = buffer_reserve(scratch, spare_size(bank) * sizeof(float));
  if (spare && bank->margin) filter_blocks(bank, in, size, out, count, spare);
  else if (spare && simd_wide) filter_wide(bank, in, size, out, count, spare);
  else if (spare) filter_body(bank, in, size, out, count, spare);
  bank_release(bank);
  return spare ? NULL : "does not fit into memory";
}
