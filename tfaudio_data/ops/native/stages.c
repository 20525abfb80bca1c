#include <time.h>

#include "record.h"

EXPORT int64_t tfaudio_stage_nanoseconds[NUM_STAGES];
static __thread int64_t started;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

void stage_start(void) { started = now(); }

void stage_end(Stage stage) {
  int64_t before = started;
  started = now();
  __atomic_fetch_add(&tfaudio_stage_nanoseconds[stage], started - before, __ATOMIC_RELAXED);
}
