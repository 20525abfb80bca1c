#include "mix.h"

#include <math.h>

#include "convolve.h"

enum { RUN = 4096 }; /* values summed as floats before they go into a double */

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

INLINE void add_noise(float *restrict samples, int64_t count, const float *noise, int64_t size, int64_t phase, double decibels) {
  const int64_t head = least(size - phase, count), loops = (count - head) / size;
  double energy = total_body(noise + phase, head, 1) + total_body(noise, (count - head) % size, 1);
  if (loops) energy += loops * total_body(noise, size, 1);
  if (!energy) return;
  const float factor = sqrt(total_body(samples, count, 1) / (energy * pow(10, decibels / 10)));
  for (int64_t done = 0, run; done < count; done += run, phase = 0) {
    run = least(size - phase, count - done);
    for (int64_t i = 0; i < run; i++) samples[done + i] += factor * noise[phase + i];
  }
}

INLINE const char *reverberate(float *restrict samples, int64_t count, const float *response, int64_t taps, Buffer *scratch) {
  int64_t direct = 0;
  float peak = 0;
  for (int64_t i = 0; i < taps; i++)
    if (fabsf(response[i]) > peak) peak = fabsf(response[direct = i]);
  const float *wet = convolve(samples, count, response, taps, direct, scratch);
  if (!wet) return "the reverberation does not fit into memory";
  const double energy = total_body(wet, count, 1);
  if (!energy) return NULL;
  const float factor = sqrt(total_body(samples, count, 1) / energy);
  for (int64_t i = 0; i < count; i++) samples[i] = factor * wet[i];
  return NULL;
}

INLINE const char *mix_body(const Mix *mix, Sounds sounds, float *samples, int64_t count, Buffer *scratch) {
  static const char OUTSIDE[] = "an augmentation's settings are out of range";
  if (mix->kind == REPEAT) {
    if (!(mix->period >= 1 && mix->period <= count)) return OUTSIDE;
    for (int64_t done = mix->period; done < count; done *= 2) memcpy(samples + done, samples, least(done, count - done) * sizeof(float));
  } else if (mix->kind == GAIN) {
    const float factor = pow(10, mix->decibels / 20);
    for (int64_t i = 0; i < count; i++) samples[i] *= factor;
  } else if (!(mix->start >= 0 && mix->count >= 1 && mix->start + mix->count <= sounds.size)) {
    return OUTSIDE;
  } else if (mix->kind == NOISE) {
    if (!(mix->phase >= 0 && mix->phase < (int64_t)mix->count)) return OUTSIDE;
    add_noise(samples, count, sounds.data + (int64_t)mix->start, mix->count, mix->phase, mix->decibels);
  } else {
    return reverberate(samples, count, sounds.data + (int64_t)mix->start, mix->count, scratch);
  }
  return NULL;
}
WIDE static const char *mix_wide(const Mix *mix, Sounds sounds, float *samples, int64_t count, Buffer *scratch) {
  return mix_body(mix, sounds, samples, count, scratch);
}

const char *mix_apply(const Mix *mix, Sounds sounds, float *samples, int64_t count, Buffer *scratch) {
  if (mix->kind == NOTHING) return NULL;
  return simd_wide ? mix_wide(mix, sounds, samples, count, scratch) : mix_body(mix, sounds, samples, count, scratch);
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
