/* Windowed-sinc resampling by the ratio up / down, without delay. */
#pragma once
#include "audio.h"

typedef struct {
  double zero_crossings, cutoff, beta;
} Filter;

enum { MAX_RATIO = 256 };

/* Writes `count` samples; the input is silent outside [0, size). Returns NULL, or what is wrong. */
const char *resample(const Filter *filter, int64_t up, int64_t down, const float *in, int64_t size, float *out,
                     int64_t count, Buffer *scratch);
