/* Records to a padded batch: the body of the load ops. */
#pragma once
#include "front_end_inputs.h"

#define RECORD_INPUTS "paths: string", "records: int64", "width: int64", "filter: double", "cache: string"
#define LOAD_INPUTS RECORD_INPUTS, FRONT_END_INPUTS
#define LOAD_OUTPUTS "inputs: float", "errors: string"
enum { NUM_RECORD_INPUTS = 5, NUM_LOAD_INPUTS = 10 };

/* Work on a row in place, while it is in the CPU's cache. Either may be NULL. Filler and failed rows get neither. */
typedef struct {
  void (*waveform)(const Call *call, int64_t row, float *samples, int64_t count); /* ahead of the features */
  void (*features)(const Call *call, int64_t row, float *features, int64_t frames, int64_t bins); /* once normalised */
} LoadHooks;

/* For an op whose inputs begin with LOAD_INPUTS. With a window the batch holds features, and else waveforms.
 * A row that fails holds silence, and its cause comes out in `errors`. */
const char *load_batch(Call *call, LoadHooks hooks);
