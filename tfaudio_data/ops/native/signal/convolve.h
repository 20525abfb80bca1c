/* Convolution with a long filter. */
#pragma once
#include "audio.h"

/* Gives `count` samples of the full convolution, from `delay` on, which is below `taps`. They lie in `scratch`.
 * NULL if out of memory. */
const float *convolve(const float *samples, int64_t count, const float *filter, int64_t taps, int64_t delay, Buffer *scratch);
