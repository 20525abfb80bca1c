/* The transforms for AVX-512. */
#define LANES 16
#include "logmel_lanes.h"
#include "resample_lanes.h"

WIDEST void logmel_16_lanes(const LogMel *m, const float *waveform, int64_t size, float *out, int64_t frames) {
  logmel_body(m, waveform, size, out, frames, 1);
}

WIDEST void resample_32_blocks(const Bank *bank, const float *in, float *out, void *spare) { blocks_body(bank, in, out, spare); }
