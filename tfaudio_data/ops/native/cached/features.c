/* Finished features in the slots of ../cache.c. reader/feature_cache.py wraps these ops. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../record.h"
#include "../tf_api.h"
#include "crc.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

enum { CACHE, OFFSETS, COUNTS, STAMPS, ROWS };

static const char *text_of(char text[PATH_MAX], const TF_String *string) {
  snprintf(text, PATH_MAX, "%.*s", (int)tf.TF_StringGetSize(string), tf.TF_StringGetDataPointer(string));
  return text;
}

static int fits(const Call *call, int64_t width) {
  int fit = SIZE(CACHE) == 1 && SIZE(COUNTS) == SIZE(OFFSETS) && SIZE(STAMPS) == SIZE(OFFSETS) && width >= 0;
  for (int64_t row = 0; fit && row < SIZE(COUNTS); row++) fit = INPUT(int64_t, COUNTS)[row] >= 0 && INPUT(int64_t, COUNTS)[row] <= width;
  return fit;
}

/* Each row's stamp: a checksum of its salt, and of the size and time of its source if that is local. */
static const char *stamps_kernel(Call *call) {
  int32_t *stamps = SIZE(0) == SIZE(1) ? tf_output(call, 0, TF_INT32, 1, &SIZE(0)) : NULL;
  if (!stamps) return BAD_SHAPES;
  for (int64_t row = 0; row < SIZE(0); row++) {
    char path[PATH_MAX];
    struct stat status = {0};
    stat(text_of(path, INPUT(TF_String, 0) + row), &status);
    const int64_t version[3] = {INPUT(int64_t, 1)[row], status.st_size, status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec};
    stamps[row] = crc_update(&CRC_OGG, 1, (const uint8_t *)version, sizeof version);
  }
  return NULL;
}

static const char *read_kernel(Call *call) {
  if (SIZE(ROWS) != 1 || !fits(call, *INPUT(int64_t, ROWS))) return BAD_SHAPES;
  const int64_t shape[2] = {SIZE(OFFSETS), *INPUT(int64_t, ROWS)};
  float *out = tf_batch_output(call, 0, 2, shape);
  int32_t *missed = tf_output(call, 1, TF_INT32, 1, shape);
  if (!out || !missed) return NO_MEMORY;
  char path[PATH_MAX];
  const int cache = open(text_of(path, INPUT(TF_String, CACHE)), O_RDONLY | O_CLOEXEC);
  for (int64_t row = 0; row < shape[0]; row++, out += shape[1]) {
    const int64_t offset = INPUT(int64_t, OFFSETS)[row], count = INPUT(int64_t, COUNTS)[row];
    missed[row] = !count || cache < 0 || offset < 0 || !cache_read(cache, offset, INPUT(int32_t, STAMPS)[row], out, count);
    const int64_t filled = missed[row] ? 0 : count;
    memset(out + filled, 0, (shape[1] - filled) * sizeof(float));
  }
  if (cache >= 0) close(cache);
  return NULL;
}

/* The output is only there to be waited for. */
static const char *write_kernel(Call *call) {
  const int64_t rows = SIZE(OFFSETS), width = rows ? SIZE(ROWS) / rows : 0;
  int32_t *done = fits(call, width) ? tf_output(call, 0, TF_INT32, 0, NULL) : NULL;
  if (!done) return BAD_SHAPES;
  char path[PATH_MAX];
  const int cache = open(text_of(path, INPUT(TF_String, CACHE)), O_WRONLY | O_CLOEXEC);
  for (int64_t row = 0; cache >= 0 && row < rows; row++) {
    const int64_t offset = INPUT(int64_t, OFFSETS)[row], count = INPUT(int64_t, COUNTS)[row];
    if (count && offset >= 0) cache_write(cache, offset, INPUT(int32_t, STAMPS)[row], INPUT(float, ROWS) + row * width, count);
  }
  if (cache >= 0) close(cache);
  *done = 0;
  return NULL;
}

COMPUTE(stamps_kernel)
COMPUTE(read_kernel)
COMPUTE(write_kernel)

#define SLOTS "cache: string", "offsets: int64", "counts: int64", "stamps: int32"
__attribute__((constructor)) static void register_ops(void) {
  if (!tf_resolve()) return;
  tf_register("TfaudioStamps", stamps_kernel_compute, LIST("paths: string", "salts: int64"), LIST("stamps: int32"));
  tf_register("TfaudioCacheRead", read_kernel_compute, LIST(SLOTS, "width: int64"), LIST("rows: float", "missed: int32"));
  tf_register("TfaudioCacheWrite", write_kernel_compute, LIST(SLOTS, "rows: float"), LIST("done: int32"));
}
