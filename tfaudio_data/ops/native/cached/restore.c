/* Asks for converted copies that are gone, without Python in the graph. reader/restoring.py answers. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "../tf_api.h"

enum { MESSAGE_BYTES = PATH_MAX + 1000 };

/* Gives the state of the copy; 0 if the path is not of one that it knows, or with a message. */
typedef int64_t (*Restore)(const char *path, char *message, size_t capacity);
static Restore restore;

__attribute__((visibility("default"))) void tfaudio_use_restore(Restore function) { restore = function; }

static const char *restore_kernel(Call *call) {
  static __thread char message[MESSAGE_BYTES];
  int64_t *out = tf_output(call, 0, TF_INT64, 0, NULL);
  if (!out) return NO_MEMORY;
  if (SIZE(0) != SIZE(1)) return BAD_SHAPES;
  uint64_t states = message[0] = 0;
  for (int64_t i = 0; i < SIZE(0) && !message[0]; i++) {
    char path[PATH_MAX];
    struct stat status;
    const TF_String *name = INPUT(TF_String, 0) + i;
    snprintf(path, sizeof path, "%.*s", (int)tf.TF_StringGetSize(name), tf.TF_StringGetDataPointer(name));
    const Restore function = restore;
    const int64_t state = function ? function(path, message, sizeof message) : 0;
    if (!state && !message[0] && (stat(path, &status) || status.st_size < INPUT(int64_t, 1)[i]))
      snprintf(message, sizeof message,
               "%s: this converted copy was deleted or cut, and only the process that opened the corpus can make it "
               "again. Start the epoch again there.", path);
    states += state;
  }
  *out = states;
  return message[0] ? message : NULL;
}

COMPUTE(restore_kernel)

__attribute__((constructor)) static void register_ops(void) {
  if (tf_resolve()) tf_register("TfaudioRestore", restore_kernel_compute, LIST("paths: string", "sizes: int64"), LIST("state: int64"));
}
