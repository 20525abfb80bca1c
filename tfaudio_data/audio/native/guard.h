/* Reading a mapped file past its end raises SIGBUS, and any file can shrink while it is mapped. Inside a guarded
 * range such a read finds zeros instead. */
#pragma once
#include "audio.h"

/* Returns a handle, or -1 if too many ranges are guarded at once. */
EXPORT int tfaudio_guard(const void *address, size_t size);
/* Call it before unmapping. Returns whether zeros were put in, so that what was read is not to be used. */
EXPORT int tfaudio_release(int handle);
