#define _GNU_SOURCE /* RTLD_DEFAULT */
#include "tf_api.h"

#include <dlfcn.h>

#include "batch_memory.h"
#include "record.h"

TF_Api tf;

static void *find(const char *name) {
#ifdef __APPLE__
  const char *libraries[] = {"@rpath/libtensorflow_framework.2.dylib", "@rpath/libtensorflow_cc.2.dylib"};
#else
  const char *libraries[] = {"libtensorflow_framework.so.2", "libtensorflow_cc.so.2"};
#endif
  void *address = NULL;
  for (int i = 0; i < 2 && !address; i++) {
    void *library = dlopen(libraries[i], RTLD_NOLOAD | RTLD_NOW);
    if (library) address = dlsym(library, name);
  }
  return address ? address : dlsym(RTLD_DEFAULT, name);
}

int tf_resolve(void) {
#define TF_RESOLVE(result, name, ...) &&(tf.name = find(#name))
  return 1 TF_FUNCTIONS(TF_RESOLVE);
}

void tf_register(const char *name, void (*compute)(void *, TF_Context *), const char *const *inputs, const char *const *outputs) {
  TF_Status *status = tf.TF_NewStatus();
  void *op = tf.TF_NewOpDefinitionBuilder(name);
  while (*inputs) tf.TF_OpDefinitionBuilderAddInput(op, *inputs++);
  while (*outputs) tf.TF_OpDefinitionBuilderAddOutput(op, *outputs++);
  tf.TF_OpDefinitionBuilderSetShapeInferenceFunction(op, tf.TF_ShapeInferenceContextSetUnknownShape);
  tf.TF_RegisterOpDefinition(op, status);
  tf.TF_RegisterKernelBuilder(name, tf.TF_NewKernelBuilder(name, "CPU", NULL, compute, NULL), status);
  tf.TF_DeleteStatus(status);
}

void tf_run(TF_Context *context, Kernel kernel) {
  Call call = {.context = context, .status = tf.TF_NewStatus(), .workspace = workspace_acquire()};
  for (int i = 0; i < tf.TF_NumInputs(context) && !tf.TF_GetCode(call.status); i++) {
    tf.TF_GetInput(context, i, &call.tensors[i], call.status);
    if (!call.tensors[i]) continue;
    call.inputs[i].size = tf.TF_TensorElementCount(call.tensors[i]);
    if (call.inputs[i].size) call.inputs[i].data = tf.TF_TensorData(call.tensors[i]);
  }
  const char *error = tf.TF_GetCode(call.status) ? NULL : call.workspace ? kernel(&call) : "out of memory";
  if (error) tf.TF_SetStatus(call.status, TF_INVALID_ARGUMENT, error);
  if (tf.TF_GetCode(call.status)) tf.TF_OpKernelContext_Failure(context, call.status);
  for (int i = 0; i < MAX_INPUTS + MAX_OUTPUTS; i++)
    if (call.tensors[i]) tf.TF_DeleteTensor(call.tensors[i]);
  if (call.workspace) workspace_release(call.workspace);
  tf.TF_DeleteStatus(call.status);
}

/* -1 if the shape is negative or absurd. */
static int64_t num_elements(int rank, const int64_t *shape) {
  int64_t count = 1;
  for (int i = 0; i < rank; i++)
    if (shape[i] < 0 || __builtin_mul_overflow(count, shape[i], &count) || count >> 40) return -1;
  return count;
}

void *tf_output(Call *call, int index, int type, int rank, const int64_t *shape) {
  static char nothing;
  int64_t count = num_elements(rank, shape), size = count * (type == TF_STRING ? sizeof(TF_String) : type == TF_INT64 ? 8 : 4);
  if (count < 0) return NULL;
  TF_Tensor *tensor = tf.TF_AllocateOutput(call->context, index, type, shape, rank, size, call->status);
  call->tensors[MAX_INPUTS + index] = tensor;
  return !tensor ? NULL : count ? tf.TF_TensorData(tensor) : &nothing;
}

float *tf_batch_output(Call *call, int index, int rank, const int64_t *shape) {
  int64_t size = num_elements(rank, shape) * (int64_t)sizeof(float);
  if (size < MIN_BATCH_BYTES) return tf_output(call, index, TF_FLOAT, rank, shape);
  float *data = batch_memory_acquire(size);
  if (!data) return NULL;
  TF_Tensor *tensor = tf.TF_NewTensor(TF_FLOAT, shape, rank, data, size, batch_memory_release, NULL);
  if (!(call->tensors[MAX_INPUTS + index] = tensor)) return NULL;
  tf.TF_SetOutput(call->context, index, tensor, call->status);
  return tf.TF_TensorData(tensor);
}
