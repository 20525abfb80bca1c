/* Changes of a waveform in place, and masks over features. The modules of augment/ have their twins. */
#pragma once
#include "audio.h"

enum { NOTHING, REPEAT, GAIN, NOISE, REVERB, SHIFT };

/* All doubles, so that instructions are one tensor. */
typedef struct {
  double kind;
  union {
    double period;   /* REPEAT: the first so many samples fill the rest */
    double delay;    /* SHIFT: of the first `count` samples, with silence around them */
    double decibels; /* GAIN; NOISE: the signal-to-noise ratio */
  };
  double start, count; /* NOISE and REVERB: the part of `sounds` to use */
  double phase;        /* NOISE: where in that part its loop begins */
} Mix;

typedef struct {
  const float *data;
  int64_t size;
} Sounds;

/* Each step has its mix and its sounds. Returns NULL, or what is wrong. */
const char *mixes_apply(const Mix *mixes, const Sounds *sounds, int steps, float *samples, int64_t count, Buffer *scratch);

/* Frames and bins from the first of each pair to before the second. */
typedef struct {
  int64_t frames[2], bins[2];
} Mask;

/* A `fill` of NaN stands for the mean. What lies outside the features is ignored. */
void masks_apply(const Mask *masks, int64_t num_masks, float fill, float *features, int64_t frames, int64_t bins);
