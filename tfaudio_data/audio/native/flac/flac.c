/* A FLAC stream: its metadata, the order of its frames, and seeking. */
#include "flac.h"

enum { VORBIS_COMMENT = 4 };

static int read_metadata(Audio *audio, Bytes *bytes, FlacStream *stream) {
  if (bytes->size < 42) return audio_fail(audio, "is cut short: it ends inside its FLAC header");
  if ((bytes->data[4] & 127) || read_be(bytes->data + 5, 3) != 34)
    return audio_fail(audio, "is damaged: its FLAC header has no STREAMINFO");
  uint64_t packed = read_be(bytes->data + 18, 8);
  *stream = (FlacStream){.rate = packed >> 44,
                         .channels = (packed >> 41 & 7) + 1,
                         .depth = (packed >> 36 & 31) + 1,
                         .min_block = read_be(bytes->data + 8, 2),
                         .max_block = read_be(bytes->data + 10, 2),
                         .total = packed & 0xFFFFFFFFF};
  if (stream->depth < 4) return audio_fail(audio, "is damaged: its FLAC header claims %d bits", stream->depth);
  size_t at = 4;
  for (int last = 0; !last;) {
    if (at + 4 > bytes->size || read_be(bytes->data + at + 1, 3) > bytes->size - at - 4)
      return audio_fail(audio, "is cut short: it ends inside its FLAC header");
    last = bytes->data[at] >> 7;
    stream->is_from_ffmpeg |= (bytes->data[at] & 127) == VORBIS_COMMENT && (starts_with(*bytes, at + 8, "Lavf") || starts_with(*bytes, at + 8, "ffmpeg"));
    at += 4 + read_be(bytes->data + at + 1, 3);
  }
  *bytes = bytes_from(*bytes, at);
  return audio_set_format(audio, stream->rate, stream->channels);
}

/* The offset of the first frame in [from, to), or `to`. Audio can look like a header, so with a `queue` the whole
 * frame has to pass its checksum; few are tried, so that crafted data cannot make this quadratic. */
static size_t find_frame(Bytes bytes, size_t from, size_t to, const FlacStream *stream, FlacFrame *frame,
                         FlacQueue *queue) {
  for (int tries = 8; (from = find_byte(bytes, from, to, 0xFF)) < to && tries; from++) {
    if (!flac_read_header(bytes_from(bytes, from), stream, frame)) continue;
    if (!queue || flac_read_frame(bytes_from(bytes, from), stream, frame, queue) > 0) return from;
    tries--;
  }
  return to;
}

static size_t bisect(Audio *audio, Bytes bytes, const FlacStream *stream, const FlacFrame *first, FlacQueue *queue) {
  FlacFrame frame;
  size_t low = 0, high = bytes.size;
  audio->position = 0;
  while (high - low > 4096) {
    size_t middle = low + (high - low) / 2, at = find_frame(bytes, middle, high, stream, &frame, queue);
    int64_t position = at < high ? (frame.number - first->number) * (first->counts_samples ? 1 : first->block) : -1;
    if (position < 0 || position > audio->start) high = middle;
    else low = at, audio->position = position;
  }
  return low;
}

/* Returns the offset of a frame shortly before the span, and sets the position. */
static size_t seek(Audio *audio, Bytes bytes, const FlacStream *stream, FlacQueue *queue) {
  FlacFrame first, frame;
  if (!flac_read_header(bytes, stream, &first)) return 0;
  /* Streams from before 2007 may number their samples without saying so (appendix B.1). */
  if (!first.counts_samples && stream->min_block != stream->max_block) return 0;
  /* Headers alone are quick, and hardly ever mislead. If one does, the frame that is found is false or lies far ahead. */
  const size_t at = bisect(audio, bytes, stream, &first, NULL);
  const int is_near = audio->start - audio->position < 8 * (int64_t)stream->max_block;
  return is_near && find_frame(bytes, at, at + 1, stream, &frame, queue) == at ? at : bisect(audio, bytes, stream, &first, queue);
}

/* After the last frame there may be tags, but no more audio. */
static int check_end(Audio *audio, Bytes rest, const FlacStream *stream, int64_t position, FlacQueue *queue) {
  FlacFrame frame;
  if (find_frame(rest, 0, rest.size, stream, &frame, queue) < rest.size || starts_with(rest, 0, "fLaC"))
    return audio_fail(audio, "is damaged: its FLAC frames break off at %.2f s, and more follow",
                      (double)position / stream->rate);
  int tagged = starts_with(rest, 0, "TAG") || starts_with(rest, 0, "ID3") || starts_with(rest, 0, "APETAGEX");
  /* A piece that FFmpeg cut by stream copy keeps the length of its source. It ends on a whole frame, as a file that has
   * lost its end hardly ever does. */
  const int is_whole = !rest.size || tagged, may_be_piece = stream->is_from_ffmpeg || stream->starts_late;
  if (position < stream->total && !(is_whole && (may_be_piece || stream->total - position <= MAX_MISSING)))
    return audio_fail(audio, "is cut short: it ends after %.2f s, but its header says %.2f s",
                      (double)position / stream->rate, (double)stream->total / stream->rate);
  if (position != stream->total && !is_whole)
    return audio_fail(audio, "is cut short or damaged after %.2f s", (double)position / stream->rate);
  if (stream->total && position != stream->total)
    audio->remark = "is not as long as its FLAC header says, like a piece cut by stream copy; what there is, is used";
  return 0;
}

/* Whether the last frame is whole, and has the number that the header's length gives it. */
static int ends_as_promised(Bytes bytes, const FlacStream *stream, FlacQueue *queue) {
  FlacFrame frame;
  for (size_t at = bytes.size, tries = 8; at-- && tries && bytes.size - at < 1 << 20;) {
    if (bytes.data[at] != 0xFF || !flac_read_header(bytes_from(bytes, at), stream, &frame)) continue;
    if (frame.number * (frame.counts_samples ? 1 : stream->max_block) + frame.block == stream->total)
      return !stream->starts_late && flac_read_frame(bytes_from(bytes, at), stream, &frame, queue) > 0;
    tries--;
  }
  return 0;
}

/* FLAC that FFmpeg joined by stream copy counts its frames anew in each part, and may end as its header says. */
static int seems_in_order(Bytes bytes, const FlacStream *stream) {
  FlacFrame frame = {0};
  for (int percent = 3; percent < 100; percent += 13) {
    const int64_t previous = frame.number;
    size_t at = bytes.size * percent / 100;
    while (at < bytes.size && (bytes.data[at] != 0xFF || !flac_read_header(bytes_from(bytes, at), stream, &frame))) at++;
    if (at < bytes.size && frame.number < previous) return 0;
  }
  return 1;
}

int flac_decode(Audio *audio, Bytes bytes) {
  FlacStream stream = {0};
  if (read_metadata(audio, &bytes, &stream)) return -1;
  FlacQueue *queue = buffer_reserve(&audio->scratch, sizeof *queue);
  if (!queue) return audio_fail(audio, NO_ROOM);
  queue->num_frames = queue->num_subframes = 0;
  FlacFrame frame, previous = {.number = -1};
  stream.starts_late = flac_read_header(bytes, &stream, &frame) && frame.number;
  if (audio->is_measuring && ends_as_promised(bytes, &stream, queue) && (!stream.is_from_ffmpeg || seems_in_order(bytes, &stream)))
    return audio->position = stream.total, 0;
  if (audio->start) bytes = bytes_from(bytes, seek(audio, bytes, &stream, queue));

  int64_t position = audio->position;
  for (; position < audio->stop && flac_read_header(bytes, &stream, &frame); previous = frame) {
    int64_t step = frame.number - previous.number, size = flac_read_frame(bytes, &stream, &frame, queue);
    double seconds = (double)position / stream.rate;
    if (size == FLAC_CUT_SHORT) return audio_fail(audio, "is cut short: it ends inside a FLAC frame at %.2f s", seconds);
    if (size < 0) return audio_fail(audio, "is damaged: the FLAC frame at %.2f s fails its checksum", seconds);
    if (previous.number >= 0 && step != previous.block && (step != 1 || frame.counts_samples))
      return audio_fail(audio, "is damaged: FLAC frames are missing or repeated at %.2f s, as after joining without encoding again", seconds);
    bytes = bytes_from(bytes, size);
    position += frame.block;
    if (position <= audio->start || audio->is_measuring) {
      audio->position = position;
      continue;
    }
    queue->frames[queue->num_frames++] = frame;
    queue->num_subframes += stream.channels;
    /* There is room for one 33-bit channel only. */
    int full = queue->num_subframes + stream.channels > FLAC_LANES || stream.depth == 32;
    if (full && flac_restore(audio, &stream, queue)) return -1;
  }
  if (flac_restore(audio, &stream, queue)) return -1;
  return position >= audio->stop ? 0 : check_end(audio, bytes, &stream, position, queue);
}
