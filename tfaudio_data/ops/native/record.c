#include "record.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "crc.h"
#include "zip_member.h"

enum { MAP_FROM_BYTES = 1 << 20 };

static int read_range(Audio *audio, int file, int64_t offset, Bytes *bytes, Buffer *memory) {
  if (bytes->size > MAX_STORED_BYTES) return audio_fail(audio, "is over the limit of 2 GiB");
  uint8_t *data = buffer_reserve(memory, bytes->size);
  if (!data) return audio_fail(audio, "does not fit into memory");
  for (size_t done = 0; done < bytes->size;) {
    ssize_t count = pread(file, data + done, bytes->size - done, offset + done);
    if (count > 0) done += count;
    else if (!count) return audio_fail(audio, "is cut short: it lies past the end of the file");
    else if (errno != EINTR) return audio_fail(audio, "cannot be read: %s", strerror(errno));
  }
  bytes->data = data;
  return 0;
}

static int decode(Workspace *workspace, int file, const Record *record, int64_t file_size) {
  Audio *audio = &workspace->audio;
  int whole_file = record->size < 0, is_span = record->start >= 0;
  Bytes bytes = {NULL, whole_file ? file_size : record->size};
  /* Of a long recording, only the pages that the span needs are touched. */
  void *mapped = MAP_FAILED;
  if (whole_file && is_span && file_size > MAP_FROM_BYTES) mapped = mmap(NULL, file_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (mapped != MAP_FAILED) bytes.data = mapped;
  else if (read_range(audio, file, record->offset, &bytes, &workspace->stored)) return -1;
  stage_end(READING);

  int failed = record->crc >= 0 && zip_member_open(audio, &bytes, record->inflated_size, record->crc, &workspace->inflated);
  failed = failed || audio_decode(audio, bytes.data, bytes.size, is_span ? record->start : 0, is_span ? record->num_samples : -1);
  if (mapped != MAP_FAILED) munmap(mapped, file_size);
  if (failed) return -1;
  if (audio->frames != record->num_samples || audio->rate != record->sample_rate || audio->channels != record->channels)
    return audio_fail(audio, "has changed since it was indexed: it has %lld samples in %d channel(s) at %d Hz, not %lld in %d at %d Hz",
                      (long long)audio->frames, audio->channels, audio->rate, (long long)record->num_samples,
                      (int)record->channels, (int)record->sample_rate);
  return 0;
}

static void make_mono(Audio *audio, int64_t channel) {
  float *samples = audio->samples.data;
  const int channels = audio->channels;
  const int64_t frames = audio->frames;
  if (channels == 1) return;
  if (channel >= 0) {
    for (int64_t i = 0; i < frames; i++) samples[i] = samples[i * channels + channel];
  } else if (channels == 2) {
    _Pragma("GCC ivdep") for (int64_t i = 0; i < frames; i++) samples[i] = (samples[2 * i] + samples[2 * i + 1]) / 2;
  } else {
    for (int64_t i = 0; i < frames; i++) {
      float sum = 0;
      for (int j = 0; j < channels; j++) sum += samples[i * channels + j];
      samples[i] = sum / channels;
    }
  }
}

static int load_from(Workspace *workspace, int file, const Record *record, int cache) {
  Audio *audio = &workspace->audio;
  struct stat status;
  if (fstat(file, &status)) return audio_fail(audio, "cannot be read: %s", strerror(errno));
  int64_t version[2] = {status.st_size, status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec};
  if (record->file_size >= 0 && (version[0] != record->file_size || version[1] != record->file_mtime_ns))
    return audio_fail(audio, "lies in a shard that has changed since it was indexed");

  int cached = cache >= 0 && record->cache_offset >= 0;
  uint32_t stamp = crc_update(&CRC_OGG, 1, (const uint8_t *)version, sizeof version);
  if (cached && buffer_reserve(&audio->samples, record->num_samples * sizeof(float)) &&
      cache_read(cache, record->cache_offset, stamp, audio->samples.data, record->num_samples)) {
    stage_end(READING);
    return 0;
  }
  if (decode(workspace, file, record, status.st_size)) return -1;
  make_mono(audio, record->channel);
  stage_end(DECODING);
  if (cached) cache_write(cache, record->cache_offset, stamp, audio->samples.data, record->num_samples);
  stage_end(READING);
  return 0;
}

int record_load(Workspace *workspace, Bytes path, const Record *record, int cache) {
  if (record->channel >= record->channels) return audio_fail(&workspace->audio, "has no channel %d", (int)record->channel);
  char name[PATH_MAX];
  snprintf(name, sizeof name, "%.*s", path.size < PATH_MAX ? (int)path.size : 0, path.data);
  int file = open(name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return audio_fail(&workspace->audio, "cannot be read: %s", strerror(errno));
  int result = load_from(workspace, file, record, cache);
  close(file);
  return result;
}
