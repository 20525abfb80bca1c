/* The transforms for AVX2, and for any CPU. */
#define LANES 8
#include "logmel_lanes.h"
#include "resample_lanes.h"

WIDE static void logmel_wide(const LogMel *m, const float *waveform, int64_t size, float *out, int64_t frames) {
  logmel_body(m, waveform, size, out, frames, 1);
}

void logmel_8_lanes(const LogMel *m, const float *waveform, int64_t size, float *out, int64_t frames) {
  if (simd_wide) logmel_wide(m, waveform, size, out, frames);
  else logmel_body(m, waveform, size, out, frames, 0);
}

WIDE static void blocks_wide(const Bank *bank, const float *in, float *out, void *spare) { blocks_body(bank, in, out, spare); }

void resample_16_blocks(const Bank *bank, const float *in, float *out, void *spare) {
  if (simd_wide) blocks_wide(bank, in, out, spare);
  else blocks_body(bank, in, out, spare);
}
