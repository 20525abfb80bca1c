/* The TensorFlow ops. The Python files one folder up wrap them, and give their shapes. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "logmel.h"
#include "record.h"
#include "resample.h"
#include "tf_api.h"

static const char *decode_kernel(Call *call) {
  Audio *audio = &call->workspace->audio;
  if (SIZE(0) != 1) return "decode_audio takes the bytes of one file, as a scalar string";
  const TF_String *bytes = INPUT(TF_String, 0);
  if (audio_decode(audio, (const uint8_t *)tf.TF_StringGetDataPointer(bytes), tf.TF_StringGetSize(bytes), 0, -1)) {
    static __thread char message[sizeof audio->error + 16];
    snprintf(message, sizeof message, "The audio %s.", audio->error);
    return message;
  }
  float *waveform = tf_output(call, 0, TF_FLOAT, 2, (int64_t[]){audio->frames, audio->channels});
  int32_t *rate = tf_output(call, 1, TF_INT32, 0, NULL);
  if (!waveform || !rate) return NO_MEMORY;
  memcpy(waveform, audio->samples.data, audio->frames * audio->channels * sizeof(float));
  *rate = audio->rate;
  return NULL;
}

static const char *resample_kernel(Call *call) {
  if (SIZE(1) != 3 || SIZE(2) != 3) return BAD_SHAPES;
  const int64_t *sizes = INPUT(int64_t, 1);
  float *out = tf_output(call, 0, TF_FLOAT, 1, sizes + 2);
  if (!out) return NO_MEMORY;
  return resample(INPUT(Filter, 2), sizes[0], sizes[1], INPUT(float, 0), SIZE(0), out, sizes[2], &call->workspace->spare);
}

/* From the four inputs that start at `first`: window, filters, [hop, FFT size] and floor. */
static const char *prepare_logmel(Call *call, int first, LogMel *logmel) {
  if (SIZE(first + 2) != 2 || SIZE(first + 3) != 1 || INPUT(int32_t, first + 2)[1] < 0) return BAD_SHAPES;
  const int32_t *sizes = INPUT(int32_t, first + 2);
  *logmel = (LogMel){.window = INPUT(float, first), .window_size = SIZE(first), .filters = INPUT(float, first + 1),
                     .hop = sizes[0], .fft_size = sizes[1], .num_bins = SIZE(first + 1) / (sizes[1] / 2 + 1),
                     .floor = *INPUT(float, first + 3)};
  return logmel_prepare(logmel, &call->workspace->tables);
}

static const char *logmel_kernel(Call *call) {
  LogMel logmel;
  const char *error = prepare_logmel(call, 2, &logmel);
  if (error) return error;
  int64_t rows = SIZE(1), width = rows ? SIZE(0) / rows : 0, shape[3] = {rows, logmel_frames(&logmel, width), logmel.num_bins};
  float *out = tf_batch_output(call, 0, 3, shape);
  if (!out) return NO_MEMORY;
  for (int64_t row = 0; row < rows; row++, out += shape[1] * shape[2]) {
    int64_t length = INPUT(int32_t, 1)[row], frames = logmel_frames(&logmel, length);
    if (length < 0 || length > width) return "a length is negative, or longer than the waveforms";
    logmel_compute(&logmel, INPUT(float, 0) + row * width, length, out, frames);
    memset(out + frames * shape[2], 0, (shape[1] - frames) * shape[2] * sizeof(float));
  }
  return NULL;
}

static int copy_path(char path[PATH_MAX], const TF_String *from) {
  size_t size = tf.TF_StringGetSize(from);
  if (size >= PATH_MAX) size = 0;
  memcpy(path, tf.TF_StringGetDataPointer(from), size);
  path[size] = 0;
  return size != 0;
}

/* Points `waveform` at the record's final samples. They are written to `target`, unless that is NULL. */
static const char *load_waveform(Call *call, int64_t row, int cache, float *target, const float **waveform) {
  Workspace *workspace = call->workspace;
  const Record *record = INPUT(Record, 1) + row;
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

/* Records to a padded batch. With a window it holds log-mels, and each waveform stays in the CPU's
 * cache. A row that fails holds silence, and its cause comes out in `errors`. */
static const char *load_kernel(Call *call) {
  int64_t rows = SIZE(0);
  if (SIZE(1) != rows * (int64_t)(sizeof(Record) / 8) || SIZE(2) != 1 || SIZE(3) != 3 || SIZE(4) != 1) return BAD_SHAPES;
  stage_start();
  LogMel logmel = {0};
  const char *error = SIZE(5) ? prepare_logmel(call, 5, &logmel) : NULL;
  if (error) return error;
  const int features = logmel.num_bins != 0;
  const int64_t width = *INPUT(int64_t, 2), shape[3] = {rows, features ? logmel_frames(&logmel, width) : width, logmel.num_bins};
  for (const Record *record = INPUT(Record, 1); record < INPUT(Record, 1) + rows; record++)
    if (record->length < 0 || record->length > width) return BAD_SHAPES;
  const int64_t row_size = shape[1] * (features ? shape[2] : 1);
  float *out = tf_batch_output(call, 0, 2 + features, shape);
  TF_String *errors = tf_output(call, 1, TF_STRING, 1, shape);
  if (!out || !errors) return NO_MEMORY;
  stage_end(PADDING);

  char path[PATH_MAX];
  int cache = copy_path(path, INPUT(TF_String, 4)) ? open(path, O_RDWR | O_CLOEXEC) : -1;
  for (int64_t row = 0; row < rows; row++, out += row_size) {
    const float *waveform = out;
    int64_t filled = INPUT(Record, 1)[row].length;
    if (filled && (error = load_waveform(call, row, cache, features ? NULL : out, &waveform))) {
      tf.TF_StringCopy(&errors[row], error, strlen(error));
      filled = 0;
    }
    if (features) {
      int64_t frames = logmel_frames(&logmel, filled);
      logmel_compute(&logmel, waveform, filled, out, frames);
      filled = frames * logmel.num_bins;
      stage_end(FEATURES);
    }
    memset(out + filled, 0, (row_size - filled) * sizeof(float));
    stage_end(PADDING);
  }
  if (cache >= 0) close(cache);
  return NULL;
}

/* TensorFlow's Assert would put backslashes before quotes. The output is only there to be waited for. */
static const char *fail_kernel(Call *call) {
  if (SIZE(0) != 1) return BAD_SHAPES;
  size_t size = tf.TF_StringGetSize(INPUT(TF_String, 0));
  char *message = buffer_reserve(&call->workspace->spare, size + 1);
  if (!message) return NO_MEMORY;
  memcpy(message, tf.TF_StringGetDataPointer(INPUT(TF_String, 0)), size);
  message[size] = 0;
  return message;
}

COMPUTE(decode_kernel)
COMPUTE(resample_kernel)
COMPUTE(logmel_kernel)
COMPUTE(load_kernel)
COMPUTE(fail_kernel)

#define LOGMEL_INPUTS "window: float", "filters: float", "sizes: int32", "floor: float"

/* Saved graphs hold these names and signatures: add ops, but do not change them. */
__attribute__((constructor)) static void register_ops(void) {
  if (!tf_resolve()) return;
  tf_register("TfaudioDecode", decode_kernel_compute, LIST("contents: string"), LIST("waveform: float", "sample_rate: int32"));
  tf_register("TfaudioResample", resample_kernel_compute, LIST("waveform: float", "up_down_length: int64", "filter: double"),
              LIST("resampled: float"));
  tf_register("TfaudioLogMel", logmel_kernel_compute, LIST("waveforms: float", "lengths: int32", LOGMEL_INPUTS),
              LIST("features: float"));
  tf_register("TfaudioFail", fail_kernel_compute, LIST("message: string"), LIST("never: int32"));
  tf_register("TfaudioLoad", load_kernel_compute,
              LIST("paths: string", "records: int64", "width: int64", "filter: double", "cache: string", LOGMEL_INPUTS),
              LIST("inputs: float", "errors: string"));
}
