/* The few functions of TensorFlow's stable C API that the kernels use. They are looked up at run
 * time, so the build needs no TensorFlow, and one binary serves every version. */
#pragma once
#include "audio.h"

typedef struct TF_Context TF_Context;
typedef struct TF_Tensor TF_Tensor;
typedef struct TF_Status TF_Status;
typedef struct {
  char opaque[24];
} TF_String;
enum { TF_FLOAT = 1, TF_INT32 = 3, TF_STRING = 7, TF_INT64 = 9, TF_INVALID_ARGUMENT = 3 };

#define TF_FUNCTIONS(X)                                                                                          \
  X(TF_Status *, TF_NewStatus, void)                                                                             \
  X(void, TF_DeleteStatus, TF_Status *)                                                                          \
  X(void, TF_SetStatus, TF_Status *, int, const char *)                                                          \
  X(int, TF_GetCode, const TF_Status *)                                                                          \
  X(void *, TF_NewOpDefinitionBuilder, const char *)                                                             \
  X(void, TF_OpDefinitionBuilderAddInput, void *, const char *)                                                  \
  X(void, TF_OpDefinitionBuilderAddOutput, void *, const char *)                                                 \
  X(void, TF_OpDefinitionBuilderSetShapeInferenceFunction, void *, void (*)(void *, TF_Status *))                \
  X(void, TF_ShapeInferenceContextSetUnknownShape, void *, TF_Status *)                                          \
  X(void, TF_RegisterOpDefinition, void *, TF_Status *)                                                          \
  X(void *, TF_NewKernelBuilder, const char *, const char *, void *, void (*)(void *, TF_Context *), void *)     \
  X(void, TF_RegisterKernelBuilder, const char *, void *, TF_Status *)                                           \
  X(int, TF_NumInputs, TF_Context *)                                                                             \
  X(void, TF_GetInput, TF_Context *, int, TF_Tensor **, TF_Status *)                                             \
  X(TF_Tensor *, TF_AllocateOutput, TF_Context *, int, int, const int64_t *, int, size_t, TF_Status *)           \
  X(TF_Tensor *, TF_NewTensor, int, const int64_t *, int, void *, size_t, void (*)(void *, size_t, void *), void *) \
  X(void, TF_SetOutput, TF_Context *, int, const TF_Tensor *, TF_Status *)                                       \
  X(void, TF_OpKernelContext_Failure, TF_Context *, TF_Status *)                                                 \
  X(void, TF_DeleteTensor, TF_Tensor *)                                                                          \
  X(void *, TF_TensorData, const TF_Tensor *)                                                                    \
  X(int64_t, TF_TensorElementCount, const TF_Tensor *)                                                           \
  X(const char *, TF_StringGetDataPointer, const TF_String *)                                                    \
  X(size_t, TF_StringGetSize, const TF_String *)                                                                 \
  X(void, TF_StringCopy, TF_String *, const char *, size_t)
#define TF_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
  TF_FUNCTIONS(TF_DECLARE)
} TF_Api;
extern TF_Api tf;

enum { MAX_INPUTS = 20, MAX_OUTPUTS = 4 };

/* One run of a kernel. */
typedef struct {
  TF_Context *context;
  TF_Status *status;
  struct {
    const void *data;
    int64_t size; /* elements */
  } inputs[MAX_INPUTS];
  TF_Tensor *tensors[MAX_INPUTS + MAX_OUTPUTS];
  struct Workspace *workspace;
} Call;

/* A kernel returns NULL, or what is wrong. */
typedef const char *(*Kernel)(Call *call);

#define BAD_SHAPES "the op's inputs have the wrong shapes"
#define NO_MEMORY "the output does not fit into memory"
#define INPUT(type, index) ((const type *)call->inputs[index].data)
#define SIZE(index) (call->inputs[index].size)
/* Defines KERNEL_compute, for tf_register. */
#define COMPUTE(kernel) \
  static void kernel##_compute(void *state, TF_Context *context) { (void)state, tf_run(context, kernel); }
#define LIST(...) (const char *const[]){__VA_ARGS__, NULL}

/* Returns whether TensorFlow is loaded and has all the functions. */
int tf_resolve(void);
/* `inputs` and `outputs` end with NULL. */
void tf_register(const char *name, void (*compute)(void *, TF_Context *), const char *const *inputs, const char *const *outputs);
void tf_run(TF_Context *context, Kernel kernel);
/* These return NULL if out of memory. The second is for batches, and reuses the memory of earlier ones. */
void *tf_output(Call *call, int index, int type, int rank, const int64_t *shape);
float *tf_batch_output(Call *call, int index, int rank, const int64_t *shape);
