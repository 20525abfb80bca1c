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

typedef struct {
  int64_t size, length; /* of the input and of the output */
  int block, search;
  const int64_t *given; /* where each block's piece starts; NULL to choose them */
  int64_t *chosen;      /* or NULL */
} Stretch;

INLINE int64_t latest_search(Stretch s) { return s.size > 2 * s.block + s.search ? s.size - 2 * s.block - s.search : 0; }

INLINE void stretch_body(const float *in, float *restrict out, Stretch s) {
  const int64_t latest = latest_search(s), block = s.block;
  memcpy(out, in, (s.length < block ? s.length : block) * sizeof(float));
  const float *piece = in;
  for (int64_t done = block; done < s.length; done += block) {
    int64_t first = done * s.size / s.length - s.search / 2;
    const float *natural = piece + block, *pieces = in + (first < 0 ? 0 : first < latest ? first : latest);
    piece = s.given ? in + s.given[done / block] : pieces + best_piece(pieces, natural, block, s.search);
    if (s.chosen) s.chosen[done / block] = piece - in;
    const int count = s.length - done < block ? s.length - done : block;
    for (int i = 0; i < count; i++) out[done + i] = natural[i] + (piece[i] - natural[i]) * ((i + 0.5f) / s.block);
  }
}
WIDE static void stretch_wide(const float *in, float *out, Stretch s) { stretch_body(in, out, s); }

static const char OUTSIDE[] = "the time stretch's settings are out of range";

/* Takes the pieces from the fourth input unless that is empty, and makes room for them in the second output. */
static const char *with_pieces(Call *call, Stretch *s) {
  const int64_t count = (s->length + s->block - 1) / s->block;
  if (SIZE(3) && SIZE(3) != count) return BAD_SHAPES;
  s->given = SIZE(3) ? INPUT(int64_t, 3) : NULL;
  for (int64_t i = 0; i < SIZE(3); i++)
    if (s->given[i] < 0 || s->given[i] >= latest_search(*s) + s->search) return OUTSIDE;
  if (!(s->chosen = tf_output(call, 1, TF_INT64, 1, &count))) return NO_MEMORY;
  if (count) s->chosen[0] = 0;
  return NULL;
}

static const char *stretch(Call *call, int has_pieces) {
  if (SIZE(1) != 1 || SIZE(2) != 2) return BAD_SHAPES;
  const int64_t size = SIZE(0), length = *INPUT(int64_t, 1), block = INPUT(int64_t, 2)[0], search = INPUT(int64_t, 2)[1];
  if (block < 1 || block > MAX_BLOCK || search < 1 || search > MAX_BLOCK || (size | length) >> 31) return OUTSIDE;
  Stretch s = {size, length, block, search, NULL, NULL};
  const char *error = has_pieces ? with_pieces(call, &s) : NULL;
  if (error) return error;
  stage_start();
  const int64_t margin = 2 * block + search + LAGS;
  float *out = tf_batch_output(call, 0, 1, &length);
  float *in = buffer_reserve(&call->workspace->resampled, (size + margin) * sizeof(float));
  if (!out || !in) return NO_MEMORY;
  if (size) memcpy(in, INPUT(float, 0), size * sizeof(float));
  memset(in + size, 0, margin * sizeof(float));
  if (simd_wide) stretch_wide(in, out, s);
  else stretch_body(in, out, s);
  stage_end(AUGMENTING);
  return NULL;
}

static const char *stretch_kernel(Call *call) { return stretch(call, 0); }
static const char *splice_kernel(Call *call) { return stretch(call, 1); }
COMPUTE(stretch_kernel)
COMPUTE(splice_kernel)

/* Saved graphs hold these names and signatures: add ops, but do not change them. */
__attribute__((constructor)) static void register_stretch(void) {
  if (!tf_resolve()) return;
  tf_register("TfaudioStretch", stretch_kernel_compute, LIST("waveform: float", "length: int64", "block_search: int64"),
              LIST("stretched: float"));
  tf_register("TfaudioSplice", splice_kernel_compute,
              LIST("waveform: float", "length: int64", "block_search: int64", "given: int64"),
              LIST("stretched: float", "pieces: int64"));
}
