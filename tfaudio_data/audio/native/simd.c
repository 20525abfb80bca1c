/* The run-time choice between the AVX-512, the AVX2 and the portable kernels. */
#include "simd.h"

int simd_wide, simd_widest;
static int wants_avx512 = -1;

/* Returns whether the wide kernels are now in use. The tests turn them off to run the portable ones. */
EXPORT int tfaudio_use_simd(int wanted) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  /* Every CPU with these also has BMI1 and LZCNT. */
  simd_wide = wanted && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
              __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
  /* AVX-512 pays on AMD's processors. On Intel's Ice Lake it makes an epoch take a fifth longer. */
  const int pays = wants_avx512 < 0 ? __builtin_cpu_is("amd") : wants_avx512;
  simd_widest = simd_wide && pays && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#endif
  return simd_wide;
}

/* The same for AVX-512 alone. -1 leaves it to the kind of processor. */
EXPORT int tfaudio_use_avx512(int wanted) {
  wants_avx512 = wanted;
  tfaudio_use_simd(simd_wide);
  return simd_widest;
}

__attribute__((constructor)) static void choose(void) { tfaudio_use_simd(1); }
