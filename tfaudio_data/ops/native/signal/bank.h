/* The filter weights for one resampling ratio, laid out for resample.c. */
#pragma once
#include "resample.h"

enum { GROUP = 16, PAIRS = 3, MAX_MIRRORED_UP = 200, BLOCK = 64 };

/* Output j lies at input j * down / up, so the weights repeat after `period` outputs and `stride`
 * inputs. Group g of a period holds GROUP outputs and reads `taps` inputs from g * GROUP * down / up - reach
 * on, with weights [period / GROUP][taps][GROUP].
 *
 * Where that would be too large, `period` is 0 and the weights are [phases + 1][taps], to be interpolated.
 *
 * Short periods are mirrored instead, which nearly halves the work. A period has two centres of symmetry, at its
 * start and in its middle, and each has a cell of `pairs` outputs on either side. Two outputs that mirror each other
 * are E + O and E - O, where E weighs the sums of the inputs that mirror each other and O their differences. For each
 * cell and each PAIRS pairs, the weights are [depth][E, O][PAIRS]; `taps` is the greatest depth.
 *
 * The shortest periods go through an FFT, which takes a third of the work and gives the same sums. Each of the
 * `period` phases of the output is a sum of short filters on the `stride` phases of the input. Over a block of BLOCK
 * periods, that is a matrix for each frequency, and all but `margin` periods at either end come out right. The weights
 * are [BLOCK][stride][period][re, im - re, re + im], with the two octal digits of the frequency swapped. */
typedef struct Bank {
  Filter filter;
  int64_t up, down, reach, taps, period, stride, phases;
  int64_t pairs[2], depths[2][MAX_MIRRORED_UP / 4 / PAIRS + 3]; /* 0 unless mirrored */
  int64_t margin;                                               /* 0 unless in blocks */
  float cosines[BLOCK], sines[BLOCK];
  float *weights;
  int shared;
  struct Bank *next;
} Bank;

const Bank *bank_acquire(const Filter *filter, int64_t up, int64_t down); /* NULL if out of memory */
void bank_release(const Bank *bank);

/* resample_lanes.h: `in` begins with the first block's margin, and `spare` is aligned. */
void resample_16_blocks(const Bank *bank, const float *in, float *out, void *spare);
void resample_32_blocks(const Bank *bank, const float *in, float *out, void *spare);
