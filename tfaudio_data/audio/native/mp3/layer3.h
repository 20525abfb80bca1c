/* The parts of the MPEG layer III decoder. A granule is 576 samples of one channel: 18 lines in each of 32 subbands. */
#pragma once
#include "audio.h"

enum { LINES = 576, SUBBANDS = 32, SLOTS = 18, HISTORY = 15, RESERVOIR = 511, MAX_FRAME = 1441, SHORT_BLOCK = 2 };

/* Subbands lie side by side, so that vectors run across them. The margins take a shift by one subband. */
typedef struct {
  float rows[SLOTS][SUBBANDS + 8];
  int num_subbands; /* those above are zero */
  int block_type, num_long; /* the first `num_long` subbands are of type 0 whatever the others are */
} Spectrum;

typedef struct {
  float overlap[SLOTS][SUBBANDS];
  float past[HISTORY + SLOTS][2 * SUBBANDS]; /* the standard's vectors V, without their signs */
  int num_subbands;                          /* in `overlap` */
} Synthesis;

/* Zero it before the first frame. */
typedef struct {
  Synthesis synthesis[2];
  size_t held;
  uint8_t data[RESERVOIR + MAX_FRAME + 128];
} Layer3;

/* Writes the frame's interleaved samples. With NULL for `out`, only keeps what later frames need of its bytes. */
void layer3_decode(Layer3 *decoder, uint32_t header, Bytes frame, float *out);
/* Writes LINES samples, and uses up the spectrum. */
void layer3_synthesize(Synthesis *synthesis, Spectrum *spectrum, float *out);
void layer3_prepare_synthesis(const int32_t *prototype);
