/* The TensorFlow ops. The Python files one folder up wrap them, and give their shapes. */
#include <stdio.h>

#include "load.h"
#include "record.h"
#include "signal/resample.h"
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

static const char *features_kernel(Call *call) {
  FrontEnd front_end;
  const char *error = read_front_end(call, 2, &front_end);
  if (error) return error;
  const int64_t rows = SIZE(1), width = rows ? SIZE(0) / rows : 0;
  const int64_t shape[3] = {rows, logmel_frames(&front_end.logmel, width), front_end.num_bins};
  float *out = tf_batch_output(call, 0, 3, shape);
  if (!out) return NO_MEMORY;
  for (int64_t row = 0; row < rows; row++, out += shape[1] * shape[2]) {
    int64_t length = INPUT(int32_t, 1)[row], frames = logmel_frames(&front_end.logmel, length);
    if (length < 0 || length > width) return "a length is negative, or longer than the waveforms";
    if (!front_end_compute(&front_end, INPUT(float, 0) + row * width, length, out, &call->workspace->spare)) return NO_MEMORY;
    memset(out + frames * shape[2], 0, (shape[1] - frames) * shape[2] * sizeof(float));
  }
  return NULL;
}

static const char *load_features_kernel(Call *call) { return load_batch(call, (LoadHooks){0}); }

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
COMPUTE(features_kernel)
COMPUTE(load_features_kernel)
COMPUTE(fail_kernel)

/* Saved graphs hold these names and signatures: add ops, but do not change them. */
__attribute__((constructor)) static void register_ops(void) {
  if (!tf_resolve()) return;
  tf_register("TfaudioDecode", decode_kernel_compute, LIST("contents: string"), LIST("waveform: float", "sample_rate: int32"));
  tf_register("TfaudioResample", resample_kernel_compute, LIST("waveform: float", "up_down_length: int64", "filter: double"),
              LIST("resampled: float"));
  tf_register("TfaudioFail", fail_kernel_compute, LIST("message: string"), LIST("never: int32"));
  tf_register("TfaudioFeatures", features_kernel_compute, LIST("waveforms: float", "lengths: int32", FRONT_END_INPUTS),
              LIST("features: float"));
  tf_register("TfaudioLoadFeatures", load_features_kernel_compute, LIST(LOAD_INPUTS), LIST(LOAD_OUTPUTS));
}
