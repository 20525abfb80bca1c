/* A whole front end: log-mels, and the steps around them that need all of an utterance. */
#pragma once
#include "logmel.h"

typedef enum { AS_IS, CENTRED, STANDARDIZED, BY_FRAME } Normalization;

/* `Recipe` in ops/recipe.py explains the settings. With all of them 0, the features are the log-mels. */
typedef struct {
  LogMel logmel;
  int num_bins, peak_normalization, limited, normalization;
  float lowest, log_range, min_deviation;
  const float *mixing;        /* NULL, or [logmel.num_bins][num_bins rounded up to a multiple of 8] */
  const float *shift, *scale; /* NULL, or [num_bins] */
} FrontEnd;

/* Writes [logmel_frames(size)][num_bins]. Returns 0 if `scratch` cannot grow. */
int front_end_compute(const FrontEnd *front_end, const float *waveform, int64_t size, float *out, Buffer *scratch);
