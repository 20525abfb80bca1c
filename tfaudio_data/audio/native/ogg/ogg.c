/* The Ogg container (RFC 3533): pages, packets, and chains of streams.
 *
 * libsndfile reads only the first stream of a chain and accepts a truncated one, so the pages are
 * walked here. Ordinary Vorbis and Opus streams then go packet by packet to the decoders of codec.h,
 * unusual ones to libsndfile, and other codecs and video to FFmpeg. */
#include "codec.h"
#include "crc.h"
#include "survey.h"

enum { CONTINUED = 1, FIRST = 2, LAST = 4, HEADER_SIZE = 27, END = 2, MAX_STREAMS = 16 };
#ifdef FUZZING /* whose inputs are small */
enum { BISECT_BYTES = 1 << 8, NEAR_FRAMES = 0, LANDMARK_FRAMES = 1 << 10 };
#else
enum { BISECT_BYTES = 1 << 15, NEAR_FRAMES = 1 << 19, LANDMARK_FRAMES = 1 << 18 };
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
  for (int tries = 8; (from = find_byte(bytes, from, to, 'O')) < to && tries; from++) {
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

/* Cuts `bytes` after the stream that starts them. FFmpeg ends the pieces that it cuts without marking the last page. */
static int measure_stream(Audio *audio, Bytes *bytes) {
  Page page = {0};
  const int may_leap = audio->is_plain && audio->stop < INT64_MAX && page_at(*bytes, 0).size;
  const size_t first = may_leap ? bisect(*bytes, 0, INT64_MAX) : 0;
  size_t at = first;
  for (uint32_t number = 0; !(page.flags & LAST); at += page.size) {
    page = page_at(*bytes, at);
    if (at && (at == bytes->size || page.flags & FIRST)) {
      audio->remark = "has no mark on its last Ogg page, like a piece cut by FFmpeg; what there is, is used";
      break;
    }
    if (!page.size) return audio_fail(audio, "is cut short or damaged: its Ogg stream has no last page");
    if (memcmp(page.start + 14, bytes->data + 14, 4) || (at > first && read_le(page.start + 18, 4) != ++number))
      return audio_fail(audio, "is damaged: Ogg pages are missing");
    number = read_le(page.start + 18, 4);
  }
  bytes->size = at;
  return 0;
}

/* A place between two packets. A copy goes on by itself. */
typedef struct {
  Bytes stream;
  size_t next_page;
  Page page;
  int segment, checks_sums;
  const uint8_t *body;
  Codec codec;
  /* These count granules of the decoder's output, from the start of the stream. */
  int64_t decoded, end;
  int64_t drift; /* by which the last granule position was ahead of the count */
  int has_drifted, is_lone;
} Cursor;

/* A Cursor between two pages, for data whose granule positions do not lead to a span. */
typedef struct {
  int64_t serves, origin; /* positions in all of the data; the second is where the landmark's stream starts */
  size_t stream_at, stream_size, next_page;
  int64_t decoded, drift;
  int previous_block, has_drifted;
} Landmark;

/* Either `survey` takes the landmarks, of which `landmark` is the last so far, or decoding may start at that one. */
typedef struct {
  Survey *survey;
  Landmark landmark;
  size_t stream_at;
} Route;

/* Returns 0 and a packet, which lies in `audio->scratch` if it spans pages; or END. */
static int next_packet(Audio *audio, Cursor *cursor, Bytes *packet) {
  for (size_t held = 0;;) {
    while (cursor->segment == cursor->page.num_segments) {
      if (cursor->next_page == cursor->stream.size) return END;
      const Page previous = cursor->page;
      cursor->page = page_at(cursor->stream, cursor->next_page);
      if (!cursor->page.size || (previous.size && previous.start + previous.size == cursor->page.start &&
                                 (uint32_t)(read_le(previous.start + 18, 4) + 1) != read_le(cursor->page.start + 18, 4)))
        return audio_fail(audio, "is damaged: Ogg pages are missing");
      cursor->next_page += cursor->page.size;
      cursor->segment = 0, cursor->body = cursor->page.body;
      if (cursor->checks_sums && check_page(audio, &cursor->page)) return -1;
    }
    Bytes piece = {cursor->body, 0};
    int lace = 255;
    while (lace == 255 && cursor->segment < cursor->page.num_segments) piece.size += lace = cursor->page.lacing[cursor->segment++];
    if (piece.size > (size_t)(cursor->page.start + cursor->page.size - piece.data)) return audio_fail(audio, "has changed while it was read");
    cursor->body += piece.size;
    if (lace < 255 && !held) return *packet = piece, 0;
    uint8_t *joined = buffer_reserve(&audio->scratch, held + piece.size);
    if (!joined) return audio_fail(audio, NO_ROOM);
    memcpy(joined + held, piece.data, piece.size);
    held += piece.size;
    if (lace < 255) return *packet = (Bytes){joined, held}, 0;
  }
}

/* Whether the packet just read is the one that the page's granule position speaks of. */
static int ends_page(const Cursor *cursor) {
  for (int i = cursor->segment; i < cursor->page.num_segments; i++)
    if (cursor->page.lacing[i] < 255) return 0;
  return 1;
}

/* Reads a packet and counts its samples. Tools that copy Opus leave granule positions that drift from the count; as in
 * FFmpeg, every packet is played, and the positions only say how much of the last page is padding. */
static int advance(Audio *audio, Cursor *cursor, Bytes *packet) {
  const int status = cursor->decoded >= cursor->end ? END : next_packet(audio, cursor, packet);
  if (status) return status;
  Codec *codec = &cursor->codec;
  const int count = codec->is_opus ? opus_count(codec, *packet) : vorbis_count(audio, codec, *packet);
  const int64_t granule = cursor->page.granule;
  if (count < 0 || granule >> 50 > 0 || granule >> 50 < -1) return UNUSUAL;
  if (cursor->page.flags & LAST && cursor->end == INT64_MAX && granule != -1)
    cursor->end = granule - cursor->drift > cursor->decoded ? granule - cursor->drift : cursor->decoded;
  cursor->decoded += count * codec->granule_scale;
  if (!(cursor->page.flags & LAST) && ends_page(cursor)) cursor->has_drifted |= (cursor->drift = granule - cursor->decoded) != 0;
  return cursor->has_drifted && !codec->is_opus && !cursor->is_lone ? UNUSUAL : 0;
}

/* By the granule positions, moves on to the last page that holds a whole packet and ends by `granule`. Returns with
 * that page's last packet counted, and `before` ahead of it. */
static int leap(Audio *audio, Cursor *cursor, Cursor *before, int64_t granule) {
  size_t target = 0;
  Page page;
  for (size_t at = bisect(cursor->stream, cursor->next_page, granule); (page = page_at(cursor->stream, at)).size; at += page.size) {
    if (page.granule > granule || page.flags & LAST) break;
    int ends = 0;
    for (int i = 0; i < page.num_segments; i++) ends += page.lacing[i] < 255;
    if (ends > (page.flags & CONTINUED) && page.granule > 0) target = at;
  }
  if (!target) return 0;
  cursor->next_page = target, cursor->segment = cursor->page.num_segments;
  Bytes packet;
  do {
    *before = *cursor;
    if (next_packet(audio, cursor, &packet)) return UNUSUAL;
  } while (!ends_page(cursor));
  const int count = cursor->codec.is_opus ? opus_count(&cursor->codec, packet) : vorbis_count(audio, &cursor->codec, packet);
  cursor->decoded = cursor->page.granule, before->codec.previous_block = 0;
  before->decoded = cursor->decoded - (cursor->codec.is_opus ? count * cursor->codec.granule_scale : 0);
  return count < 0 ? UNUSUAL : 0;
}

/* Moves on, without decoding, to before the last packet that ends by `granule`. */
static int skip_to(Audio *audio, Cursor *cursor, int64_t granule) {
  Cursor ahead = *cursor;
  for (int may_leap = audio->is_plain && granule < INT64_MAX;;) {
    const Cursor before = ahead;
    Bytes packet;
    int status = advance(audio, &ahead, &packet);
    if (status == END) *cursor = ahead;
    if (status || ahead.decoded > granule) return status == END ? 0 : status;
    *cursor = before;
    /* The first page shows whether granules count from 0. */
    if (may_leap && ends_page(&ahead) && (may_leap = 0, !ahead.has_drifted) && (status = leap(audio, &ahead, cursor, granule))) return status;
  }
}

/* Opus needs time to settle after a jump. */
static int64_t settling(const Codec *codec) { return codec->is_opus ? codec->rate : 0; }

/* Goes through the stream and notes its landmarks. `skip_to` needs a whole packet after each. */
static int note_landmarks(Audio *counter, Cursor *cursor, Route *route) {
  int status;
  for (Bytes packet; !(status = advance(counter, cursor, &packet));) {
    const Codec *codec = &cursor->codec;
    const int64_t serves = counter->position + cursor->decoded / codec->granule_scale + settling(codec) + PACKET_FRAMES;
    if (cursor->segment < cursor->page.num_segments || cursor->page.flags & LAST || serves < route->landmark.serves + LANDMARK_FRAMES)
      continue;
    route->landmark = (Landmark){serves, counter->position, route->stream_at, cursor->stream.size, cursor->next_page,
                                 cursor->decoded, cursor->drift, codec->previous_block, cursor->has_drifted};
    if (survey_note(counter, route->survey, &route->landmark)) return -1;
  }
  return status == END ? 0 : status;
}

static void go_to(Cursor *cursor, const Landmark *landmark) {
  cursor->next_page = landmark->next_page, cursor->page = (Page){0}, cursor->segment = 0;
  cursor->decoded = landmark->decoded, cursor->drift = landmark->drift, cursor->has_drifted = landmark->has_drifted;
  cursor->codec.previous_block = landmark->previous_block;
}

static int starts_at_landmark(const Route *route) {
  return !route->survey && route->landmark.serves && route->landmark.stream_at == route->stream_at;
}

static int open_codec(Audio *audio, Cursor *cursor) {
  Bytes identification, packet = {0};
  int status = next_packet(audio, cursor, &identification);
  if (status || identification.data == audio->scratch.data) return status < 0 ? -1 : UNUSUAL;
  const int is_opus = starts_with(identification, 0, "OpusHead");
  for (int left = is_opus ? 1 : 2; left; left--)
    if ((status = next_packet(audio, cursor, &packet))) return status < 0 ? -1 : UNUSUAL;
  status = is_opus ? opus_open(identification, &cursor->codec) : vorbis_open(audio, identification, packet, &cursor->codec);
  return status ? status : audio_set_format(audio, cursor->codec.rate, cursor->codec.channels);
}

/* The first packet of Vorbis only leads into the second. FFmpeg's segment muxer can leave a last piece with no other;
 * that one is faded in from silence, so that a folder of pieces opens. */
static void allow_lone_packet(Audio *audio, Cursor *cursor) {
  Cursor ahead = *cursor;
  Bytes packet;
  ahead.is_lone = 1;
  if (cursor->codec.is_opus || advance(audio, &ahead, &packet) || ahead.page.granule <= 0 || next_packet(audio, &ahead, &packet) != END) return;
  cursor->codec.previous_block = ahead.codec.previous_block, cursor->is_lone = 1;
  audio->remark = "is a single Vorbis packet, which can only be faded in";
}

/* The frames of audio that lie before `granule`. Negative inside the pre-skip. */
static int64_t frames_by(const Cursor *cursor, int64_t granule) {
  const int scale = cursor->codec.granule_scale, pre_skip = cursor->codec.pre_skip;
  return granule < cursor->end ? granule / scale - pre_skip / scale : (cursor->end - pre_skip) / scale;
}

/* The choice of an Opus decoder depends on the packets to come. */
static int restart(Audio *audio, Cursor cursor, int64_t stop) {
  if (!cursor.codec.is_opus) return vorbis_restart(audio, &cursor.codec), 0;
  cursor.codec.is_all_celt = 1, cursor.checks_sums = 0;
  for (Bytes packet; cursor.codec.is_all_celt && frames_by(&cursor, cursor.decoded) < stop && !advance(audio, &cursor, &packet);) continue;
  return opus_restart(audio, &cursor.codec);
}

static int decode_packets(Audio *audio, Bytes stream, Route *route) {
  Cursor cursor = {.stream = stream, .checks_sums = 1, .end = INT64_MAX};
  int status = open_codec(audio, &cursor);
  if (status) return status;
  allow_lone_packet(audio, &cursor);
  const Codec *codec = &cursor.codec;
  const int64_t origin = audio->position, stop = audio->stop - origin, start = audio->start - origin - settling(codec);
  if (starts_at_landmark(route)) go_to(&cursor, &route->landmark);
  if (route->survey) status = note_landmarks(audio, &cursor, route);
  else if (audio->is_measuring || start > 0) status = skip_to(audio, &cursor, audio->is_measuring ? INT64_MAX : start * codec->granule_scale);
  if (status || (!audio->is_measuring && restart(audio, cursor, stop))) return status ? status : -1;
  Bytes packet;
  while (frames_by(&cursor, cursor.decoded) < stop && !(status = advance(audio, &cursor, &packet))) {
    float *out = audio_room(audio, PACKET_FRAMES);
    if (!out) return -1;
    const int count = codec->is_opus ? opus_decode(audio, codec, packet, out) : vorbis_decode(audio, packet, out);
    if (count < 0) return UNUSUAL;
    const int64_t first = (cursor.decoded / codec->granule_scale - count) - codec->pre_skip / codec->granule_scale;
    const int64_t from = first < 0 ? -first : 0, kept = frames_by(&cursor, cursor.decoded) - first - from;
    if (kept <= 0) continue;
    if (from) memmove(out, out + from * codec->channels, kept * codec->channels * sizeof(float));
    if (audio_check_finite(audio, out, kept * codec->channels)) return -1;
    audio->position = origin + first + from;
    audio_commit(audio, kept);
  }
  const int64_t length = frames_by(&cursor, cursor.decoded);
  audio->position = origin + (length > 0 ? length : 0);
  if (audio->is_measuring) audio->is_plain = !origin && !cursor.has_drifted && !audio->remark;
  return status == END ? 0 : status;
}

static int decode_stream(Audio *audio, Bytes stream, Route *route) {
  int64_t frames = audio->frames, position = audio->position;
  int status = decode_packets(audio, stream, route);
  if (status != UNUSUAL) return status;
  audio->frames = frames, audio->position = position, audio->is_plain = 0;
  Page page;
  for (size_t at = 0; (page = page_at(stream, at)).size; at += page.size)
    if (check_page(audio, &page)) return -1;
  status = sndfile_decode(audio, stream, (SndfileHints){0});
  return status == UNKNOWN ? audio_fail(audio, "is damaged: the headers of its Ogg stream cannot be read") : status;
}

/* FFmpeg passes over damaged pages in silence. */
static int check_pages(Audio *audio, Bytes bytes) {
  struct { uint32_t serial, number; } streams[MAX_STREAMS];
  Page page;
  for (size_t at = 0, count = 0; at < bytes.size; at += page.size) {
    if (!(page = page_at(bytes, at)).size) return audio_fail(audio, "is cut short or damaged: its Ogg stream has no last page");
    if (check_page(audio, &page)) return -1;
    const uint32_t serial = read_le(page.start + 14, 4), number = read_le(page.start + 18, 4);
    size_t i = 0;
    while (i < count && streams[i].serial != serial) i++;
    if (i < count && !(page.flags & FIRST) && streams[i].number + 1 != number) return audio_fail(audio, "is damaged: Ogg pages are missing");
    if (i < MAX_STREAMS) streams[i].serial = serial, streams[i].number = number, count += i == count;
  }
  return 0;
}

/* Whether the data starts with Vorbis or Opus, and nothing beside it. */
static int is_ours(Bytes bytes) {
  const Page first = page_at(bytes, 0);
  const size_t body = first.size ? first.body - bytes.data : 0;
  return !first.size || ((starts_with(bytes, body, "\1vorbis") || starts_with(bytes, body, "OpusHead")) &&
                         !(page_at(bytes, first.size).flags & FIRST));
}

static int decode_chain(Audio *audio, Bytes bytes, Route *route) {
  while (audio->position < audio->stop && starts_with(bytes, route->stream_at, "OggS")) {
    Bytes stream = bytes_from(bytes, route->stream_at);
    if (starts_at_landmark(route)) stream.size = route->landmark.stream_size;
    else if (measure_stream(audio, &stream)) return -1;
    if (decode_stream(audio, stream, route)) return -1;
    route->stream_at += stream.size;
  }
  for (size_t at = route->stream_at; audio->position < audio->stop && at < bytes.size; at++)
    if (starts_with(bytes, at, "OggS")) return audio_fail(audio, "is damaged: other data lies between its Ogg streams");
  return 0;
}

static void survey_chain(Audio *counter, Bytes bytes, Survey *survey) { decode_chain(counter, bytes, &(Route){survey}); }

int ogg_decode(Audio *audio, Bytes bytes) {
  if (!is_ours(bytes)) return audio->stop == INT64_MAX && check_pages(audio, bytes) ? -1 : media_decode(audio, bytes, "ogg");
  Route route = {0};
  Survey survey = {survey_chain, .landmark = &route.landmark, .landmark_size = sizeof route.landmark};
  if (!audio->is_plain && audio->start > NEAR_FRAMES && survey_look_up(audio, bytes, &survey, audio->start)) return -1;
  route.stream_at = route.landmark.stream_at, audio->position = route.landmark.origin;
  return decode_chain(audio, bytes, &route);
}
