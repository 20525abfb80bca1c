/* Time stretch by waveform-similarity overlap-add. augment/time_stretch.py explains it, and has the twin. */
#include "record.h"
#include "tf_api.h"

enum { VECTORS = 8, LAGS = 8 * VECTORS, MAX_BLOCK = 1 << 16 };

/* Of the pieces that start at 0 to `search` - 1, the one with the least squared distance from `natural`. */
INLINE int64_t best_piece(const float *pieces, const float *natural, int64_t block, int64_t search) {
  double energy = 0, least = __builtin_inf();
  int64_t best = 0;
  for (int64_t first = 0; first < search; first += LAGS) {
    f32x8 sums[VECTORS] = {0};
    for (int64_t i = 0; i < block; i++)
      UNROLL for (int k = 0; k < VECTORS; k++) sums[k] += *(const f32x8 *)(pieces + first + 8 * k + i) * natural[i];
    float products[LAGS];
    UNROLL for (int k = 0; k < VECTORS; k++) *(f32x8 *)(products + 8 * k) = sums[k];
    /* `energy` is the piece's less that of the first piece, which does not change which is best. */
    for (int64_t lag = first; lag < first + LAGS && lag < search; lag++) {
      double distance = energy - 2.0 * products[lag - first], entering = pieces[lag + block], leaving = pieces[lag];
      if (distance < least) least = distance, best = lag;
      energy += entering * entering - leaving * leaving;
    }
  }
  return best;
}

INLINE void stretch_body(const float *in, int64_t size, float *restrict out, int64_t length, int block, int search) {
  const int64_t latest = size > 2 * block + search ? size - 2 * block - search : 0;
  memcpy(out, in, (length < block ? length : block) * sizeof(float));
  const float *piece = in;
  for (int64_t done = block; done < length; done += block) {
    int64_t first = done * size / length - search / 2;
    const float *natural = piece + block, *pieces = in + (first < 0 ? 0 : first < latest ? first : latest);
    piece = pieces + best_piece(pieces, natural, block, search);
    const int count = length - done < block ? length - done : block;
    for (int i = 0; i < count; i++) out[done + i] = natural[i] + (piece[i] - natural[i]) * ((i + 0.5f) / block);
  }
}
WIDE static void stretch_wide(const float *in, int64_t size, float *out, int64_t length, int block, int search) {
  stretch_body(in, size, out, length, block, search);
}

static const char *stretch_kernel(Call *call) {
  if (SIZE(1) != 1 || SIZE(2) != 2) return BAD_SHAPES;
  const int64_t size = SIZE(0), length = *INPUT(int64_t, 1), block = INPUT(int64_t, 2)[0], search = INPUT(int64_t, 2)[1];
  if (block < 1 || block > MAX_BLOCK || search < 1 || search > MAX_BLOCK || (size | length) >> 31)
    return "the time stretch's settings are out of range";
  stage_start();
  const int64_t margin = 2 * block + search + LAGS;
  float *out = tf_batch_output(call, 0, 1, &length);
  float *in = buffer_reserve(&call->workspace->resampled, (size + margin) * sizeof(float));
  if (!out || !in) return NO_MEMORY;
  if (size) memcpy(in, INPUT(float, 0), size * sizeof(float));
  memset(in + size, 0, margin * sizeof(float));
  if (simd_wide) stretch_wide(in, size, out, length, block, search);
  else stretch_body(in, size, out, length, block, search);
  stage_end(AUGMENTING);
  return NULL;
}
COMPUTE(stretch_kernel)

__attribute__((constructor)) static void register_stretch(void) {
  if (!tf_resolve()) return;
  tf_register("TfaudioStretch", stretch_kernel_compute, LIST("waveform: float", "length: int64", "block_search: int64"),
              LIST("stretched: float"));
}
