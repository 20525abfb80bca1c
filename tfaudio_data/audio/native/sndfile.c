/* Decoding with libsndfile, from the copy that the `soundfile` package has loaded. */
#include <stdio.h>

#include "audio.h"

typedef struct {
  int64_t frames;
  int rate, channels, format, sections, seekable;
} Info;

typedef struct {
  Bytes bytes;
  int64_t size, at;
} Memory;

typedef struct {
  int64_t (*size)(void *);
  int64_t (*seek)(int64_t, int, void *);
  int64_t (*read)(void *, int64_t, void *);
  int64_t (*write)(const void *, int64_t, void *);
  int64_t (*tell)(void *);
} Callbacks;

static struct {
  void *(*open)(Callbacks *, int, Info *, void *);
  int64_t (*read)(void *, float *, int64_t);
  int64_t (*seek)(void *, int64_t, int);
  int (*close)(void *);
} sf;

enum { READ_MODE = 0x10, FORMAT_MASK = 0x0FFF0000, OGG = 0x200000, MPEG = 0x230000, CHUNK_VALUES = 1 << 15 };

/* Takes the addresses of sf_open_virtual, sf_readf_float, sf_seek and sf_close. */
EXPORT void tfaudio_use_sndfile(void *open, void *read, void *seek, void *close) {
  sf.open = open, sf.read = read, sf.seek = seek, sf.close = close;
}

static int64_t memory_size(void *memory) { return ((Memory *)memory)->size; }
static int64_t memory_tell(void *memory) { return ((Memory *)memory)->at; }

static int64_t memory_seek(int64_t offset, int whence, void *user) {
  Memory *memory = user;
  int64_t at;
  if (__builtin_add_overflow(whence == SEEK_SET ? 0 : whence == SEEK_CUR ? memory->at : memory->size, offset, &at) ||
      at < 0)
    return -1;
  return memory->at = at;
}

static int64_t memory_read(void *out, int64_t count, void *user) {
  Memory *memory = user;
  if (count > memory->size - memory->at) count = memory->size - memory->at;
  if (count <= 0) return 0;
  int64_t real = (int64_t)memory->bytes.size - memory->at;
  real = real < 0 ? 0 : real < count ? real : count;
  if (real) memcpy(out, memory->bytes.data + memory->at, real);
  memset((char *)out + real, 0, count - real);
  memory->at += count;
  return count;
}

static int read_frames(Audio *audio, void *file, const Info *info, size_t size, SndfileHints hints) {
  int format = info->format & FORMAT_MASK;
  if (format == MPEG && !hints.frames) return UNKNOWN;
  if (audio_set_format(audio, info->rate, info->channels)) return -1;
  int64_t first = audio->position, total = hints.frames ? hints.frames : info->frames;
  /* The others count their frames from the size of the data. */
  if (audio->is_measuring && format != OGG && total / 200 < (int64_t)size) return audio->position += total, 0;
  /* Lossy codecs need a run-up, and libsndfile's seeks in Ogg streams are not exact. */
  int64_t skip = audio->start - first - (format == MPEG ? 2 * info->rate : 0);
  if (skip > 0 && skip < total && format != OGG && info->seekable) {
    if (sf.seek(file, skip, SEEK_SET) != skip) return audio_fail(audio, "is damaged: its span cannot be found");
    audio->position += skip;
  }
  while (audio->position < audio->stop && audio->position - first < total) {
    int64_t left = total - (audio->position - first), wanted = CHUNK_VALUES / info->channels;
    if (wanted > left) wanted = left;
    float *out = audio_room(audio, wanted);
    if (!out) return -1;
    int64_t count = sf.read(file, out, wanted);
    if (count <= 0) {
      if (format == OGG) break; /* its pages are whole, and its length is a guess from their granule positions */
      return audio_fail(audio, "is damaged: it decodes to %lld samples, but its header says %lld",
                        (long long)(total - left), (long long)total);
    }
    if (audio_check_finite(audio, out, count * info->channels)) return -1;
    audio_commit(audio, count);
  }
  return 0;
}

int sndfile_decode(Audio *audio, Bytes bytes, SndfileHints hints) {
  if (!sf.open) return audio_fail(audio, "needs libsndfile, which is not loaded");
  Callbacks callbacks = {memory_size, memory_seek, memory_read, NULL, memory_tell};
  Memory memory = {bytes, bytes.size + hints.padding, 0};
  Info info = {0};
  void *file = sf.open(&callbacks, READ_MODE, &info, &memory);
  if (!file) return UNKNOWN;
  int result = read_frames(audio, file, &info, bytes.size, hints);
  sf.close(file);
  return result;
}
