/* Look-ups in the files of reader/mapped.py. These never change, so each is in memory once, and stays there. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "../tf_api.h"

#define OUTSIDE "a look-up lies outside its column of the index"

typedef struct Mapping {
  struct Mapping *next;
  Bytes bytes;
  char path[];
} Mapping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Mapping *mappings;

static Mapping *add_mapping(const char *path, Bytes bytes) {
  Mapping *mapping = malloc(sizeof *mapping + strlen(path) + 1);
  if (!mapping) return NULL;
  *mapping = (Mapping){mappings, bytes};
  strcpy(mapping->path, path);
  return mappings = mapping;
}

/* The process that builds a graph lends the memory that it has. */
__attribute__((visibility("default"))) void tfaudio_use_column(const char *path, const void *data, size_t size) {
  pthread_mutex_lock(&lock);
  add_mapping(path, (Bytes){data, size});
  pthread_mutex_unlock(&lock);
}

/* Any other process reads the file. A mapping would kill it if the file were cut. */
static Mapping *read_column(const char *path) {
  struct stat status;
  void *data = NULL;
  FILE *file = fopen(path, "rb");
  if (!file) return NULL;
  const int whole = !fstat(fileno(file), &status) && !posix_memalign(&data, 64, status.st_size) &&
                    fread(data, 1, status.st_size, file) == (size_t)status.st_size;
  fclose(file);
  if (!whole) free(data);
  return whole ? add_mapping(path, (Bytes){data, status.st_size}) : NULL;
}

/* The file that the op's first input names. */
static const char *column(Call *call, Bytes *bytes) {
  static __thread char message[PATH_MAX + 300];
  char path[PATH_MAX];
  if (SIZE(0) != 1) return BAD_SHAPES;
  const TF_String *name = INPUT(TF_String, 0);
  snprintf(path, sizeof path, "%.*s", (int)tf.TF_StringGetSize(name), tf.TF_StringGetDataPointer(name));
  pthread_mutex_lock(&lock);
  Mapping *mapping = mappings;
  while (mapping && strcmp(mapping->path, path)) mapping = mapping->next;
  if (!mapping && !(mapping = read_column(path)))
    snprintf(message, sizeof message,
             "%s: this part of the index cannot be read: %s. Where the graph runs on other machines, set "
             "TFAUDIO_DATA_CACHE in the trainer to a folder that they all see.", path, strerror(errno));
  pthread_mutex_unlock(&lock);
  if (!mapping) return message;
  *bytes = mapping->bytes;
  return NULL;
}

static const char *gather_kernel(Call *call) {
  Bytes bytes;
  const char *error = column(call, &bytes);
  if (error) return error;
  const int width = SIZE(1) == 1 ? *INPUT(int32_t, 1) : 0;
  if (width != 1 && width != 2 && width != 4 && width != 8) return BAD_SHAPES;
  int64_t *out = tf_output(call, 0, TF_INT64, 1, &SIZE(2));
  if (!out) return NO_MEMORY;
  const void *data = bytes.data;
  for (int64_t i = 0, count = bytes.size / width; i < SIZE(2); i++) {
    int64_t row = INPUT(int64_t, 2)[i];
    if (row < 0 || row >= count) return OUTSIDE;
    out[i] = width == 1   ? ((const int8_t *)data)[row]
             : width == 2 ? ((const int16_t *)data)[row]
             : width == 4 ? ((const int32_t *)data)[row]
                          : ((const int64_t *)data)[row];
  }
  return NULL;
}

static const char *substrings_kernel(Call *call) {
  Bytes bytes;
  const char *error = column(call, &bytes);
  if (error) return error;
  if (SIZE(1) != SIZE(2)) return BAD_SHAPES;
  TF_String *out = tf_output(call, 0, TF_STRING, 1, &SIZE(1));
  if (!out) return NO_MEMORY;
  for (int64_t i = 0; i < SIZE(1); i++) {
    int64_t start = INPUT(int64_t, 1)[i], end = INPUT(int64_t, 2)[i];
    if (start < 0 || end < start || (uint64_t)end > bytes.size) return OUTSIDE;
    tf.TF_StringCopy(out + i, (const char *)bytes.data + start, end - start);
  }
  return NULL;
}

static void keep(void *data, size_t size, void *unused) { (void)data, (void)size, (void)unused; }

/* The whole file as floats, without a copy. The tensor does not own its memory, so no op writes into it. */
static const char *floats_kernel(Call *call) {
  Bytes bytes;
  const char *error = column(call, &bytes);
  if (error) return error;
  TF_Tensor *tensor = tf.TF_NewTensor(TF_FLOAT, (int64_t[]){bytes.size / 4}, 1, (void *)bytes.data, bytes.size, keep, NULL);
  if (!(call->tensors[MAX_INPUTS] = tensor)) return NO_MEMORY;
  tf.TF_SetOutput(call->context, 0, tensor, call->status);
  return NULL;
}

COMPUTE(floats_kernel)
COMPUTE(gather_kernel)
COMPUTE(substrings_kernel)

__attribute__((constructor)) static void register_ops(void) {
  if (!tf_resolve()) return;
  tf_register("TfaudioMappedFloats", floats_kernel_compute, LIST("path: string"), LIST("values: float"));
  tf_register("TfaudioGather", gather_kernel_compute, LIST("path: string", "width: int32", "rows: int64"), LIST("values: int64"));
  tf_register("TfaudioSubstrings", substrings_kernel_compute, LIST("path: string", "starts: int64", "ends: int64"),
              LIST("strings: string"));
}
