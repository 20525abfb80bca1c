/* The run-time choice between the AVX2 and the portable kernels. */
#include "simd.h"

int simd_wide;

/* Returns whether the wide kernels are now in use. The tests turn them off to run the portable ones. */
EXPORT int tfaudio_use_simd(int wanted) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  /* Every CPU with these also has BMI1 and LZCNT. */
  simd_wide = wanted && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
              __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
#endif
  return simd_wide;
}

__attribute__((constructor)) static void choose(void) { tfaudio_use_simd(1); }
