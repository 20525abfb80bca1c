/* The ops that mix and mask. augment/effects.py and augment/spec_augment.py wrap them. */
#include "load.h"
#include "signal/mix.h"
#include "record.h"

enum { MAX_SOURCES = 4, MAX_STEPS = 32 };
enum { MIX_SIZE = sizeof(Mix) / sizeof(double), MASK_SIZE = sizeof(Mask) / sizeof(int64_t) };
/* The load op's further inputs: [rows][steps] of Mix, for each step which sounds it uses, and [rows][any] of Mask. */
enum { MIXES = NUM_LOAD_INPUTS, SOURCES, SOUNDS, MASKS = SOUNDS + MAX_SOURCES, FILL };

static void mix_row(const Call *call, int64_t row, float *samples, int64_t count) {
  const int steps = SIZE(SOURCES);
  Sounds sounds[MAX_STEPS];
  for (int step = 0; step < steps; step++) {
    const int input = SOUNDS + INPUT(uint32_t, SOURCES)[step] % MAX_SOURCES;
    sounds[step] = (Sounds){INPUT(float, input), SIZE(input)};
  }
  const char *error = steps ? mixes_apply(INPUT(Mix, MIXES) + row * steps, sounds, steps, samples, count, &call->workspace->spare) : NULL;
  if (error) tf.TF_SetStatus(call->status, TF_INVALID_ARGUMENT, error);
}

static void mask_row(const Call *call, int64_t row, float *features, int64_t frames, int64_t bins) {
  const int64_t count = SIZE(MASKS) / MASK_SIZE / SIZE(0);
  masks_apply(INPUT(Mask, MASKS) + row * count, count, *INPUT(float, FILL), features, frames, bins);
}

static const char *load_augmented_kernel(Call *call) {
  if (SIZE(SOURCES) > MAX_STEPS || SIZE(MIXES) != SIZE(0) * SIZE(SOURCES) * MIX_SIZE || SIZE(FILL) != 1) return BAD_SHAPES;
  return load_batch(call, (LoadHooks){mix_row, SIZE(MASKS) ? mask_row : NULL});
}

static float *copy_of_first(Call *call, int rank, const int64_t *shape) {
  stage_start();
  float *out = tf_batch_output(call, 0, rank, shape);
  return out && SIZE(0) ? memcpy(out, INPUT(float, 0), SIZE(0) * sizeof(float)) : out;
}

static const char *mix_kernel(Call *call) {
  if (SIZE(1) != MIX_SIZE) return BAD_SHAPES;
  float *out = copy_of_first(call, 1, &SIZE(0));
  if (!out) return NO_MEMORY;
  const char *error = mixes_apply(INPUT(Mix, 1), &(Sounds){INPUT(float, 2), SIZE(2)}, 1, out, SIZE(0), &call->workspace->spare);
  stage_end(AUGMENTING);
  return error;
}

static const char *mask_kernel(Call *call) {
  const int64_t *shape = INPUT(int64_t, 1), *frames = INPUT(int64_t, 2);
  if (SIZE(1) != 3 || SIZE(2) != shape[0] || (double)shape[0] * shape[1] * shape[2] != SIZE(0) || SIZE(4) != 1) return BAD_SHAPES;
  float *out = copy_of_first(call, 3, shape);
  if (!out) return NO_MEMORY;
  for (int64_t row = 0; row < shape[0]; row++) {
    const int64_t count = SIZE(3) / MASK_SIZE / shape[0];
    if (frames[row] > shape[1]) return BAD_SHAPES;
    masks_apply(INPUT(Mask, 3) + row * count, count, *INPUT(float, 4), out + row * shape[1] * shape[2], frames[row], shape[2]);
  }
  stage_end(AUGMENTING);
  return NULL;
}

COMPUTE(load_augmented_kernel)
COMPUTE(mix_kernel)
COMPUTE(mask_kernel)

/* Saved graphs hold these names and signatures: add ops, but do not change them. */
__attribute__((constructor)) static void register_augmenting_ops(void) {
  if (!tf_resolve()) return;
  tf_register("TfaudioLoadAugmented", load_augmented_kernel_compute,
              LIST(LOAD_INPUTS, "mixes: double", "sources: int32", "sounds_a: float", "sounds_b: float", "sounds_c: float",
                   "sounds_d: float", "masks: int64", "fill: float"),
              LIST(LOAD_OUTPUTS));
  tf_register("TfaudioMix", mix_kernel_compute, LIST("waveform: float", "mix: double", "sounds: float"), LIST("mixed: float"));
  tf_register("TfaudioMask", mask_kernel_compute,
              LIST("features: float", "shape: int64", "frames: int64", "masks: int64", "fill: float"), LIST("masked: float"));
}
