/* The parts of the Vorbis decoder. Section numbers are those of the Vorbis I specification. Floors of type 0, blocks
 * under 256 samples and more than eight channels are left to libsndfile. */
#pragma once
#include "codec.h"

enum { VORBIS_CHANNELS = 8, MIN_BLOCK = 256, MAX_BLOCK = 8192, QUICK_BITS = 11, MAX_POINTS = 65, MAX_PARTS = 64 };

/* Least significant bit first. At least BITS_PADDING zeros follow the data. */
enum { BITS_PADDING = 32 };
typedef struct {
  const uint8_t *data;
  size_t at, end;
} Bits;

INLINE uint64_t peek(const uint8_t *data, size_t at) { return read_le(data + at / 8, 8) >> at % 8; }
/* Past the end it gives zeros, and leaves `at` past `end`. */
INLINE uint32_t take(Bits *bits, int count) {
  if (bits->at > bits->end) return 0;
  const uint32_t value = peek(bits->data, bits->at) & ((1ULL << count) - 1);
  bits->at += count;
  return value;
}
INLINE int bit_length(uint32_t value) { return value ? 32 - __builtin_clz(value) : 0; }
INLINE uint32_t reverse_bits(uint32_t x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555), x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return __builtin_bswap32((x & 0x0F0F0F0F) << 4 | (x >> 4 & 0x0F0F0F0F));
}

/* A word is 256 * entry + length. */
typedef struct {
  int dimensions, num_entries, num_long;
  uint32_t quick_mask, *quick; /* the word by the next bits; 0 if it is longer */
  uint64_t *long_words;        /* under their codes, in order */
  float *values;               /* [entries, dimensions], or NULL */
} Codebook;

typedef struct {
  int num_partitions, num_points, multiplier;
  uint8_t class_of[32];
  struct {
    int dimensions, bits;
    const Codebook *master, *books[8];
  } classes[16];
  int x[MAX_POINTS];
  uint8_t low[MAX_POINTS], high[MAX_POINTS], order[MAX_POINTS];
} Floor;

typedef struct {
  int type, begin, end, partition_size, num_classes, num_passes;
  const Codebook *class_book, *books[64][8];
  uint8_t *classes; /* [entries, dimensions] of the class book */
} Residue;

typedef struct {
  int num_submaps, num_couplings;
  uint8_t magnitude[256], angle[256], submap_of[VORBIS_CHANNELS];
  const Floor *floors[16];
  const Residue *residues[16];
} Mapping;

/* Of a block size: `size` lines give twice as many samples. */
typedef struct {
  int size;
  float *window, *before[2], *between[2], *after[2], *roots[2]; /* pairs are cosines and sines */
} Transform;

/* What the headers say. */
typedef struct {
  int channels, num_books, num_floors, num_residues, num_mappings, num_modes;
  Codebook *books;
  Floor *floors;
  Residue *residues;
  Mapping *mappings;
  struct {
    int is_long;
    const Mapping *mapping;
  } modes[MAX_PARTS];
  Transform transforms[2];
  void *allocations; /* a chain */
  size_t allocated;
} Setup;

/* Zeroed memory that lasts as long as the setup. NULL past a limit, which no real stream comes near. */
void *setup_allocate(Setup *setup, size_t count, size_t size);
/* Returns whether it could. Free the setup in any case. */
int setup_read(Setup *setup, Bits *bits, int channels, int short_block, int long_block);
void setup_free(Setup *setup);

int transform_prepare(Setup *setup, Transform *transform, int block);
/* Takes a block's lines, and writes the samples from the middle of the block before to its own middle. `tail` is
 * what that block of `previous` lines left, and becomes what this one leaves. Uses up `lines`. */
void transform_block(const Setup *setup, int is_long, int previous, float *lines, float *tail, float *out);
