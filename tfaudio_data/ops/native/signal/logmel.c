/* The tables and the edges. logmel_lanes.h has the arithmetic. */
#include "logmel.h"

#include <math.h>

static int valid(const LogMel *m) {
  const int size = m->fft_size, most = 1 << 16;
  if (size < 8 || size > most || size % 2) return 0;
  for (int span = size / 2; span > 1; span /= next_radix(span))
    if (span % next_radix(span)) return 0;
  return m->window_size >= 1 && m->window_size <= size && m->hop >= 1 && m->hop <= most && m->num_bins >= 1 &&
         m->num_bins <= most && m->before >= 0 && m->before <= most && m->after >= 0 && m->after <= most &&
         m->min_samples >= m->window_size - m->before - m->after && m->edges >= ZEROS && m->edges <= SYMMETRIC;
}

void logmel_set_gain(const LogMel *m, float gain) {
  for (int i = 0; i < whole_vectors(m->window_size); i++)
    m->padded_window[i] = i < m->window_size ? m->window[i] * gain / 2 : 0; /* untangling doubles the spectrum */
}

/* Where each filter is not 0. Filters that run together get the width of the widest. */
static void find_bands(const LogMel *m) {
  const int count = m->fft_size / 2 + 1;
  for (int bin = 0; bin < m->num_bins; bin++) {
    const float *filter = m->filters + (size_t)bin * count;
    int first = 0, last = count, *width = m->widths + bin / TOGETHER * TOGETHER;
    while (first < last && !filter[first]) first++;
    while (first < last && !filter[last - 1]) last--;
    m->first[bin] = first;
    if (bin % TOGETHER == 0 || last - first > *width) *width = last - first;
  }
  for (int bin = 0; bin < m->num_bins; bin++) {
    const int latest = count - m->widths[bin / TOGETHER * TOGETHER];
    if (m->first[bin] > latest) m->first[bin] = latest;
  }
}

const char *logmel_prepare(LogMel *m, Buffer *memory) {
  if (!valid(m)) return "the log-mel settings are out of range";
  const int size = m->fft_size, half = size / 2, room = whole_vectors(size);
  const int vectors = room > m->num_bins ? room : whole_vectors(m->num_bins), edge = (MAX_LANES - 1) * m->hop + room;
  size_t words = MAX_LANES * (vectors + half + 1) + 3 * room + edge + half + 1 + 2 * m->num_bins;
  char *start = buffer_reserve(memory, 4 * words + 64);
  if (!start) return "does not fit into memory";
  m->signal = start + (-(uintptr_t)start & 63);
  m->power = (float *)m->signal + MAX_LANES * vectors;
  m->padded_window = (float *)m->power + MAX_LANES * (half + 1);
  m->cosines = m->padded_window + room, m->sines = m->cosines + room, m->spare = m->sines + room;
  m->places = (int *)(m->spare + edge);
  m->first = m->places + half + 1, m->widths = m->first + m->num_bins;

  logmel_set_gain(m, 1);
  for (int i = 0; i < size; i++) m->cosines[i] = cos(2 * M_PI * i / size), m->sines[i] = -sin(2 * M_PI * i / size);
  /* The FFT works in place, and leaves each frequency at its index with the digits reversed. */
  m->places[0] = m->places[half] = 0;
  for (int span = half, known = 1; span > 1;) {
    const int radix = next_radix(span);
    span /= radix;
    for (int k = known; k < known * radix; k++) m->places[k] = m->places[k - known] + span;
    known *= radix;
  }
  if (m->filters) find_bands(m);
  return NULL;
}

int logmel_copy_edge(const LogMel *m, const float *waveform, int64_t size, int64_t start, int64_t count) {
  const int64_t first = start > 0 ? start : 0, last = start + count < size ? start + count : size;
  const int64_t end = size > m->min_samples ? size : m->min_samples, repeat = m->edges == SYMMETRIC;
  int any = first < last;
  memset(m->spare, 0, count * sizeof(float));
  if (any) memcpy(m->spare + (first - start), waveform + first, (last - first) * sizeof(float));
  if (m->edges == ZEROS) return any;
  for (int64_t at = start; at < 0 && at < start + count; at++)
    if (-at - repeat < size) m->spare[at - start] = waveform[-at - repeat], any = 1;
  for (int64_t at = end > start ? end : start; at < end + m->after && at < start + count; at++) {
    const int64_t from = 2 * end - 2 + repeat - at;
    if (from >= 0 && from < size) m->spare[at - start] = waveform[from], any = 1;
  }
  return any;
}

void logmel_compute(const LogMel *m, const float *waveform, int64_t size, float *out, int64_t frames) {
  (simd_widest ? logmel_16_lanes : logmel_8_lanes)(m, waveform, size, out, frames);
}
