#include "front_end_inputs.h"

#include <math.h>

#include "record.h"

/* The inputs `numbers`, which a shift and a scale for each bin may follow, and `sizes`. */
typedef struct {
  float floor, preemphasis, lowest, log_range, min_deviation, shift[];
} Numbers;
typedef struct {
  int32_t hop, fft_size, num_bins, min_samples, before, after, edges, remove_offset, peak_normalization, normalization;
} Sizes;
/* May follow the sizes. Without it, the features are logarithms of the power. */
typedef struct {
  int32_t linear;
  float exponent, spectrum_floor;
} Spectrum;

static const char *prepare(Call *call, int first, LogMel *m) {
  if (m->fft_size < 0 || SIZE(first) > INT32_MAX || SIZE(first + 1) > INT32_MAX) return BAD_SHAPES;
  m->window = INPUT(float, first), m->window_size = SIZE(first);
  m->num_bins = m->fft_size / 2 + 1;
  if (SIZE(first + 1)) m->filters = INPUT(float, first + 1), m->num_bins = SIZE(first + 1) / m->num_bins;
  return logmel_prepare(m, &call->workspace->tables);
}

const char *read_front_end(Call *call, int first, FrontEnd *f) {
  const int64_t mixing_size = SIZE(first + 2), per_bin = SIZE(first + 3) - (int64_t)(sizeof(Numbers) / 4);
  const int64_t more = SIZE(first + 4) - (int64_t)(sizeof(Sizes) / 4);
  if (per_bin < 0 || (more && more != sizeof(Spectrum) / 4)) return BAD_SHAPES;
  const Numbers *n = INPUT(Numbers, first + 3);
  const Sizes *s = INPUT(Sizes, first + 4);
  Spectrum spectrum = {.exponent = 2};
  if (more) memcpy(&spectrum, s + 1, sizeof spectrum);
  if (s->num_bins < 1 || s->num_bins > 1 << 16 || (per_bin && per_bin != 2 * s->num_bins)) return BAD_SHAPES;
  *f = (FrontEnd){
      .logmel = {.hop = s->hop, .fft_size = s->fft_size, .min_samples = s->min_samples, .before = s->before,
                 .after = s->after, .edges = s->edges, .remove_offset = s->remove_offset, .floor = n->floor,
                 .preemphasis = n->preemphasis, .linear = spectrum.linear, .exponent = spectrum.exponent,
                 .spectrum_floor = spectrum.spectrum_floor},
      .num_bins = s->num_bins, .peak_normalization = s->peak_normalization, .normalization = s->normalization,
      .limited = isfinite(n->lowest) || isfinite(n->log_range), .lowest = n->lowest, .log_range = n->log_range,
      .min_deviation = n->min_deviation, .mixing = INPUT(float, first + 2),
      .shift = per_bin ? n->shift : NULL, .scale = per_bin ? n->shift + s->num_bins : NULL};
  const char *error = prepare(call, first, &f->logmel);
  if (error) return error;
  const int64_t num_filters = f->logmel.num_bins;
  return (mixing_size ? mixing_size == num_filters * ((f->num_bins + 7) & ~7) : num_filters == f->num_bins) ? NULL : BAD_SHAPES;
}
