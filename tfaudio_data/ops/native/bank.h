/* The filter weights for one resampling ratio, laid out for resample.c. */
#pragma once
#include "resample.h"

enum { GROUP = 16 };

/* Output j lies at input j * down / up, so the weights repeat after `period` outputs and `stride`
 * inputs. Group g of a period holds GROUP outputs and reads `taps` inputs from g * GROUP * down / up - reach
 * on, with weights [period / GROUP][taps][GROUP].
 *
 * Where that would be too large, `period` is 0 and the weights are [phases + 1][taps], to be interpolated. */
typedef struct Bank {
  Filter filter;
  int64_t up, down, reach, taps, period, stride, phases;
  float *weights;
  int shared;
  struct Bank *next;
} Bank;

const Bank *bank_acquire(const Filter *filter, int64_t up, int64_t down); /* NULL if out of memory */
void bank_release(const Bank *bank);
