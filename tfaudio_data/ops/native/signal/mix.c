#include "mix.h"

#include <math.h>

#include "convolve.h"

enum { RUN = 4096 }; /* values summed as floats before they go into a double */
enum { FETCHED = 512 };

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

/* The sum of the values, or of their squares. */
INLINE double total_body(const float *values, int64_t count, const int squares) {
  double total = 0;
  int64_t at = 0;
  while (at + 32 <= count) {
    f32x8 sums[4] = {0};
    for (int64_t end = least(at + RUN, count); at + 32 <= end; at += 32)
      UNROLL for (int i = 0; i < 4; i++) {
        f32x8 some = *(const f32x8 *)(values + at + 8 * i);
        if (squares) sums[i] += some * some;
        else sums[i] += some;
      }
    f32x8 sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    UNROLL for (int lane = 0; lane < 8; lane++) total += sum[lane];
  }
  for (; at < count; at++) total += squares ? (double)values[at] * values[at] : values[at];
  return total;
}

INLINE void scale(float *out, const float *in, int64_t count, float factor) {
  for (int64_t i = 0; i < count; i++) out[i] = factor * in[i];
}

INLINE void add_noise(float *restrict samples, int64_t count, float gain, const float *noise, int64_t size, int64_t phase,
                      double decibels) {
  /* Noise comes from main memory, so a stretch of the speech is summed while the next one of it arrives. */
  double speech = 0, energy = 0;
  for (int64_t done = 0, at = phase, run; done < count; done += run, at = at + run < size ? at + run : 0) {
    run = least(least(size - at, count - done), FETCHED);
    for (int i = 0; i < FETCHED; i += 16) __builtin_prefetch((void *)((uintptr_t)noise + 4 * (at + 2 * FETCHED + i)), 0, 2);
    speech += total_body(samples + done, run, 1), energy += total_body(noise + at, run, 1);
  }
  const float factor = energy ? gain * sqrt(speech / (energy * pow(10, decibels / 10))) : 0;
  for (int64_t done = 0, run; done < count; done += run, phase = 0) {
    run = least(size - phase, count - done);
    for (int64_t i = 0; i < run; i++) samples[done + i] = gain * samples[done + i] + factor * noise[phase + i];
  }
}

INLINE const char *reverberate(float *samples, int64_t count, const float *response, int64_t taps, Buffer *scratch) {
  int64_t direct = 0;
  float peak = 0;
  for (int64_t i = 0; i < taps; i++)
    if (fabsf(response[i]) > peak) peak = fabsf(response[direct = i]);
  const float *wet = convolve(samples, count, response, taps, direct, scratch);
  if (!wet) return "the reverberation does not fit into memory";
  const double energy = total_body(wet, count, 1);
  if (energy) scale(samples, wet, count, sqrt(total_body(samples, count, 1) / energy));
  return NULL;
}

INLINE void shift(float *samples, int64_t count, int64_t kept, int64_t delay) {
  const int64_t from = delay < 0 ? least(-delay, kept) : 0, to = delay > 0 ? least(delay, count) : 0;
  const int64_t moved = least(kept - from, count - to);
  memmove(samples + to, samples + from, moved * sizeof(float));
  memset(samples, 0, to * sizeof(float));
  memset(samples + to + moved, 0, (count - to - moved) * sizeof(float));
}

INLINE const char *mix_body(const Mix *mixes, const Sounds *sounds, int steps, float *samples, int64_t count, Buffer *scratch) {
  static const char OUTSIDE[] = "an augmentation's settings are out of range";
  const char *error = NULL;
  float gain = 1; /* still due. Noise takes it along in its own pass, and the others commute with it */
  for (const Mix *mix = mixes; mix < mixes + steps && !error; mix++, sounds++) {
    if (mix->kind == NOTHING) continue;
    if (mix->kind == GAIN) {
      gain *= pow(10, mix->decibels / 20);
    } else if (mix->kind == REPEAT) {
      if (!(mix->period >= 1 && mix->period <= count)) return OUTSIDE;
      for (int64_t done = mix->period; done < count; done *= 2)
        memcpy(samples + done, samples, least(done, count - done) * sizeof(float));
    } else if (mix->kind == SHIFT) {
      if (!(mix->count >= 0 && mix->count <= count && fabs(mix->delay) < 0x1p53)) return OUTSIDE;
      shift(samples, count, mix->count, mix->delay);
    } else if (!(mix->start >= 0 && mix->count >= 1 && mix->start + mix->count <= sounds->size)) {
      return OUTSIDE;
    } else if (mix->kind == NOISE) {
      if (!(mix->phase >= 0 && mix->phase < (int64_t)mix->count)) return OUTSIDE;
      add_noise(samples, count, gain, sounds->data + (int64_t)mix->start, mix->count, mix->phase, mix->decibels);
      gain = 1;
    } else {
      error = reverberate(samples, count, sounds->data + (int64_t)mix->start, mix->count, scratch);
    }
  }
  if (gain != 1) scale(samples, samples, count, gain);
  return error;
}
WIDE static const char *mix_wide(const Mix *mixes, const Sounds *sounds, int steps, float *samples, int64_t count, Buffer *scratch) {
  return mix_body(mixes, sounds, steps, samples, count, scratch);
}

const char *mixes_apply(const Mix *mixes, const Sounds *sounds, int steps, float *samples, int64_t count, Buffer *scratch) {
  if (simd_wide) return mix_wide(mixes, sounds, steps, samples, count, scratch);
  return mix_body(mixes, sounds, steps, samples, count, scratch);
}

INLINE void masks_body(const Mask *masks, int64_t num_masks, float fill, float *features, int64_t frames, int64_t bins) {
  int filled = !isnan(fill);
  for (const Mask *mask = masks; mask < masks + num_masks; mask++) {
    const int64_t last_frame = least(mask->frames[1], frames), first = mask->bins[0], last = least(mask->bins[1], bins);
    if (mask->frames[0] < 0 || mask->frames[0] >= last_frame || first < 0 || first >= last) continue;
    if (!filled++) fill = total_body(features, frames * bins, 0) / (frames * bins);
    for (int64_t frame = mask->frames[0]; frame < last_frame; frame++)
      for (int64_t bin = first; bin < last; bin++) features[frame * bins + bin] = fill;
  }
}
WIDE static void masks_wide(const Mask *masks, int64_t num_masks, float fill, float *features, int64_t frames, int64_t bins) {
  masks_body(masks, num_masks, fill, features, frames, bins);
}

void masks_apply(const Mask *masks, int64_t num_masks, float fill, float *features, int64_t frames, int64_t bins) {
  if (simd_wide) masks_wide(masks, num_masks, fill, features, frames, bins);
  else masks_body(masks, num_masks, fill, features, frames, bins);
}
