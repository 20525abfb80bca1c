/* Zip members, through the system's zlib. It is declared here so that the build needs no headers. */
#include <dlfcn.h>

#include "zip_member.h"

typedef struct {
  const uint8_t *in;
  unsigned in_left;
  unsigned long in_total;
  uint8_t *out;
  unsigned out_left;
  unsigned long out_total;
  void *message, *state, *allocate, *release, *opaque;
  int data_type;
  unsigned long adler, reserved;
} Stream;
enum { RAW_DEFLATE = -15, OK = 0, STREAM_END = 1, MEMORY_ERROR = -4 };

#ifdef __APPLE__
#define ZLIB "libz.1.dylib"
#else
#define ZLIB "libz.so.1"
#endif

static int (*start)(Stream *, int, const char *, int), (*run)(Stream *, int), (*end)(Stream *);
static unsigned long (*checksum)(unsigned long, const uint8_t *, unsigned);

__attribute__((constructor)) static void load(void) {
  void *library = dlopen(ZLIB, RTLD_NOW);
  if (!library) return;
  start = dlsym(library, "inflateInit2_"), run = dlsym(library, "inflate"), end = dlsym(library, "inflateEnd");
  checksum = dlsym(library, "crc32");
}

/* Memory grows with the data that comes out, not with the size that the directory claims. */
static int inflate_member(Audio *audio, Bytes *bytes, size_t size, Buffer *memory) {
  Stream stream = {.in = bytes->data, .in_left = bytes->size};
  int status = start(&stream, RAW_DEFLATE, "1", sizeof stream);
  for (size_t room = 2 * bytes->size + 4096; status == OK && stream.out_total <= size; room *= 2) {
    if (room > size + 1) room = size + 1;
    if (!buffer_reserve(memory, room)) {
      status = MEMORY_ERROR;
      break;
    }
    stream.out = (uint8_t *)memory->data + stream.out_total, stream.out_left = room - stream.out_total;
    status = run(&stream, 0);
  }
  end(&stream);
  *bytes = (Bytes){memory->data, stream.out_total};
  if (status == MEMORY_ERROR) return audio_fail(audio, "does not fit into memory: it inflates to %zu bytes", size);
  return status == STREAM_END && stream.out_total == size ? 0 : audio_fail(audio, "is damaged: its zip member does not inflate");
}

int zip_member_open(Audio *audio, Bytes *bytes, int64_t inflated_size, uint32_t crc, Buffer *memory) {
  if (!start || !run || !end || !checksum) return audio_fail(audio, "needs the system's zlib (" ZLIB "), which is missing");
  if (bytes->size > MAX_STORED_BYTES || inflated_size > MAX_STORED_BYTES) return audio_fail(audio, "is over the limit of 2 GiB");
  if (inflated_size > 0 && inflate_member(audio, bytes, inflated_size, memory)) return -1;
  return checksum(0, bytes->data, bytes->size) == crc ? 0 : audio_fail(audio, "is damaged: its zip member fails its checksum");
}
