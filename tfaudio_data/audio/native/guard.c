#include "guard.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_RANGES = 4096, MAX_HANDLERS = 4 };

static struct {
  _Atomic uintptr_t start, end; /* a free range ends at 0 */
  _Atomic int was_cut;
} ranges[MAX_RANGES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction previous;
static uintptr_t page_size;

static int fill_with_zeros(uintptr_t address) {
  int filled = 0;
  for (int i = 0; i < MAX_RANGES; i++) {
    const uintptr_t end = ranges[i].end, page = address & -page_size;
    if (address >= end || address < ranges[i].start || end != ranges[i].end) continue;
    ranges[i].was_cut = 1;
    filled |= mmap((void *)page, end - page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }
  return filled;
}

static void on_bus_error(int number, siginfo_t *info, void *context) {
  const int is_fault = info->si_code == BUS_ADRERR || info->si_code == BUS_ADRALN || info->si_code == BUS_OBJERR;
  if (is_fault && fill_with_zeros((uintptr_t)info->si_addr)) return;
  /* Each of our two libraries has this handler and may follow the other, so the handovers are counted. */
  if (is_fault && info->si_errno++ < MAX_HANDLERS && previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN) {
    if (previous.sa_flags & SA_SIGINFO) previous.sa_sigaction(number, info, context);
    else previous.sa_handler(number);
    return;
  }
  signal(number, SIG_DFL);
  raise(number);
}

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void prepare(void) {
  page_size = sysconf(_SC_PAGESIZE);
  pthread_atfork(take_lock, drop_lock, drop_lock);
}

int tfaudio_guard(const void *address, size_t size) {
  take_lock();
  /* Others, such as Python's faulthandler, may put their handler in front at any time. */
  struct sigaction current, ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_NODEFER};
  if (!sigaction(SIGBUS, NULL, &current) && current.sa_sigaction != on_bus_error)
    previous = current, sigaction(SIGBUS, &ours, NULL);
  int handle = 0;
  while (handle < MAX_RANGES && ranges[handle].end) handle++;
  if (handle < MAX_RANGES) {
    ranges[handle].was_cut = 0;
    ranges[handle].start = (uintptr_t)address;
    ranges[handle].end = (uintptr_t)address + size;
  }
  drop_lock();
  return handle < MAX_RANGES ? handle : -1;
}

int tfaudio_release(int handle) {
  if (handle < 0 || handle >= MAX_RANGES) return 0;
  const int was_cut = ranges[handle].was_cut;
  ranges[handle].end = 0;
  return was_cut;
}
