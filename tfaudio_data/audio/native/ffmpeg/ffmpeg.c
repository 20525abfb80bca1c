#include "ffmpeg.h"

#include <dlfcn.h>

enum { QUIET = -8 };
struct Av av;

int tfaudio_use_ffmpeg(void *library) {
#define AV_RESOLVE(result, name, ...) &&(av.name = dlsym(library, #name))
  av.is_loaded = library AV_FUNCTIONS(AV_RESOLVE);
  if (av.is_loaded) av.av_log_set_level(QUIET); /* as importing `av` does */
  return av.is_loaded;
}
