/* Each row goes through every stage before the next begins, so its waveform stays in the CPU's cache. */
#include "load.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "record.h"
#include "signal/resample.h"

static int copy_path(char path[PATH_MAX], const TF_String *from) {
  size_t size = tf.TF_StringGetSize(from);
  if (size >= PATH_MAX) size = 0;
  memcpy(path, tf.TF_StringGetDataPointer(from), size);
  path[size] = 0;
  return size != 0;
}

/* Points `waveform` at the record's final samples. They are written to `target`, unless that is NULL. */
static const char *load_waveform(Call *call, int64_t row, const Record *record, int cache, float *target, float **waveform) {
  Workspace *workspace = call->workspace;
  const TF_String *name = INPUT(TF_String, 0) + row;
  Bytes path = {(const uint8_t *)tf.TF_StringGetDataPointer(name), tf.TF_StringGetSize(name)};
  if (record_load(workspace, path, record, cache)) return workspace->audio.error;
  *waveform = workspace->audio.samples.data;
  if (!target && record->up == record->down && record->length == record->num_samples) return NULL;
  if (!target && !(target = buffer_reserve(&workspace->resampled, record->length * sizeof(float)))) return NO_MEMORY;
  const char *error = resample(INPUT(Filter, 3), record->up, record->down, *waveform, record->num_samples, target,
                               record->length, &workspace->spare);
  /* `up` is the output rate in thousandths. Where the rate stays, the filter runs for the speed alone. */
  stage_end(record->up == record->down ? PADDING : record->up == 1000 * record->sample_rate ? AUGMENTING : RESAMPLING);
  *waveform = target;
  return error;
}

const char *load_batch(Call *call, LoadHooks hooks) {
  const int64_t rows = SIZE(0);
  const Record *records = INPUT(Record, 1);
  if (SIZE(1) != rows * (int64_t)(sizeof(Record) / 8) || SIZE(2) != 1 || SIZE(3) != 3 || SIZE(4) != 1) return BAD_SHAPES;
  stage_start();
  FrontEnd front_end = {0};
  const int features = SIZE(NUM_RECORD_INPUTS) != 0;
  const char *error = features ? read_front_end(call, NUM_RECORD_INPUTS, &front_end) : NULL;
  if (error) return error;
  const int64_t width = *INPUT(int64_t, 2);
  const int64_t shape[3] = {rows, features ? logmel_frames(&front_end.logmel, width) : width, front_end.num_bins};
  for (int64_t row = 0; row < rows; row++) {
    const int64_t length = records[row].length;
    if (length < 0 || length > width) return BAD_SHAPES;
  }
  const int64_t row_size = shape[1] * (features ? shape[2] : 1);
  float *out = tf_batch_output(call, 0, 2 + features, shape);
  TF_String *errors = tf_output(call, 1, TF_STRING, 1, shape);
  if (!out || !errors) return NO_MEMORY;
  stage_end(PADDING);

  char path[PATH_MAX];
  int cache = copy_path(path, INPUT(TF_String, 4)) ? open(path, O_RDWR | O_CLOEXEC) : -1;
  for (int64_t row = 0; row < rows && !error; row++, out += row_size) {
    float *waveform = out;
    int64_t length = records[row].length;
    const char *failure = length ? load_waveform(call, row, records + row, cache, features ? NULL : out, &waveform) : NULL;
    if (failure) tf.TF_StringCopy(&errors[row], failure, strlen(failure)), length = 0;
    if (length && hooks.waveform) hooks.waveform(call, row, waveform, length), stage_end(AUGMENTING);
    int64_t filled = length;
    if (features) {
      const int64_t frames = logmel_frames(&front_end.logmel, length);
      if (!front_end_compute(&front_end, waveform, length, out, &call->workspace->spare)) error = NO_MEMORY;
      stage_end(FEATURES);
      if (length && hooks.features) hooks.features(call, row, out, frames, shape[2]), stage_end(AUGMENTING);
      filled = frames * shape[2];
    }
    memset(out + filled, 0, (row_size - filled) * sizeof(float));
    stage_end(PADDING);
  }
  if (cache >= 0) close(cache);
  return error;
}
