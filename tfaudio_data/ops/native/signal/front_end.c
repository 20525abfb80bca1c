/* Each step is one pass over an utterance's features, which are still in the CPU's cache. */
#include "front_end.h"

#include <math.h>

static const float MIN_PEAK = 1e-30f, MIN_FRAME_DEVIATION = 1e-10f; /* as in ops/recipe.py */

INLINE f32x8 larger(f32x8 a, f32x8 b) {
  const i32x8 first = a > b;
  return (f32x8)(((i32x8)a & first) | ((i32x8)b & ~first));
}

/* The largest of `start` and the values, or their magnitudes. */
INLINE float largest(const float *values, int64_t count, float start, const int magnitudes) {
  f32x8 most[4];
  UNROLL for (int i = 0; i < 4; i++) most[i] = (f32x8){0} + start;
  int64_t at = 0;
  for (; at + 32 <= count; at += 32) UNROLL for (int i = 0; i < 4; i++) {
    const f32x8 value = *(const f32x8 *)(values + at + 8 * i);
    most[i] = larger(magnitudes ? (f32x8)((i32x8)value & INT32_MAX) : value, most[i]);
  }
  for (; at < count; at++) start = fmaxf(start, magnitudes ? fabsf(values[at]) : values[at]);
  for (int i = 0; i < 32; i++) start = fmaxf(start, most[i / 8][i % 8]);
  return start;
}

INLINE void limit(const FrontEnd *f, float *values, int64_t count) {
  float lowest = f->lowest;
  if (isfinite(f->log_range)) lowest = fmaxf(lowest, largest(values, count, lowest, 0) - f->log_range);
  for (int64_t i = 0; i < count; i++) values[i] = values[i] < lowest ? lowest : values[i]; /* NaN stays NaN */
}

/* Eight frames at a time, so that no sum waits for the one before. `in` has room for that. */
INLINE void mix(const FrontEnd *f, const float *in, int64_t frames, float *out) {
  const int num_filters = f->logmel.num_bins, num_bins = f->num_bins, stride = (num_bins + 7) & ~7;
  for (int64_t frame = 0; frame < frames; frame += 8, in += 8 * num_filters)
    for (int at = 0; at < num_bins; at += 8) {
      f32x8 sums[8] = {{0}}, rows[8];
      for (int k = 0; k < num_filters; k++) {
        const f32x8 weights = *(const f32x8 *)(f->mixing + (size_t)k * stride + at);
        UNROLL for (int i = 0; i < 8; i++) sums[i] += weights * in[i * num_filters + k];
      }
      UNROLL for (int i = 0; i < 8; i++) rows[i] = sums[i];
      for (int i = 0; i < 8 && frame + i < frames; i++)
        memcpy(out + (frame + i) * num_bins + at, &rows[i], (num_bins - at < 8 ? num_bins - at : 8) * sizeof(float));
    }
}

INLINE void rescale(float *restrict values, int64_t frames, int num_bins, const float *shift, const float *scale) {
  for (int64_t frame = 0; frame < frames; frame++, values += num_bins)
    for (int bin = 0; bin < num_bins; bin++) values[bin] = (values[bin] - shift[bin]) * scale[bin];
}

/* The sums are of distances to the first frame, so a constant bin has a variance of exactly 0. */
INLINE void normalize(const FrontEnd *f, float *values, int64_t frames, double *restrict sums) {
  const int num_bins = f->num_bins;
  double *squares = sums + num_bins;
  float *means = (float *)(squares + num_bins), *scales = means + num_bins;
  memset(sums, 0, 2 * num_bins * sizeof(double));
  for (const float *row = values; row < values + frames * num_bins; row += num_bins)
    for (int bin = 0; bin < num_bins; bin++) {
      const double distance = row[bin] - values[bin];
      sums[bin] += distance, squares[bin] += distance * distance;
    }
  for (int bin = 0; bin < num_bins; bin++) {
    const double mean = sums[bin] / frames, deviation = sqrt(fmax(squares[bin] / frames - mean * mean, 0));
    means[bin] = values[bin] + mean;
    scales[bin] = f->normalization == STANDARDIZED ? 1 / fmax(deviation, f->min_deviation) : 1;
  }
  rescale(values, frames, num_bins, means, scales);
}

/* The sum of the values' distances from `centre`, or of their squares. */
INLINE float distances(const float *values, int count, float centre, const int squared) {
  f32x8 sums[2] = {{0}};
  float sum = 0;
  int at = 0;
  for (; at + 16 <= count; at += 16) UNROLL for (int i = 0; i < 2; i++) {
    const f32x8 distance = *(const f32x8 *)(values + at + 8 * i) - centre;
    if (squared) sums[i] += distance * distance;
    else sums[i] += distance;
  }
  for (; at < count; at++) sum += squared ? (values[at] - centre) * (values[at] - centre) : values[at] - centre;
  sums[0] += sums[1];
  sums[0] += SHUFFLE(sums[0], sums[0], 4, 5, 6, 7, 0, 1, 2, 3);
  return sum + (sums[0][0] + sums[0][1] + (sums[0][2] + sums[0][3]));
}

/* Each step for several frames, so that none waits for the division before it. */
INLINE void normalize_frames(float *values, int64_t frames, int num_bins) {
  for (; frames > 0; frames -= 8) {
    const int count = frames < 8 ? frames : 8;
    float means[8], scales[8];
    for (int i = 0; i < count; i++)
      means[i] = values[i * num_bins] + distances(values + i * num_bins, num_bins, values[i * num_bins], 0) / num_bins;
    for (int i = 0; i < count; i++) {
      const float deviation = sqrtf(distances(values + i * num_bins, num_bins, means[i], 1) / num_bins);
      scales[i] = 1 / (deviation > MIN_FRAME_DEVIATION ? deviation : MIN_FRAME_DEVIATION);
    }
    for (int i = 0; i < count; i++, values += num_bins)
      for (int bin = 0; bin < num_bins; bin++) values[bin] = (values[bin] - means[i]) * scales[i];
  }
}

INLINE int compute_body(const FrontEnd *f, const float *waveform, int64_t size, float *out, Buffer *scratch) {
  const LogMel *m = &f->logmel;
  const int64_t frames = logmel_frames(m, size), count = frames * m->num_bins;
  float *logs = f->mixing ? buffer_reserve(scratch, (count + 7 * m->num_bins) * sizeof(float)) : out;
  if (!logs) return 0;
  if (f->peak_normalization) logmel_set_gain(m, 1 / largest(waveform, size, MIN_PEAK, 1));
  logmel_compute(m, waveform, size, logs, frames);
  if (f->limited) limit(f, logs, count);
  if (f->mixing) memset(logs + count, 0, 7 * m->num_bins * sizeof(float)), mix(f, logs, frames, out);
  if (f->shift) rescale(out, frames, f->num_bins, f->shift, f->scale);
  if (f->normalization == BY_FRAME) normalize_frames(out, frames, f->num_bins);
  if (f->normalization == AS_IS || f->normalization == BY_FRAME) return 1;
  double *sums = buffer_reserve(scratch, 3 * f->num_bins * sizeof(double));
  if (sums) normalize(f, out, frames, sums);
  return sums != NULL;
}
WIDE static int compute_wide(const FrontEnd *f, const float *waveform, int64_t size, float *out, Buffer *scratch) {
  return compute_body(f, waveform, size, out, scratch);
}

int front_end_compute(const FrontEnd *f, const float *waveform, int64_t size, float *out, Buffer *scratch) {
  return simd_wide ? compute_wide(f, waveform, size, out, scratch) : compute_body(f, waveform, size, out, scratch);
}
