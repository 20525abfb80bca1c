#include <pthread.h>
#include <stdlib.h>

#include "crc.h"
#include "track.h"

enum { BUCKETS = 1 << 14, MAX_KEPT_BYTES = 256 << 20, END_BYTES = 1 << 14, STRIPES = 32, STRIPE_BYTES = 256 };

typedef struct Recording {
  struct Recording *next;
  uint64_t key;
  size_t count;
  Landmark landmarks[];
} Recording;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Recording *buckets[BUCKETS];
static size_t kept_bytes;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }
__attribute__((constructor)) static void prepare(void) { pthread_atfork(take_lock, drop_lock, drop_lock); }

/* The size, and a checksum of both ends and of stripes between them. */
uint64_t landmarks_key(Bytes bytes) {
  uint32_t sum = 1;
  for (size_t i = 0; i <= STRIPES; i++) {
    size_t size = i % STRIPES ? STRIPE_BYTES : END_BYTES;
    if (size > bytes.size) size = bytes.size;
    sum = crc_update(&CRC_OGG, sum, bytes.data + (bytes.size - size) * i / STRIPES, size);
  }
  return (uint64_t)bytes.size << 32 | sum;
}

static size_t size_of(size_t count) { return sizeof(Recording) + count * sizeof(Landmark); }

static Recording *recording_of(uint64_t key) {
  Recording *recording = buckets[key % BUCKETS];
  while (recording && recording->key != key) recording = recording->next;
  return recording;
}

void landmarks_keep(uint64_t key, const Landmark *landmarks, size_t count) {
  take_lock();
  for (size_t i = key % BUCKETS; kept_bytes > MAX_KEPT_BYTES; i = (i + 1) % BUCKETS)
    for (Recording *old; (old = buckets[i]); free(old)) buckets[i] = old->next, kept_bytes -= size_of(old->count);
  Recording *recording = recording_of(key) ? NULL : malloc(size_of(count));
  if (recording) {
    *recording = (Recording){buckets[key % BUCKETS], key, count};
    if (count) memcpy(recording->landmarks, landmarks, count * sizeof *landmarks);
    buckets[key % BUCKETS] = recording, kept_bytes += size_of(count);
  }
  drop_lock();
}

int landmarks_find(uint64_t key, int64_t position, Landmark *found) {
  take_lock();
  const Recording *recording = recording_of(key);
  for (size_t i = 0; recording && i < recording->count && recording->landmarks[i].position <= position; i++)
    *found = recording->landmarks[i];
  drop_lock();
  return recording != NULL;
}
