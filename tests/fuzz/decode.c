/* The libFuzzer target for all C that reads bytes. An input is a byte of options, two that place a
 * span, and then the data. run.py names the libraries in the environment. */
#include <dlfcn.h>
#include <stdlib.h>

#include "audio.h"
#include "zip_member.h"

enum { CHECK_SUMS = 1, PORTABLE = 2, SPAN = 4, ZIPPED = 8 };
int fuzz_checks_sums;
int tfaudio_use_simd(int wanted), tfaudio_use_ffmpeg(void *library);
void tfaudio_use_sndfile(void *open, void *read, void *seek, void *close);

/* libsndfile 1.2.2 loses 6 kB when it refuses a Vorbis header. */
const char *__lsan_default_suppressions(void) { return "leak:libsndfile"; }

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  void *sndfile = dlopen(getenv("FUZZ_SNDFILE"), RTLD_NOW), *codec = dlopen(getenv("FUZZ_AVFORMAT"), RTLD_NOW);
  if (!sndfile || !codec || !tfaudio_use_ffmpeg(codec)) abort();
  ((void (*)(size_t))dlsym(codec, "av_max_alloc"))(1 << 26); /* FFmpeg believes the sizes of tables */
  tfaudio_use_sndfile(dlsym(sndfile, "sf_open_virtual"), dlsym(sndfile, "sf_readf_float"), dlsym(sndfile, "sf_seek"),
                      dlsym(sndfile, "sf_close"));
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static Audio audio; /* reused, as in a workspace */
  if (size < 3) return 0;
  const int options = data[0], number = read_le(data + 1, 2);
  fuzz_checks_sums = options & CHECK_SUMS;
  tfaudio_use_simd(!(options & PORTABLE));
  Bytes bytes = {data + 3, size - 3};
  Buffer inflated = {0};
  /* Exact sizes let the sanitizer see every overrun. */
  buffer_free(&audio.samples);
  if (options & ZIPPED) zip_member_open(&audio, &bytes, (int64_t)number << (options >> 4), 0, &inflated);
  int64_t start = options & SPAN ? number : 0, count = options & SPAN ? 1 + (options >> 4) * 300 : -1;
  audio.identity = number & 4;
  /* The first span of a recording makes its survey, and later ones take other ways. */
  if (options & SPAN && !(number & 1)) audio_decode(&audio, bytes.data, bytes.size, start, count);
  audio.is_plain = number & 1;
  if (!audio_decode(&audio, bytes.data, bytes.size, start, count)) {
    if (audio.frames < 1 || (count > 0 && audio.frames != count)) abort();
    if (audio_check_finite(&audio, audio.samples.data, audio.frames * audio.channels)) abort();
  }
  if (options & SPAN && number & 2) audio_measure(&audio, bytes.data, bytes.size);
  buffer_free(&inflated);
  return 0;
}
