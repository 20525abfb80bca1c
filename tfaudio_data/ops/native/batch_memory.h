/* Memory for batches. malloc gives blocks this large back to the system, and faulting them in again
 * takes as long as decoding their audio, so a few are kept. */
#pragma once
#include <stddef.h>

enum { MIN_BATCH_BYTES = 1 << 18 };

void *batch_memory_acquire(size_t size); /* aligned to 64 bytes; NULL if out of memory */
void batch_memory_release(void *data, size_t size, void *unused);
