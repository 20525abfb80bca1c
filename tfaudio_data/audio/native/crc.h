/* The checksums of FLAC and Ogg: most significant bit first, starting from 0, not inverted. */
#pragma once
#include "audio.h"

/* Narrower polynomials are aligned to the top of 32 bits, and so are their checksums. */
typedef struct {
  uint32_t polynomial, table[256];
  uint64_t fold_16[2], fold_64[2];
} Crc;

extern Crc CRC_FLAC_HEADER, CRC_FLAC_FRAME, CRC_OGG;

uint32_t crc_update(const Crc *crc, uint32_t value, const uint8_t *data, size_t size);

#ifdef FUZZING /* Hardly any mutated input would get past a checksum. */
extern int fuzz_checks_sums;
#define crc_differs(sum, expected) ((sum) != (expected) && fuzz_checks_sums)
#else
#define crc_differs(sum, expected) ((sum) != (expected))
#endif
