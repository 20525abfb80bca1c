/* audio/containers.py has the same rules. */
#include "track.h"

static int cut_short(Audio *audio, Bytes bytes, uint64_t claimed) {
  return audio_fail(audio, "is cut short: it holds %zu bytes, but its header says %llu", bytes.size, (unsigned long long)claimed);
}

static int check_mp4(Audio *audio, Bytes bytes) {
  int has_index = 0, is_stream = 0;
  for (uint64_t at = 0, size; at + 8 <= bytes.size; at += size) {
    size = read_be(bytes.data + at, 4);
    if (size == 1 && at + 16 <= bytes.size) size = read_be(bytes.data + at + 8, 8);
    const int is_index = starts_with(bytes, at + 4, "moov");
    has_index |= is_index, is_stream |= starts_with(bytes, at + 4, "moof");
    if (size < 8) break;
    if (size <= bytes.size - at) continue;
    if (!is_stream && (is_index || starts_with(bytes, at + 4, "mdat"))) return cut_short(audio, bytes, at + size);
    break;
  }
  return has_index ? 0 : audio_fail(audio, "is cut short or unfinished: it is MP4 without an index (the moov box)");
}

/* Of the EBML number at `at`; 0 if there is none. */
static int number_size(Bytes bytes, size_t at) {
  const int size = at < bytes.size && bytes.data[at] ? __builtin_clz(bytes.data[at]) - 23 : 0;
  return at + size <= bytes.size ? size : 0;
}

/* The segment's elements, and those of its clusters, have to follow each other to its end. */
static int check_matroska(Audio *audio, Bytes bytes) {
  enum { SEGMENT = 0x18538067, CLUSTER = 0x1F43B675, MAX_HEADER = 12 };
  int is_stream = 0; /* its size was never filled in, and it may stop anywhere */
  for (uint64_t at = 0, end = bytes.size; at < end;) {
    const int id_size = number_size(bytes, at), size_size = id_size ? number_size(bytes, at + id_size) : 0;
    if (!size_size && is_stream && end - at < MAX_HEADER) break;
    if (!size_size || id_size > 4) return audio_fail(audio, "is cut short or damaged: its Matroska elements break off");
    const uint64_t id = read_be(bytes.data + at, id_size), unknown = (1ULL << 7 * size_size) - 1;
    const uint64_t size = read_be(bytes.data + at + id_size, size_size) & unknown;
    at += id_size + size_size;
    if (id == SEGMENT && !(is_stream = size == unknown) && (end = at + size) > bytes.size) return cut_short(audio, bytes, end);
    if (id != SEGMENT && id != CLUSTER) at += size;
    if (at > end && !is_stream) return audio_fail(audio, "is cut short or damaged: its Matroska elements break off");
  }
  return 0;
}

int check_whole(Audio *audio, Bytes bytes, const char *container) {
  if (starts_with(bytes, 0, "RIFF") && starts_with(bytes, 8, "AVI ")) {
    const uint64_t size = read_le(bytes.data + 4, 4);
    return size != 0xFFFFFFFF && size > bytes.size ? cut_short(audio, bytes, size + 8) : 0;
  }
  if (!container) return 0;
  return !strcmp(container, "mov") ? check_mp4(audio, bytes) : !strcmp(container, "matroska") ? check_matroska(audio, bytes) : 0;
}
