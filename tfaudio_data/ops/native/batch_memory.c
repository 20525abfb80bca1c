#include "batch_memory.h"

#include <pthread.h>
#include <sys/mman.h>

enum { HEADER_BYTES = 64, STEP_BYTES = 2 << 20, MAX_IDLE_BYTES = 96 << 20 };

typedef struct Block {
  size_t size;
  struct Block *next;
} Block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Block *idle; /* the most recently used first */

void *batch_memory_acquire(size_t size) {
  size += HEADER_BYTES;
  pthread_mutex_lock(&lock);
  Block **link = &idle;
  /* A small tensor that is kept for long must not hold a large block. */
  while (*link && ((*link)->size < size || (*link)->size > 2 * size + STEP_BYTES)) link = &(*link)->next;
  Block *block = *link;
  if (block) *link = block->next;
  pthread_mutex_unlock(&lock);
  if (!block) {
    /* Batches differ a little in size. Pages of the margin cost nothing until they are touched. */
    size = (size + size / 8 + STEP_BYTES - 1) / STEP_BYTES * STEP_BYTES;
    block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return NULL;
    block->size = size;
  }
  return (char *)block + HEADER_BYTES;
}

void batch_memory_release(void *data, size_t size, void *unused) {
  (void)size, (void)unused;
  Block *block = (Block *)((char *)data - HEADER_BYTES);
  pthread_mutex_lock(&lock);
  block->next = idle, idle = block;
  for (size_t kept = 0; block->next && (kept += block->next->size) <= MAX_IDLE_BYTES;) block = block->next;
  Block *surplus = block->next;
  block->next = NULL;
  pthread_mutex_unlock(&lock);
  while ((block = surplus)) {
    surplus = block->next;
    munmap(block, block->size);
  }
}
