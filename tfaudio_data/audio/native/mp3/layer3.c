/* A layer III frame to the spectra of its granules. As in other decoders, data that makes no sense gives silence. */
#include "layer3.h"

#include <math.h>
#include <pthread.h>

#include "tables.h"

enum { LONG, SHORT, MIXED, MAX_BANDS = 39, NO_WINDOW = 3, ILLEGAL = 255, INTENSITY = 1, MID_SIDE = 2 };
enum { NUM_CODES = 17, FIRST_BITS = 9, LOWEST_GAIN = -420 };

/* The scale factor bands of a kind of block, in the order of the stream. A short band is there once per window. */
typedef struct {
  int count;
  uint16_t starts[MAX_BANDS + 1], places[LINES]; /* of a band's first line; of each line in Spectrum.rows */
  uint8_t windows[MAX_BANDS], subbands[LINES + 1]; /* the subbands that so many lines reach */
} Bands;

/* With `length` 0, the next `used` bits choose among the words from `next` on. */
typedef struct {
  uint8_t used, length; /* with and without the signs */
  union {
    struct { uint8_t x, y; };
    uint16_t next;
  };
} Word;

static Bands all_bands[9][3];
static Word words[NUM_CODES * (1 << FIRST_BITS) + 4096];
static float powers[15 + (1 << 13)], gains[46 - LOWEST_GAIN]; /* i^(4/3); 2^(i/4) */

static void prepare_bands(Bands *bands, int rate, int kind) {
  int line = 0;
  for (int band = 0; band < (kind == LONG ? 22 : kind == SHORT ? 0 : rate < 3 ? 8 : 6); band++) {
    bands->windows[bands->count] = NO_WINDOW;
    for (int i = 0; i < LONG_BANDS[rate][band]; i++, line++) bands->places[line] = line % 18 * (SUBBANDS + 8) + line / 18;
    bands->starts[++bands->count] = line;
  }
  for (int band = kind == MIXED ? 3 : 0; kind != LONG && band < 13; band++)
    for (int window = 0, first = line / 3; window < 3; window++) {
      bands->windows[bands->count] = window;
      for (int i = first; i < first + SHORT_BANDS[rate][band]; i++) bands->places[line++] = (i % 6 * 3 + window) * (SUBBANDS + 8) + i / 6;
      bands->starts[++bands->count] = line;
    }
  for (int i = 0; i < LINES; i++) {
    const int reach = bands->places[i] % (SUBBANDS + 8) + 1;
    bands->subbands[i + 1] = reach > bands->subbands[i] ? reach : bands->subbands[i];
  }
}

static void prepare_words(void) {
  const uint16_t *code = CODES;
  for (int table = 0, free = NUM_CODES << FIRST_BITS; table < NUM_CODES; table++)
    for (uint64_t bits = 0; !(bits >> 32); bits += 1ULL << (32 - (*code++ >> 8))) {
      const int length = *code >> 8, x = *code >> 4 & 15, y = *code & 15;
      Word *first = words + (table << FIRST_BITS) + (bits >> (32 - FIRST_BITS));
      int spare = FIRST_BITS - length;
      if (spare < 0) {
        if (!first->used) {
          uint64_t filled = 0;
          for (const uint16_t *ahead = code; filled < 1 << (32 - FIRST_BITS); filled += 1 << (32 - (*ahead++ >> 8)))
            if ((*ahead >> 8) - FIRST_BITS > first->used) first->used = (*ahead >> 8) - FIRST_BITS;
          first->next = free, free += 1 << first->used;
        }
        spare += first->used;
        first = words + first->next + ((uint32_t)(bits << FIRST_BITS) >> (32 - first->used));
      }
      const int signs = table < 15 ? (x > 0) + (y > 0) : __builtin_popcount(y);
      for (int i = 0; i < 1 << spare; i++) first[i] = (Word){length + signs, length, {{x, y}}};
    }
}

static void prepare(void) {
  for (int i = 0; i < 27; i++) prepare_bands(&all_bands[i / 3][i % 3], i / 3, i % 3);
  for (size_t i = 0; i < sizeof powers / sizeof *powers; i++) powers[i] = i * cbrt(i);
  for (int i = LOWEST_GAIN; i < 46; i++) gains[i - LOWEST_GAIN] = exp2(i / 4.0);
  prepare_words();
  layer3_prepare_synthesis(PROTOTYPE);
}

/* The data is followed by zeros. */
typedef struct {
  const uint8_t *data;
  size_t at;
} Bits;

INLINE uint64_t peek(const uint8_t *data, size_t at) { return read_be(data + at / 8, 8) << at % 8; }
INLINE int take(Bits *bits, int count) {
  const int value = peek(bits->data, bits->at) >> 1 >> (63 - count);
  bits->at += count;
  return value;
}

typedef struct {
  int size, num_big, gain, compress, block_type, is_mixed, kind, has_emphasis, scale_shift, quad_table;
  int tables[3], region_ends[3], window_gains[4];
  const Bands *bands;
} Granule;

typedef struct {
  uint8_t factors[MAX_BANDS], positions[MAX_BANDS]; /* the same numbers, as intensity stereo reads them */
  int reuse, count;                                 /* the lines from `count` on are zero */
  float lines[LINES + 8];
} Channel;

INLINE void read_granule(Bits *bits, int rate, Granule *granule) {
  const int mpeg1 = rate < 3;
  *granule = (Granule){.region_ends = {LINES, LINES, LINES}};
  granule->size = take(bits, 12), granule->num_big = 2 * take(bits, 9), granule->gain = take(bits, 8) - 210;
  granule->compress = take(bits, mpeg1 ? 4 : 9);
  const uint16_t *starts = all_bands[rate][LONG].starts;
  if (take(bits, 1)) {
    granule->block_type = take(bits, 2), granule->is_mixed = take(bits, 1);
    for (int i = 0; i < 2; i++) granule->tables[i] = take(bits, 5);
    for (int i = 0; i < 3; i++) granule->window_gains[i] = 8 * take(bits, 3);
    if (granule->block_type == SHORT_BLOCK) granule->kind = granule->is_mixed ? MIXED : SHORT;
    granule->region_ends[0] = granule->kind ? all_bands[rate][SHORT].starts[9] : starts[8];
  } else {
    for (int i = 0; i < 3; i++) granule->tables[i] = take(bits, 5);
    const int first = take(bits, 4) + 1, second = first + take(bits, 3) + 1;
    granule->region_ends[0] = starts[first], granule->region_ends[1] = starts[second < 22 ? second : 22];
  }
  granule->has_emphasis = take(bits, mpeg1), granule->scale_shift = 1 + take(bits, 1), granule->quad_table = take(bits, 1);
  if (granule->num_big > LINES) granule->num_big = LINES;
  granule->bands = &all_bands[rate][granule->kind];
}

/* Sets the four sizes of scale factors, and returns the row of PARTITIONS. */
static int factor_sizes(Granule *granule, int mpeg1, int is_intensity, int sizes[4]) {
  static const uint8_t PAIRS[16] = {0x00, 0x01, 0x02, 0x03, 0x30, 0x11, 0x12, 0x13, 0x21, 0x22, 0x23, 0x31, 0x32, 0x33, 0x42, 0x43};
  /* MPEG-2 packs them as the digits of a number, in one of six mixed bases. */
  static const struct { short first, bases[4]; } PACKINGS[6] = {
      {0, {5, 5, 4, 4}}, {400, {5, 5, 4, 1}}, {500, {4, 3, 1, 1}}, {0, {5, 6, 6, 1}}, {180, {4, 4, 4, 1}}, {244, {4, 3, 1, 1}}};
  if (mpeg1) {
    for (int i = 0; i < 4; i++) sizes[i] = i < 2 ? PAIRS[granule->compress] >> 4 : PAIRS[granule->compress] & 15;
    return 6;
  }
  int number = granule->compress >> is_intensity, row = 3 * is_intensity + 2;
  while (number < PACKINGS[row].first) row--;
  number -= PACKINGS[row].first;
  for (int i = 3; i >= 0; number /= PACKINGS[row].bases[i--]) sizes[i] = number % PACKINGS[row].bases[i];
  granule->has_emphasis = row == 2;
  return row;
}

INLINE void read_factors(Bits *bits, Granule *granule, int mpeg1, int is_intensity, int reuse, Channel *channel) {
  int sizes[4], band = 0;
  const uint8_t *counts = PARTITIONS[factor_sizes(granule, mpeg1, is_intensity, sizes)][granule->kind];
  for (int part = 0; part < 4; band += counts[part++])
    for (int i = band; i < band + counts[part] && !(reuse & 8 >> part); i++) {
      const int factor = channel->factors[i] = take(bits, sizes[part]);
      channel->positions[i] = (mpeg1 ? factor >= 7 : factor && factor == (1 << sizes[part]) - 1) ? ILLEGAL : factor;
    }
  memset(channel->factors + band, 0, MAX_BANDS - band);
}

INLINE Word word_at(const Word *table, uint64_t bits) {
  const Word word = table[bits >> (64 - FIRST_BITS)];
  return __builtin_expect(word.length, 1) ? word : words[word.next + (bits << FIRST_BITS >> (64 - word.used))];
}

/* Takes the sign from the top bit. That of a zero does not matter. */
INLINE void put_signed(float *to, int value, uint64_t bits) {
  uint32_t pattern;
  memcpy(&pattern, powers + value, 4);
  pattern |= bits >> 32 & 0x80000000;
  memcpy(to, &pattern, 4);
}

/* A pair in which 15 is followed by `extra` more bits. Returns the bits that it took. */
INLINE int put_large(float *to, Word word, int extra, uint64_t bits) {
  int used = word.length;
  for (int i = 0; i < 2; i++) {
    int value = i ? word.y : word.x;
    if (value == 15) value += bits << used >> (64 - extra), used += extra;
    put_signed(to + i, value, bits << used);
    used += value > 0;
  }
  return used;
}

/* Returns the number of lines. */
INLINE int read_lines(const uint8_t *data, size_t at, size_t end, const Granule *granule, float *lines) {
  static const int8_t CODE_OF[16] = {-1, 0, 1, 2, -1, 3, 4, 5, 6, 7, 8, 9, 10, 11, -1, 12};
  static const uint8_t EXTRA[32] = {[16] = 1, 2, 3, 4, 6, 8, 10, 13, 4, 5, 6, 7, 8, 9, 11, 13};
  int line = 0;
  for (int region = 0; region < 3; region++) {
    const int choice = granule->tables[region], code = choice < 16 ? CODE_OF[choice] : 11 + choice / 8, extra = EXTRA[choice];
    const int stop = granule->region_ends[region] < granule->num_big ? granule->region_ends[region] : granule->num_big;
    for (; code < 0 && line < stop; line++) lines[line] = 0;
    for (const Word *table = words + ((code < 0 ? 0 : code) << FIRST_BITS); line < stop;) {
      if (at >= end) return line;
      uint64_t bits = peek(data, at);
      /* One read holds two pairs without extra bits. */
      UNROLL for (int i = 0; i < 2; i++) {
        const Word word = word_at(table, bits);
        if (extra && (word.x == 15 || word.y == 15)) {
          at += put_large(lines + line, word, extra, peek(data, at)), line += 2;
          break;
        }
        put_signed(lines + line, word.x, bits << word.length);
        put_signed(lines + line + 1, word.y, bits << (word.used - 1));
        at += word.used, bits <<= word.used, line += 2;
        if (line >= stop || at >= end) break;
      }
    }
  }
  for (const Word *table = words + ((15 + granule->quad_table) << FIRST_BITS); line < LINES && at < end; line += 4) {
    uint64_t bits = peek(data, at);
    const Word word = table[bits >> (64 - FIRST_BITS)];
    if ((at += word.used) > end) break;
    bits <<= word.length;
    UNROLL for (int i = 0; i < 4; i++) {
      const int value = word.y >> (3 - i) & 1;
      put_signed(lines + line + i, value, bits);
      bits <<= value;
    }
  }
  return line < LINES ? line : LINES;
}

INLINE void scale_lines(const Granule *granule, Channel *channel) {
  static const uint8_t EMPHASIS[MAX_BANDS] = {[11] = 1, 1, 1, 1, 2, 2, 3, 3, 3, 2};
  const Bands *bands = granule->bands;
  memset(channel->lines + channel->count, 0, (LINES + 8 - channel->count) * sizeof(float));
  for (int band = 0; bands->starts[band] < channel->count; band++) {
    const int factor = channel->factors[band] + (granule->has_emphasis && granule->kind == LONG ? EMPHASIS[band] : 0);
    const float gain = gains[granule->gain - granule->window_gains[bands->windows[band]] - (factor << granule->scale_shift) - LOWEST_GAIN];
    for (int i = bands->starts[band]; i < bands->starts[band + 1]; i++) channel->lines[i] *= gain;
  }
}

/* Turns the bands above the right channel's last into shares of the left, and marks them. */
static void spread_intensity(const Granule *right, int mpeg1, Channel channels[2], uint8_t is_spread[MAX_BANDS]) {
  const Bands *bands = right->bands;
  int last[4] = {-1, -1, -1, -1}, highest = -1;
  for (int band = 0; band < bands->count; band++)
    for (int i = bands->starts[band]; i < bands->starts[band + 1]; i++)
      if (channels[1].lines[i]) highest = last[bands->windows[band]] = band;
  last[NO_WINDOW] = highest;
  for (int band = 0, step = right->kind == LONG ? 1 : 3; band < bands->count; band++) {
    /* The top band has no position of its own. */
    const int position = channels[1].positions[band < bands->count - step ? band : band - step];
    if (band <= last[bands->windows[band]] || position == ILLEGAL) continue;
    float shares[2] = {1, 1};
    if (mpeg1) shares[0] = sin(position * M_PI / 12) / (sin(position * M_PI / 12) + cos(position * M_PI / 12)), shares[1] -= shares[0];
    else shares[!(position & 1)] = gains[-((position + 1) / 2 << (right->compress & 1)) - LOWEST_GAIN];
    for (int i = bands->starts[band]; i < bands->starts[band + 1]; i++)
      channels[1].lines[i] = channels[0].lines[i] * shares[1], channels[0].lines[i] *= shares[0];
    is_spread[band] = 1;
  }
}

INLINE void undo_joint_stereo(const Granule *right, int mpeg1, int mode, Channel channels[2]) {
  uint8_t is_spread[MAX_BANDS] = {0};
  if (mode & INTENSITY) spread_intensity(right, mpeg1, channels, is_spread);
  const int count = channels[0].count = channels[1].count = channels[channels[1].count > channels[0].count].count;
  const uint16_t *starts = right->bands->starts;
  for (int band = 0; mode & MID_SIDE && starts[band] < count; band++)
    for (int i = starts[band]; i < starts[band + 1] && !is_spread[band]; i++) {
      const float mid = channels[0].lines[i], side = channels[1].lines[i];
      channels[0].lines[i] = (mid + side) * (float)M_SQRT1_2, channels[1].lines[i] = (mid - side) * (float)M_SQRT1_2;
    }
}

INLINE void synthesize(Synthesis *synthesis, const Granule *granule, const Channel *channel, int rate, float *out) {
  Spectrum spectrum = {.block_type = granule->block_type, .num_long = granule->is_mixed * (rate == 8 ? 4 : 2)};
  int count = channel->count;
  while (count && !channel->lines[count - 1]) count--;
  spectrum.num_subbands = granule->bands->subbands[count];
  for (int i = 0; i < count; i++) ((float *)spectrum.rows)[granule->bands->places[i]] = channel->lines[i];
  layer3_synthesize(synthesis, &spectrum, out);
}

INLINE void decode_body(Layer3 *decoder, uint32_t header, const uint8_t *side_info, size_t held_before, float *out) {
  const int version = header >> 19 & 3, mpeg1 = version == 3, rate = (mpeg1 ? 0 : version ? 3 : 6) + (header >> 10 & 3);
  const int num_channels = (header >> 6 & 3) == 3 ? 1 : 2, mode = (header >> 6 & 3) == 1 ? header >> 4 & 3 : 0;
  Bits side = {side_info, 0};
  const size_t back = take(&side, 8 + mpeg1), limit = 8 * decoder->held;
  side.at += mpeg1 ? (num_channels == 1 ? 5 : 3) : num_channels;
  Channel channels[2];
  for (int i = 0; i < num_channels; i++) channels[i].reuse = take(&side, 4 * mpeg1);
  /* In a piece of a longer stream, the data of the first frames is not there. */
  size_t at = back <= held_before ? 8 * (held_before - back) : limit;
  for (int number = 0; number <= mpeg1; number++, out += LINES * num_channels) {
    Granule granules[2];
    for (int i = 0; i < num_channels; i++) {
      Granule *granule = granules + i;
      read_granule(&side, rate, granule);
      Bits bits = {decoder->data, at};
      at = at + granule->size < limit ? at + granule->size : limit;
      if (!number) memset(channels[i].positions, 0, MAX_BANDS);
      read_factors(&bits, granule, mpeg1, i && mode & INTENSITY, number && !granule->kind ? channels[i].reuse : 0, channels + i);
      channels[i].count = read_lines(bits.data, bits.at, at, granule, channels[i].lines);
      scale_lines(granule, channels + i);
    }
    if (mode) undo_joint_stereo(granules + 1, mpeg1, mode, channels);
    for (int i = 0; i < num_channels; i++)
      synthesize(decoder->synthesis + i, granules + i, channels + i, rate, num_channels == 1 ? out : channels[i].lines);
    for (int i = 0; num_channels == 2 && i < LINES; i++) out[2 * i] = channels[0].lines[i], out[2 * i + 1] = channels[1].lines[i];
  }
}
WIDE static void decode_wide(Layer3 *decoder, uint32_t header, const uint8_t *side_info, size_t held_before, float *out) {
  decode_body(decoder, header, side_info, held_before, out);
}
static void decode_portable(Layer3 *decoder, uint32_t header, const uint8_t *side_info, size_t held_before, float *out) {
  decode_body(decoder, header, side_info, held_before, out);
}

void layer3_decode(Layer3 *decoder, uint32_t header, Bytes frame, float *out) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare);
  const int mpeg1 = (header >> 19 & 3) == 3, is_mono = (header >> 6 & 3) == 3;
  const size_t side_at = header >> 16 & 1 ? 4 : 6, side_size = mpeg1 ? (is_mono ? 17 : 32) : is_mono ? 9 : 17;
  const size_t held = decoder->held < RESERVOIR ? decoder->held : RESERVOIR, size = frame.size - side_at - side_size;
  uint8_t side_info[40] = {0};
  memcpy(side_info, frame.data + side_at, side_size);
  memmove(decoder->data, decoder->data + decoder->held - held, held);
  memcpy(decoder->data + held, frame.data + side_at + side_size, size);
  memset(decoder->data + (decoder->held = held + size), 0, 128);
  if (out) (simd_wide ? decode_wide : decode_portable)(decoder, header, side_info, held, out);
}
