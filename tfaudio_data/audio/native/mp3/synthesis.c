/* A granule's spectrum to samples: alias reduction, the inverse MDCT, and the polyphase filter bank.
 *
 * The transforms are plain products with matrices. Those need no shuffling, keep the multipliers busy, and let the
 * empty subbands above an encoder's low-pass cost nothing. */
#include <math.h>

#include "layer3.h"

#define VECTOR(address) (*(f32x8 *)(address))
#define ALIGNED __attribute__((aligned(64)))
enum { GROUPS = SUBBANDS / 8, HALF = SLOTS / 2 };

static float alias_keep[8], alias_cross[8], windows[4][2 * SLOTS];
static float long_cosines[2][SLOTS][HALF]; /* for outputs 0 to 8 and 18 to 26, which the others mirror */
static float short_cosines[12][6];         /* with their window */
static float ALIGNED matrix[SUBBANDS][SUBBANDS], ALIGNED taps[HISTORY + 1][SUBBANDS];

void layer3_prepare_synthesis(const int32_t *prototype) {
  static const double ALIAS[8] = {-0.6, -0.535, -0.33, -0.185, -0.095, -0.041, -0.0142, -0.0037};
  for (int i = 0; i < 8; i++) alias_keep[i] = 1 / hypot(1, ALIAS[i]), alias_cross[i] = ALIAS[i] / hypot(1, ALIAS[i]);
  for (int i = 0; i < 36; i++) {
    windows[0][i] = sin(M_PI / 36 * (i + 0.5));
    windows[3][35 - i] = windows[1][i] = i < 18 ? windows[0][i] : i < 24 ? 1 : i < 30 ? sin(M_PI / 12 * (i - 17.5)) : 0;
    for (int k = 0; k < SLOTS && i % SLOTS < HALF; k++) long_cosines[i / SLOTS][k][i % SLOTS] = cos(M_PI / 72 * (2 * i + 19) * (2 * k + 1));
    for (int k = 0; k < 6 && i < 12; k++) short_cosines[i][k] = sin(M_PI / 12 * (i + 0.5)) * cos(M_PI / 24 * (2 * i + 7) * (2 * k + 1));
  }
  for (int i = 0; i < SUBBANDS * SUBBANDS; i++) matrix[i / 32][i % 32] = cos(M_PI / 64 * (i / 32 * 2 + 1) * (i % 32));
  for (int i = 0; i < 512; i++) {
    const int angle = (i + 16) % 128; /* where the cosine is the negative of the one in `past` */
    taps[i / 32][i % 32] = prototype[i <= 256 ? i : 512 - i] / (angle > 32 && angle < 96 ? -65536.0 : 65536.0);
  }
}

/* Over the first `count` borders between subbands. */
INLINE void reduce_aliases(Spectrum *spectrum, int count) {
  for (int first = 0; first < count; first += 8) {
    const i32x8 inside = (i32x8){0, 1, 2, 3, 4, 5, 6, 7} < count - first;
    UNROLL for (int i = 0; i < 8; i++) {
      f32x8 *below = (f32x8 *)&spectrum->rows[17 - i][first], *above = (f32x8 *)&spectrum->rows[i][first + 1];
      const f32x8 low = *below * alias_keep[i] - *above * alias_cross[i], high = *above * alias_keep[i] + *below * alias_cross[i];
      *below = (f32x8)(((i32x8)low & inside) | ((i32x8)*below & ~inside));
      *above = (f32x8)(((i32x8)high & inside) | ((i32x8)*above & ~inside));
    }
  }
}

/* Of eight subbands from `first` on. */
INLINE void inverse_mdct(const Spectrum *spectrum, int first, int block_type, f32x8 out[2 * SLOTS]) {
  if (block_type == SHORT_BLOCK) {
    memset(out, 0, 2 * SLOTS * sizeof *out);
    for (int window = 0; window < 3; window++)
      for (int i = 0; i < 12; i++)
        UNROLL for (int k = 0; k < 6; k++) out[6 + 6 * window + i] += VECTOR(&spectrum->rows[3 * k + window][first]) * short_cosines[i][k];
    return;
  }
  UNROLL for (int half = 0; half < 2; half++) {
    f32x8 sums[HALF] = {0};
    _Pragma("GCC unroll 1") for (int k = 0; k < SLOTS; k++)
      UNROLL for (int i = 0; i < HALF; i++) sums[i] += VECTOR(&spectrum->rows[k][first]) * long_cosines[half][k][i];
    const float *window = windows[block_type] + half * SLOTS;
    UNROLL for (int i = 0; i < HALF; i++) {
      out[half * SLOTS + i] = sums[i] * window[i];
      out[half * SLOTS + 17 - i] = sums[i] * (half ? window[17 - i] : -window[17 - i]);
    }
  }
}

/* Leaves the subbands' samples in the spectrum's rows. */
INLINE void to_subband_samples(Synthesis *synthesis, Spectrum *spectrum, int num_subbands) {
  const i32x8 odd_lanes = {0, INT32_MIN, 0, INT32_MIN, 0, INT32_MIN, 0, INT32_MIN}; /* change their sign in odd slots */
  for (int first = 0; first < num_subbands; first += 8) {
    f32x8 block[2 * SLOTS], plain[2 * SLOTS];
    inverse_mdct(spectrum, first, spectrum->block_type, block);
    if (first < spectrum->num_long) {
      inverse_mdct(spectrum, first, 0, plain);
      for (int i = 0; i < 2 * SLOTS; i++) memcpy(block + i, plain + i, spectrum->num_long * sizeof(float));
    }
    UNROLL for (int i = 0; i < SLOTS; i++) {
      const f32x8 sum = block[i] + VECTOR(&synthesis->overlap[i][first]);
      VECTOR(&spectrum->rows[i][first]) = (f32x8)((i32x8)sum ^ (odd_lanes & -(i % 2)));
      VECTOR(&synthesis->overlap[i][first]) = block[SLOTS + i];
    }
  }
}

/* a[0], then b[7] down to b[1]. */
#define MIRROR(a, b) SHUFFLE(a, b, 0, 15, 14, 13, 12, 11, 10, 9)

INLINE void modulate(Synthesis *synthesis, const Spectrum *spectrum, int num_subbands) {
  for (int slot = 0; slot < SLOTS; slot += 2) {
    f32x8 sums[2][GROUPS] = {0};
    for (int k = 0; k < num_subbands; k++)
      UNROLL for (int i = 0; i < 2 * GROUPS; i++) sums[i / GROUPS][i % GROUPS] += VECTOR(&matrix[k][i % GROUPS * 8]) * spectrum->rows[slot + i / GROUPS][k];
    UNROLL for (int i = 0; i < 2; i++) {
      f32x8 *to = (f32x8 *)synthesis->past[HISTORY + slot + i];
      const f32x8 *x = sums[i], zero = {0};
      to[0] = x[2], to[1] = x[3], to[2] = MIRROR(zero, x[3]), to[3] = MIRROR(x[3], x[2]);
      to[4] = MIRROR(x[2], x[1]), to[5] = MIRROR(x[1], x[0]), to[6] = x[0], to[7] = x[1];
    }
  }
}

INLINE void filter(Synthesis *synthesis, float *out) {
  for (int first = 0; first < SUBBANDS; first += 8)
    for (int slot = 0; slot < SLOTS; slot += HALF) {
      f32x8 sums[HALF] = {0};
      _Pragma("GCC unroll 1") for (int age = 0; age <= HISTORY; age++) {
        const float *from = &synthesis->past[HISTORY + slot - age][age % 2 * SUBBANDS + first];
        UNROLL for (int i = 0; i < HALF; i++) sums[i] += VECTOR(&taps[age][first]) * VECTOR(from + i * 2 * SUBBANDS);
      }
      UNROLL for (int i = 0; i < HALF; i++) VECTOR(out + (slot + i) * SUBBANDS + first) = sums[i];
    }
  memcpy(synthesis->past, synthesis->past + SLOTS, HISTORY * sizeof *synthesis->past);
}

INLINE void synthesize_body(Synthesis *synthesis, Spectrum *spectrum, float *out) {
  const int filled = spectrum->num_subbands < SUBBANDS ? spectrum->num_subbands + 1 : SUBBANDS;
  reduce_aliases(spectrum, (spectrum->block_type == SHORT_BLOCK ? spectrum->num_long : filled) - 1);
  const int reach = filled > spectrum->num_long ? filled : spectrum->num_long;
  const int num_subbands = reach > synthesis->num_subbands ? reach : synthesis->num_subbands;
  synthesis->num_subbands = reach;
  to_subband_samples(synthesis, spectrum, num_subbands);
  modulate(synthesis, spectrum, num_subbands);
  filter(synthesis, out);
}
WIDE static void synthesize_wide(Synthesis *synthesis, Spectrum *spectrum, float *out) { synthesize_body(synthesis, spectrum, out); }
static void synthesize_portable(Synthesis *synthesis, Spectrum *spectrum, float *out) { synthesize_body(synthesis, spectrum, out); }

void layer3_synthesize(Synthesis *synthesis, Spectrum *spectrum, float *out) {
  (simd_wide ? synthesize_wide : synthesize_portable)(synthesis, spectrum, out);
}
