/* Eight-lane vectors in the compiler's own notation.
 *
 * A hot function is written once as an INLINE body and compiled twice: in a WIDE wrapper (AVX2), and
 * in a plain one that runs anywhere. `simd_wide` chooses between them at run time. Where sixteen lanes pay,
 * there is a WIDEST wrapper (AVX-512) too, for when `simd_widest` is set. */
#pragma once
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define EXPORT __attribute__((visibility("default")))
#ifdef FUZZING /* With the sanitizers, unrolled code takes minutes to compile. */
#define UNROLL
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif
#if defined(__x86_64__)
#define WIDE __attribute__((target("avx2,fma,bmi,bmi2,lzcnt,pclmul")))
#define WIDEST __attribute__((target("avx2,fma,bmi,bmi2,lzcnt,pclmul,avx512f,avx512dq,avx512bw,avx512vl")))
#else
#define WIDE
#define WIDEST
#endif

extern int simd_wide, simd_widest; /* the second implies the first */

/* Aligned as their elements are, so they can be loaded from any place in an array. */
typedef float f32x8 __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t i32x8 __attribute__((vector_size(32), aligned(4), may_alias));
typedef uint32_t u32x8 __attribute__((vector_size(32), aligned(4), may_alias));
typedef float f32x16 __attribute__((vector_size(64), aligned(4), may_alias));
typedef int32_t i32x16 __attribute__((vector_size(64), aligned(4), may_alias));

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#define SHUFFLE16 SHUFFLE
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (i32x8){__VA_ARGS__})
#define SHUFFLE16(a, b, ...) __builtin_shuffle(a, b, (i32x16){__VA_ARGS__})
#endif

/* Only moves bits, so it serves integers as well. */
INLINE void transpose8(f32x8 v[8]) {
  f32x8 t[8], u[8];
  UNROLL for (int i = 0; i < 8; i += 2) {
    t[i] = SHUFFLE(v[i], v[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    t[i + 1] = SHUFFLE(v[i], v[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  UNROLL for (int i = 0; i < 4; i++) {
    int from = (i & 1) + (i & 2) * 2;
    u[2 * i] = SHUFFLE(t[from], t[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    u[2 * i + 1] = SHUFFLE(t[from], t[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  UNROLL for (int i = 0; i < 4; i++) {
    v[i] = SHUFFLE(u[i], u[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    v[i + 4] = SHUFFLE(u[i], u[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}
