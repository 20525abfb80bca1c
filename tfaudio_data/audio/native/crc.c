#include "crc.h"

Crc CRC_FLAC_HEADER = {.polynomial = 0x07000000}, CRC_FLAC_FRAME = {.polynomial = 0x80050000},
    CRC_OGG = {.polynomial = 0x04C11DB7};

/* value * x^power, modulo the polynomial. */
static uint32_t shifted(const Crc *crc, uint32_t value, int power) {
  while (power--) value = value << 1 ^ (value >> 31 ? crc->polynomial : 0);
  return value;
}

__attribute__((constructor)) static void fill_tables(void) {
  Crc *all[] = {&CRC_FLAC_HEADER, &CRC_FLAC_FRAME, &CRC_OGG};
  for (int i = 0; i < 3; i++) {
    for (uint32_t byte = 0; byte < 256; byte++) all[i]->table[byte] = shifted(all[i], byte << 24, 8);
    for (int half = 0; half < 2; half++) {
      all[i]->fold_16[half] = shifted(all[i], 1, 128 + 64 * half);
      all[i]->fold_64[half] = shifted(all[i], 1, 512 + 64 * half);
    }
  }
}

static uint32_t by_table(const Crc *crc, uint32_t value, const uint8_t *data, size_t size) {
  for (size_t i = 0; i < size; i++) value = value << 8 ^ crc->table[value >> 24 ^ data[i]];
  return value;
}

#if defined(__x86_64__)
#include <immintrin.h>

WIDE INLINE __m128i reversed(__m128i bytes) {
  return _mm_shuffle_epi8(bytes, _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}
WIDE INLINE __m128i block_at(const uint8_t *data) { return reversed(_mm_loadu_si128((const __m128i *)data)); }

/* Moves `sum` ahead by the distance that `powers` stand for, and adds the block that lies there. */
WIDE INLINE __m128i folded(__m128i sum, const uint64_t *powers, __m128i block) {
  __m128i factors = _mm_loadu_si128((const __m128i *)powers);
  return _mm_clmulepi64_si128(sum, factors, 0x00) ^ _mm_clmulepi64_si128(sum, factors, 0x11) ^ block;
}

/* Carry-less multiplication shrinks the data to 16 bytes with the same remainder. */
WIDE static uint32_t by_folding(const Crc *crc, uint32_t value, const uint8_t *data, size_t size) {
  __m128i sums[4];
  UNROLL for (int i = 0; i < 4; i++) sums[i] = block_at(data + 16 * i);
  sums[0] ^= _mm_set_epi32(value, 0, 0, 0);
  size_t at = 64;
  for (; at + 64 <= size; at += 64)
    UNROLL for (int i = 0; i < 4; i++) sums[i] = folded(sums[i], crc->fold_64, block_at(data + at + 16 * i));
  UNROLL for (int i = 1; i < 4; i++) sums[0] = folded(sums[0], crc->fold_16, sums[i]);
  for (; at + 16 <= size; at += 16) sums[0] = folded(sums[0], crc->fold_16, block_at(data + at));
  uint8_t rest[16];
  _mm_storeu_si128((__m128i *)rest, reversed(sums[0]));
  return by_table(crc, by_table(crc, 0, rest, 16), data + at, size - at);
}
#endif

uint32_t crc_update(const Crc *crc, uint32_t value, const uint8_t *data, size_t size) {
#if defined(__x86_64__)
  if (simd_wide && size >= 64) return by_folding(crc, value, data, size);
#endif
  return by_table(crc, value, data, size);
}
