#include "record.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "crc.h"
#include "guard.h"
#include "zip_member.h"

enum { MAP_FROM_BYTES = 1 << 20 };

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

/* An open file, and the record's pieces in it, if it has any. */
typedef struct {
  int file;
  Bytes pieces;
} Place;

static int read_range(Audio *audio, int file, int64_t offset, uint8_t *data, int64_t size) {
  for (int64_t done = 0; done < size;) {
    ssize_t count = pread(file, data + done, size - done, offset + done);
    if (count > 0) done += count;
    else if (!count) return audio_fail(audio, "is cut short: it lies past the end of the file");
    else if (errno != EINTR) return audio_fail(audio, "cannot be read: %s", strerror(errno));
  }
  return 0;
}

/* Reads `bytes->size` of the record's bytes, from the one at `skip`. */
static int read_record(Workspace *workspace, Place place, const Record *record, int64_t skip, Bytes *bytes) {
  Audio *audio = &workspace->audio;
  if (bytes->size > MAX_STORED_BYTES) return audio_fail(audio, "is over the limit of 2 GiB");
  uint8_t *data = buffer_reserve(&workspace->stored, bytes->size);
  if (!(bytes->data = data)) return audio_fail(audio, NO_ROOM);
  if (!place.pieces.size) return read_range(audio, place.file, record->offset + skip, data, bytes->size);
  int64_t left = bytes->size;
  for (size_t at = 0; left && at + 16 <= place.pieces.size; at += 16) {
    int64_t offset = read_le(place.pieces.data + at, 8), size = read_le(place.pieces.data + at + 8, 8);
    if (offset < 0 || size < 0 || (offset | size) >> 62) break;
    int64_t passed = skip < size ? skip : size, count = size - passed < left ? size - passed : left;
    if (read_range(audio, place.file, offset + passed, data, count)) return -1;
    skip -= passed, data += count, left -= count;
  }
  return left ? audio_fail(audio, "has a damaged index: its pieces do not add up") : 0;
}

static int decode_raw(Workspace *workspace, Place place, const Record *record) {
  const int is_float = record->codec >= CODEC_FLOAT32;
  const int width = record->codec == CODEC_INT16 ? 2 : record->codec == CODEC_FLOAT64 ? 8 : 4;
  const int64_t frame_size = width * record->channels, first = record->start > 0 ? record->start : 0;
  if (record->num_samples < 0 || record->size / frame_size - first < record->num_samples)
    return audio_fail(&workspace->audio, "ends before its span does");
  Bytes bytes = {NULL, record->num_samples * frame_size};
  if (read_record(workspace, place, record, first * frame_size, &bytes)) return -1;
  stage_end(READING);
  return audio_decode_raw(&workspace->audio, bytes, (RawFormat){is_float, width, record->sample_rate, record->channels}, 0, -1);
}

static int decode_bytes(Audio *audio, Bytes bytes, const Record *record) {
  const int is_span = record->start >= 0;
  stage_end(READING);
  audio->is_plain = record->codec == CODEC_VORBIS || record->codec == CODEC_OPUS;
  return audio_decode(audio, bytes.data, bytes.size, is_span ? record->start : 0, is_span ? record->num_samples : -1);
}

/* Of a long recording, only the pages that the span needs are touched. A zip's checksum is of the whole member, so it
 * is left out. Returns NOT_MAPPED if the bytes have to be read instead. */
enum { NOT_MAPPED = 1 };
static int decode_mapped(Audio *audio, int file, const Record *record, size_t size) {
  const int64_t slack = record->offset % sysconf(_SC_PAGESIZE), mapped_size = slack + size;
  struct stat before, after;
  if (fstat(file, &before) || record->offset > before.st_size - (int64_t)size) return NOT_MAPPED;
  uint8_t *mapped = mmap(NULL, mapped_size, PROT_READ, MAP_PRIVATE, file, record->offset - slack);
  if (mapped == MAP_FAILED) return NOT_MAPPED;
  const int guard = tfaudio_guard(mapped, mapped_size);
  int status = guard < 0 ? NOT_MAPPED : decode_bytes(audio, (Bytes){mapped + slack, size}, record);
  if (tfaudio_release(guard) || fstat(file, &after) || after.st_size != before.st_size ||
      memcmp(&after.st_mtim, &before.st_mtim, sizeof after.st_mtim))
    status = audio_fail(audio, "has changed while it was read");
  munmap(mapped, mapped_size);
  return status;
}

static int decode(Workspace *workspace, Place place, const Record *record, int64_t file_size) {
  Audio *audio = &workspace->audio;
  if (record->codec >= CODEC_INT16) return decode_raw(workspace, place, record);
  Bytes bytes = {NULL, record->size < 0 ? file_size : record->size};
  const int may_map = record->start >= 0 && bytes.size > MAP_FROM_BYTES && !record->inflated_size && !place.pieces.size;
  int failed = may_map ? decode_mapped(audio, place.file, record, bytes.size) : NOT_MAPPED;
  if (failed == NOT_MAPPED)
    failed = read_record(workspace, place, record, 0, &bytes) ||
             (record->crc >= 0 && zip_member_open(audio, &bytes, record->inflated_size, record->crc, &workspace->inflated)) ||
             decode_bytes(audio, bytes, record);
  if (failed) return -1;
  const int64_t rate = record->stored_rate ? record->stored_rate : record->sample_rate;
  if (audio->frames != record->num_samples || audio->rate != rate || audio->channels != record->channels)
    return audio_fail(audio, "has changed since it was indexed: it has %lld samples in %d channel(s) at %d Hz, not %lld in %d at %d Hz",
                      (long long)audio->frames, audio->channels, audio->rate, (long long)record->num_samples,
                      (int)record->channels, (int)rate);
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

static int load_from(Workspace *workspace, const char *name, Place place, const Record *record, int cache) {
  Audio *audio = &workspace->audio;
  struct stat status;
  if (fstat(place.file, &status)) return audio_fail(audio, "cannot be read: %s", strerror(errno));
  int64_t version[2] = {status.st_size, status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec};
  const int is_shard = record->file_mtime_ns != -1; /* of a loose file, only the size is known */
  if (record->file_size >= 0 && (version[0] != record->file_size || (is_shard && version[1] != record->file_mtime_ns)))
    return audio_fail(audio, "lies in a %s that has changed since it was indexed", is_shard ? "shard" : "file");

  int cached = cache >= 0 && record->cache_offset >= 0;
  uint32_t stamp = crc_update(&CRC_OGG, 1, (const uint8_t *)version, sizeof version);
  if (cached && buffer_reserve(&audio->samples, record->num_samples * sizeof(float)) &&
      cache_read(cache, record->cache_offset, stamp, audio->samples.data, record->num_samples)) {
    stage_end(READING);
    return 0;
  }
  /* A file without a link holds the downloads of one batch, and so says nothing about them. */
  const uint64_t source = crc_update(&CRC_OGG, stamp, (const uint8_t *)name, strlen(name));
  audio->identity = status.st_nlink ? (source << 32) + record->offset : 0;
  if (decode(workspace, place, record, status.st_size)) return -1;
  make_mono(audio, record->channel);
  stage_end(DECODING);
  if (cached) cache_write(cache, record->cache_offset, stamp, audio->samples.data, record->num_samples);
  stage_end(READING);
  return 0;
}

int record_load(Workspace *workspace, Bytes path, const Record *record, int cache) {
  if (record->channel >= record->channels) return audio_fail(&workspace->audio, "has no channel %d", (int)record->channel);
  if (record->channels < 1 || record->channels > MAX_CHANNELS) return audio_fail(&workspace->audio, "has a damaged index");
  if (record->codec == CODEC_NONE)
    return audio_fail(&workspace->audio, "has no audio, only stored features, which features=\"stored\" gives");
  char name[PATH_MAX];
  const size_t size = strnlen((const char *)path.data, path.size);
  snprintf(name, sizeof name, "%.*s", size < PATH_MAX ? (int)size : 0, path.data);
  int file = open(name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return audio_fail(&workspace->audio, "cannot be read: %s", strerror(errno));
  const size_t name_size = size + (size < path.size);
  int result = load_from(workspace, name, (Place){file, bytes_from(path, name_size)}, record, cache);
  close(file);
  return result;
}
