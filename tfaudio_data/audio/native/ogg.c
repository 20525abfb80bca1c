/* The Ogg container (RFC 3533): pages, packets, and chains of streams.
 *
 * libsndfile reads only the first stream of a chain and accepts a truncated one, so the pages are
 * walked here. Ordinary Vorbis and Opus streams then go packet by packet to the faster decoders of
 * ffmpeg.c, and all others to libsndfile. */
#include "crc.h"
#include "ffmpeg.h"

enum { CONTINUED = 1, LAST = 4, HEADER_SIZE = 27, UNUSUAL = 1 };
#ifdef FUZZING /* whose inputs are small */
enum { BISECT_BYTES = 1 << 8 };
#else
enum { BISECT_BYTES = 1 << 15 };
#endif

typedef struct {
  const uint8_t *start, *lacing, *body;
  size_t size; /* 0 if there is no whole page */
  int flags, num_segments;
  int64_t granule;
} Page;

static Page page_at(Bytes bytes, size_t at) {
  if (!starts_with(bytes, at, "OggS") || bytes.size - at < HEADER_SIZE) return (Page){0};
  const uint8_t *start = bytes.data + at, *lacing = start + HEADER_SIZE;
  size_t size = HEADER_SIZE + start[26];
  if (size > bytes.size - at) return (Page){0};
  for (int i = 0; i < start[26]; i++) size += lacing[i];
  if (size > bytes.size - at) return (Page){0};
  return (Page){start, lacing, lacing + start[26], size, start[5], start[26], read_le(start + 6, 8)};
}

static int is_sound(const Page *page) {
  uint8_t header[26] = {0};
  memcpy(header, page->start, 22);
  uint32_t sum = crc_update(&CRC_OGG, crc_update(&CRC_OGG, 0, header, 26), page->start + 26, page->size - 26);
  return !crc_differs(sum, read_le(page->start + 22, 4));
}

static int check_page(Audio *audio, const Page *page) {
  return is_sound(page) ? 0 : audio_fail(audio, "is damaged: an Ogg page fails its checksum");
}

/* The offset of the first page in [from, to) of the stream that starts `bytes`, or `to`. Audio can look like a
 * header, so the page has to pass its checksum; few are tried, so that crafted data cannot make this quadratic. */
static size_t find_page(Bytes bytes, size_t from, size_t to) {
  for (int tries = 8; from < to && tries; from++) {
    if (bytes.data[from] != 'O') continue;
    Page page = page_at(bytes, from);
    if (!page.size || memcmp(page.start + 14, bytes.data + 14, 4)) continue;
    if (is_sound(&page)) return from;
    tries--;
  }
  return to;
}

/* Moves on from the page at `low`, by bisection, to one well before that in which `granule` is reached. */
static size_t bisect(Bytes stream, size_t low, int64_t granule) {
  size_t before = low;
  for (size_t high = stream.size; high - low > BISECT_BYTES;) {
    size_t middle = low + (high - low) / 2, at = find_page(stream, middle, high);
    int64_t found = at < high ? page_at(stream, at).granule : -1;
    if (found < 0 || found > granule) high = middle;
    else low = at;
  }
  /* The caller needs a page that holds a whole packet, which this one may not. */
  return low - before > 2 * BISECT_BYTES ? find_page(stream, low - BISECT_BYTES, low) : before;
}

/* Sets the size of the stream that starts `bytes`, and the granule position of its end. */
static int measure_stream(Audio *audio, Bytes *bytes, int64_t *last_granule) {
  Page page = {0};
  const int may_leap = audio->is_unchained && audio->stop < INT64_MAX && page_at(*bytes, 0).size;
  const size_t first = may_leap ? bisect(*bytes, 0, INT64_MAX) : 0;
  size_t at = first;
  for (uint32_t number = 0; !(page.flags & LAST); at += page.size) {
    page = page_at(*bytes, at);
    if (!page.size) return audio_fail(audio, "is cut short or damaged: its Ogg stream has no last page");
    if (memcmp(page.start + 14, bytes->data + 14, 4))
      return audio_fail(audio, "holds several Ogg streams at once; extract the audio stream first");
    if (at > first && read_le(page.start + 18, 4) != ++number) return audio_fail(audio, "is damaged: Ogg pages are missing");
    number = read_le(page.start + 18, 4);
  }
  bytes->size = at;
  *last_granule = page.granule;
  return 0;
}

typedef struct {
  Bytes stream;
  size_t next_page;
  Page page;
  int segment;
  const uint8_t *body;
} Packets;

/* Returns 0 and a packet, which lies in `audio->scratch` if it spans pages; UNUSUAL at the end. */
static int next_packet(Audio *audio, Packets *packets, Bytes *packet) {
  for (size_t held = 0;;) {
    while (packets->segment == packets->page.num_segments) {
      if (packets->next_page == packets->stream.size) return UNUSUAL;
      const Page previous = packets->page;
      packets->page = page_at(packets->stream, packets->next_page);
      if (!packets->page.size || (previous.size && previous.start + previous.size == packets->page.start &&
                                  (uint32_t)(read_le(previous.start + 18, 4) + 1) != read_le(packets->page.start + 18, 4)))
        return audio_fail(audio, "is damaged: Ogg pages are missing");
      packets->next_page += packets->page.size;
      packets->segment = 0, packets->body = packets->page.body;
      if (check_page(audio, &packets->page)) return -1;
    }
    Bytes piece = {packets->body, 0};
    int lace = 255;
    while (lace == 255 && packets->segment < packets->page.num_segments)
      piece.size += lace = packets->page.lacing[packets->segment++];
    packets->body += piece.size;
    if (lace < 255 && !held) return *packet = piece, 0;
    uint8_t *joined = buffer_reserve(&audio->scratch, held + piece.size);
    if (!joined) return audio_fail(audio, "does not fit into memory");
    memcpy(joined + held, piece.data, piece.size);
    held += piece.size;
    if (lace < 255) return *packet = (Bytes){joined, held}, 0;
  }
}

/* Whether the packet just read is the one that the page's granule position speaks of. */
static int ends_page(const Packets *packets) {
  for (int i = packets->segment; i < packets->page.num_segments; i++)
    if (packets->page.lacing[i] < 255) return 0;
  return 1;
}

/* Moves on to the last page that holds a whole packet and ends by `granule`. Returns whether it moved. */
static int skip_pages(Packets *packets, int64_t granule) {
  size_t target = 0;
  Page page;
  for (size_t at = bisect(packets->stream, packets->next_page, granule); (page = page_at(packets->stream, at)).size; at += page.size) {
    if (page.granule > granule || page.flags & LAST) break;
    int ends = 0;
    for (int i = 0; i < page.num_segments; i++) ends += page.lacing[i] < 255;
    if (ends > (page.flags & CONTINUED) && page.granule > 0) target = at;
  }
  if (target) packets->next_page = target, packets->segment = packets->page.num_segments;
  return target != 0;
}

static int open_codec(Audio *audio, Packets *packets, Codec *codec) {
  Bytes identification, packet = {0};
  int status = next_packet(audio, packets, &identification);
  if (status) return status;
  if (identification.data == audio->scratch.data) return UNUSUAL;
  for (int left = starts_with(identification, 0, "OpusHead") ? 1 : 2; left; left--)
    if ((status = next_packet(audio, packets, &packet))) return status;
  return ffmpeg_open(audio, identification, packet, codec) ? UNUSUAL : 0;
}

/* Returns UNUSUAL wherever the samples and the granule positions disagree. */
static int decode_packets(Audio *audio, Bytes stream, int64_t last_granule) {
  Packets packets = {.stream = stream};
  Codec codec;
  int status = open_codec(audio, &packets, &codec);
  if (status) return status;
  if (audio_set_format(audio, codec.rate, codec.channels)) return -1;
  if (last_granule < codec.pre_skip || last_granule >> 40) return UNUSUAL;

  /* These count the decoder's output from the stream's start; the audio is [begin, end) of it. */
  const int64_t begin = codec.pre_skip / codec.granule_scale, origin = audio->position - begin;
  const int64_t end = begin + (last_granule - codec.pre_skip) / codec.granule_scale;
  int64_t decoded = 0;
  int may_skip = audio->start > audio->position, running_up = 0;
  while (decoded < end && origin + decoded < audio->stop) {
    Bytes packet;
    int first_of_run_up = running_up && packets.segment == packets.page.num_segments;
    if ((status = next_packet(audio, &packets, &packet))) return status;
    if (first_of_run_up && packets.page.flags & CONTINUED) continue;
    float *out = audio_room(audio, PACKET_FRAMES);
    if (!out) return -1;
    int64_t count = ffmpeg_decode(audio, &codec, packet, out);
    if (count < 0) return UNUSUAL;

    int64_t from = decoded < begin ? begin - decoded : 0, to = end - decoded < count ? end - decoded : count;
    if (to > from && !running_up) {
      if (from) memmove(out, out + from * codec.channels, (to - from) * codec.channels * sizeof(float));
      if (audio_check_finite(audio, out, (to - from) * codec.channels)) return -1;
      audio->position = origin + decoded + from;
      audio_commit(audio, to - from);
    }
    decoded += count;
    if (packets.page.flags & LAST || !ends_page(&packets)) continue;
    if (running_up) decoded = packets.page.granule / codec.granule_scale;
    if (decoded * codec.granule_scale != packets.page.granule) return UNUSUAL;
    /* The first page has shown that granules count from 0. Opus needs time to settle after a jump. */
    int64_t target = (audio->start - origin < end ? audio->start - origin : end) - (codec.opus ? codec.rate : 0);
    running_up = may_skip && skip_pages(&packets, target * codec.granule_scale);
    may_skip = 0;
  }
  if (decoded >= end) audio->position = origin + end;
  return 0;
}

static int decode_stream(Audio *audio, Bytes stream, int64_t last_granule) {
  int64_t frames = audio->frames, position = audio->position;
  int status = decode_packets(audio, stream, last_granule);
  if (status != UNUSUAL) return status;
  audio->frames = frames, audio->position = position;
  Page page;
  for (size_t at = 0; (page = page_at(stream, at)).size; at += page.size)
    if (check_page(audio, &page)) return -1;
  return sndfile_decode(audio, stream, (SndfileHints){0});
}

int ogg_decode(Audio *audio, Bytes bytes) {
  while (audio->position < audio->stop && starts_with(bytes, 0, "OggS")) {
    Bytes stream = bytes;
    int64_t last_granule = 0;
    if (measure_stream(audio, &stream, &last_granule) || decode_stream(audio, stream, last_granule)) return -1;
    bytes = bytes_from(bytes, stream.size);
  }
  for (size_t at = 0; audio->position < audio->stop && at < bytes.size; at++)
    if (starts_with(bytes, at, "OggS")) return audio_fail(audio, "is damaged: other data lies between its Ogg streams");
  return 0;
}
