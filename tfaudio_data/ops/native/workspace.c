/* Workspaces outlive tf.data's threads, which are new in every epoch. */
#include <pthread.h>
#include <stdlib.h>

#include "record.h"

enum { MAX_KEPT_BYTES = 64 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Workspace *idle;

Workspace *workspace_acquire(void) {
  pthread_mutex_lock(&lock);
  Workspace *workspace = idle;
  if (workspace) idle = workspace->next;
  pthread_mutex_unlock(&lock);
  return workspace ? workspace : calloc(1, sizeof *workspace);
}

void workspace_release(Workspace *workspace) {
  Buffer *buffers[] = {&workspace->audio.samples, &workspace->audio.scratch, &workspace->stored, &workspace->inflated,
                       &workspace->resampled};
  for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
    if (buffers[i]->capacity > MAX_KEPT_BYTES) buffer_free(buffers[i]);
  pthread_mutex_lock(&lock);
  workspace->next = idle, idle = workspace;
  pthread_mutex_unlock(&lock);
}
