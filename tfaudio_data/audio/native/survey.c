#include "survey.h"

#include <pthread.h>
#include <stdlib.h>

#include "crc.h"

enum { BUCKETS = 1 << 14, MAX_KEPT_BYTES = 512 << 20, END_BYTES = 1 << 12, STRIPES = 32, STRIPE_BYTES = 256 };

typedef struct {
  uint64_t identity, size, sum, decoder;
} Key;

typedef struct Recording {
  struct Recording *next;
  Key key;
  size_t count, size;
  uint8_t data[]; /* the landmarks, then the summary */
} Recording;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Recording *buckets[BUCKETS];
static size_t kept_bytes;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }
__attribute__((constructor)) static void prepare(void) { pthread_atfork(take_lock, drop_lock, drop_lock); }

/* The checksum is of both ends. Bytes without an identity are told apart by stripes between those as well. */
static Key key_of(const Audio *audio, Bytes bytes, const Survey *survey) {
  uint32_t sum = 1;
  for (size_t i = 0; i <= STRIPES; i += audio->identity ? STRIPES : 1) {
    size_t size = i % STRIPES ? STRIPE_BYTES : audio->identity ? END_BYTES : 4 * END_BYTES;
    if (size > bytes.size) size = bytes.size;
    sum = crc_update(&CRC_OGG, sum, bytes.data + (bytes.size - size) * i / STRIPES, size);
  }
  return (Key){audio->identity, bytes.size, sum, (uintptr_t)survey->pass};
}

static size_t bucket_of(Key key) { return (key.sum ^ key.identity) % BUCKETS; }

static Recording *recording_of(Key key) {
  Recording *recording = buckets[bucket_of(key)];
  while (recording && memcmp(&recording->key, &key, sizeof key)) recording = recording->next;
  return recording;
}

/* Another thread may have made the same pass meanwhile. */
static Recording *keep(Key key, const Survey *survey) {
  const size_t noted = survey->count * survey->landmark_size, size = sizeof(Recording) + noted + survey->summary_size;
  Recording *recording = recording_of(key);
  if (recording || !(recording = malloc(size))) return recording;
  for (size_t i = bucket_of(key); kept_bytes > MAX_KEPT_BYTES; i = (i + 1) % BUCKETS)
    for (Recording *old; (old = buckets[i]); free(old)) buckets[i] = old->next, kept_bytes -= old->size;
  *recording = (Recording){buckets[bucket_of(key)], key, survey->count, size};
  if (noted) memcpy(recording->data, survey->noted.data, noted);
  if (survey->summary_size) memcpy(recording->data + noted, survey->summary, survey->summary_size);
  kept_bytes += size;
  return buckets[bucket_of(key)] = recording;
}

static void answer(const Recording *recording, Survey *survey, int64_t position) {
  const size_t size = survey->landmark_size;
  size_t low = 0, high = recording->count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if ((int64_t)read_le(recording->data + middle * size, 8) <= position) low = middle + 1;
    else high = middle;
  }
  if (low) memcpy(survey->landmark, recording->data + (low - 1) * size, size);
  if (survey->summary_size) memcpy(survey->summary, recording->data + recording->count * size, survey->summary_size);
}

int survey_note(Audio *counter, Survey *survey, const void *landmark) {
  uint8_t *noted = buffer_reserve(&survey->noted, (survey->count + 1) * survey->landmark_size);
  if (!noted) return audio_fail(counter, NO_ROOM);
  memcpy(noted + survey->count++ * survey->landmark_size, landmark, survey->landmark_size);
  return 0;
}

int survey_recall(const Audio *audio, Bytes bytes, Survey *survey, int64_t position) {
  const Key key = key_of(audio, bytes, survey);
  take_lock();
  const Recording *recording = recording_of(key);
  if (recording) answer(recording, survey, position);
  drop_lock();
  return recording != NULL;
}

int survey_look_up(Audio *audio, Bytes bytes, Survey *survey, int64_t position) {
  if (survey_recall(audio, bytes, survey, position)) return 0;
  const Key key = key_of(audio, bytes, survey);
  Audio counter = {.stop = INT64_MAX, .is_measuring = 1};
  survey->pass(&counter, bytes, survey);
  audio_free(&counter);
  take_lock();
  const Recording *recording = strcmp(counter.error, NO_ROOM) ? keep(key, survey) : NULL;
  if (recording) answer(recording, survey, position);
  drop_lock();
  buffer_free(&survey->noted);
  return recording ? 0 : audio_fail(audio, NO_ROOM);
}
