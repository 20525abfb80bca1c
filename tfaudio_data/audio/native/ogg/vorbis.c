/* A Vorbis packet to the lines of its block (section 4.3). A packet may end early; what it lacks is zero. */
#include "vorbis.h"

#include <math.h>
#include <stdlib.h>

enum { KEPT = 4, IDENTIFICATION_SIZE = 30, MAX_LINES = MAX_BLOCK / 2, UNUSED = 1 << 15 };
typedef float f32x4 __attribute__((vector_size(16), aligned(4), may_alias));
typedef float f32x2 __attribute__((vector_size(8), aligned(4), may_alias));

/* Building codebooks costs as much as decoding seconds of audio, and the files of a corpus mostly have the same ones,
 * so the last few setups are kept. */
struct Vorbis {
  float lines[VORBIS_CHANNELS][MAX_LINES], tails[VORBIS_CHANNELS][MAX_LINES / 2], spare[VORBIS_CHANNELS * MAX_LINES];
  float amplitudes[256];
  uint8_t classes[VORBIS_CHANNELS * (MAX_LINES + MAX_PARTS)];
  struct {
    Setup setup;
    Buffer header;
    size_t size; /* 0 if the place is free */
    int format;
  } kept[KEPT];
  int next, previous; /* the lines of the block before */
  const Setup *setup;
  Buffer packet;
};

static int copy_padded(Buffer *buffer, Bytes bytes, Bits *bits) {
  uint8_t *data = buffer_reserve(buffer, bytes.size + BITS_PADDING);
  if (data) memset((uint8_t *)memcpy(data, bytes.data, bytes.size) + bytes.size, 0, BITS_PADDING);
  *bits = (Bits){data, 0, 8 * bytes.size};
  return data != NULL;
}

static const Setup *find_setup(struct Vorbis *vorbis, Bytes header, int channels, int blocks) {
  const int format = channels << 8 | blocks;
  for (int i = 0; i < KEPT; i++)
    if (vorbis->kept[i].size == header.size && vorbis->kept[i].format == format && !memcmp(vorbis->kept[i].header.data, header.data, header.size))
      return &vorbis->kept[i].setup;
  vorbis->next = (vorbis->next + 1) % KEPT;
  __typeof__(&vorbis->kept[0]) kept = &vorbis->kept[vorbis->next];
  setup_free(&kept->setup);
  Bits bits;
  kept->size = 0, kept->format = format;
  if (!copy_padded(&kept->header, header, &bits)) return NULL;
  bits.at = 56;
  if (!setup_read(&kept->setup, &bits, channels, 1 << (blocks & 15), 1 << (blocks >> 4))) return NULL;
  kept->size = header.size;
  return &kept->setup;
}

int vorbis_open(Audio *audio, Bytes identification, Bytes setup, Codec *codec) {
  if (identification.size != IDENTIFICATION_SIZE || !starts_with(setup, 0, "\5vorbis")) return UNUSUAL;
  const int channels = identification.data[11], blocks = identification.data[28], low = 1 << (blocks & 15), high = 1 << (blocks >> 4);
  if (channels < 1 || channels > VORBIS_CHANNELS || low < MIN_BLOCK || high < low || high > MAX_BLOCK) return UNUSUAL;
  if (!audio->vorbis) {
    if (!(audio->vorbis = malloc(sizeof *audio->vorbis))) return audio_fail(audio, NO_ROOM);
    memset(audio->vorbis->kept, 0, sizeof *audio->vorbis - offsetof(struct Vorbis, kept));
    for (int i = 0; i < 256; i++) audio->vorbis->amplitudes[i] = pow(10, (i - 255) * 7 / 256.0);
  }
  *codec = (Codec){.rate = read_le(identification.data + 12, 4), .channels = channels, .granule_scale = 1};
  return (audio->vorbis->setup = find_setup(audio->vorbis, setup, channels, blocks)) ? 0 : UNUSUAL;
}

/* -1 if it is no audio packet. */
static int mode_of(const Setup *setup, Bytes packet) {
  const int first = packet.size ? packet.data[0] : 1, mode = first >> 1 & ((1 << bit_length(setup->num_modes - 1)) - 1);
  return first & 1 || mode >= setup->num_modes ? -1 : mode;
}

int vorbis_count(const Audio *audio, Codec *codec, Bytes packet) {
  const Setup *setup = audio->vorbis->setup;
  const int mode = mode_of(setup, packet), previous = codec->previous_block;
  if (mode < 0) return -1;
  codec->previous_block = setup->transforms[setup->modes[mode].is_long].size;
  return previous ? (previous + codec->previous_block) / 2 : 0;
}

void vorbis_restart(Audio *audio, const Codec *codec) {
  audio->vorbis->previous = codec->previous_block;
  for (int i = 0; i < codec->channels; i++) memset(audio->vorbis->tails[i], 0, codec->previous_block / 2 * sizeof(float));
}

static uint32_t long_word(const Codebook *book, uint32_t bits) {
  const uint64_t key = (uint64_t)reverse_bits(bits) << 32 | UINT32_MAX, *word = book->long_words;
  for (int count = book->num_long; count > 1; count -= count / 2) word += word[count / 2] <= key ? count / 2 : 0;
  return *word;
}

/* Past the end it gives 0, and leaves `at` past `end`. */
INLINE int take_entry(Bits *bits, const Codebook *book) {
  if (bits->at > bits->end) return 0;
  const uint32_t next = peek(bits->data, bits->at), quick = book->quick[next & book->quick_mask];
  const uint32_t word = quick ? quick : long_word(book, next);
  bits->at += word & 63;
  return word >> 8;
}

/* Sets the height of each point, with UNUSED on those that the curve leaves out. Returns whether there is a curve. */
INLINE int read_floor(Bits *bits, const Floor *floor, int *y) {
  static const int RANGES[4] = {256, 128, 86, 64};
  if (!take(bits, 1)) return 0;
  const int range = RANGES[floor->multiplier - 1];
  for (int i = 0; i < 2; i++) y[i] = take(bits, bit_length(range - 1));
  for (int i = 0, point = 2; i < floor->num_partitions; i++) {
    __typeof__(&floor->classes[0]) class = &floor->classes[floor->class_of[i]];
    int choices = class->bits ? take_entry(bits, class->master) : 0;
    for (int j = 0; j < class->dimensions; j++, choices >>= class->bits) {
      const Codebook *book = class->books[choices & ((1 << class->bits) - 1)];
      y[point++] = book ? take_entry(bits, book) : 0;
    }
  }
  for (int i = 2; i < floor->num_points; i++) {
    const int low = floor->low[i], high = floor->high[i], y0 = y[low] & ~UNUSED, y1 = y[high] & ~UNUSED, value = y[i];
    const int expected = y0 + (y1 - y0) * (floor->x[i] - floor->x[low]) / (floor->x[high] - floor->x[low]);
    const int above = range - expected, room = 2 * (above < expected ? above : expected);
    const int far = above > expected ? value : range - 1 - value, near = expected + ((value >> 1) ^ -(value & 1));
    const int kept = value ? ~UNUSED : ~0;
    y[i] = value ? (value < room ? near : far) & (UNUSED - 1) : expected | UNUSED;
    y[low] &= kept, y[high] &= kept;
  }
  return bits->at <= bits->end;
}

INLINE void apply_floor(const Floor *floor, const int *y, const float *restrict amplitudes, float *restrict lines, int size) {
  int x0 = 0, y0 = y[0] * floor->multiplier < 255 ? y[0] * floor->multiplier : 255;
  for (int i = 1; i < floor->num_points && x0 < size; i++) {
    const int point = floor->order[i], x1 = floor->x[point];
    if (y[point] & UNUSED) continue;
    const int y1 = y[point] * floor->multiplier < 255 ? y[point] * floor->multiplier : 255, stop = x1 < size ? x1 : size;
    /* The line of whole steps, in fixed point. The margin is more than the slope's error, and less than a step. */
    const int64_t slope = (y1 - y0) * 0x1p32 / (x1 - x0), margin = 1 << 16;
    int64_t height = ((int64_t)y0 << 32) + (y1 < y0 ? (1LL << 32) - margin : margin);
    for (int x = x0; x < stop; x++, height += slope) lines[x] *= amplitudes[height >> 32];
    x0 = x1, y0 = y1;
  }
  for (int x = x0; x < size; x++) lines[x] *= amplitudes[y0];
}

/* Adds `count` of the book's vectors, one after another, or interleaved if `stride` is `count`. */
INLINE void add_vectors(Bits *bits, const Codebook *book, float *to, int count, const int dimensions, const int stride) {
  const uint32_t *quick = book->quick, mask = book->quick_mask;
  const float *values = book->values;
  const uint8_t *data = bits->data;
  size_t at = bits->at;
  for (const size_t end = bits->end; count && at <= end;) {
    uint64_t next = peek(data, at);
    UNROLL for (int i = 0; i < 4; i++) { /* one read holds four short words */
      uint32_t word = quick[next & mask];
      const int is_long = !word;
      if (__builtin_expect(is_long, 0)) word = long_word(book, peek(data, at));
      next >>= word & 63;
      if ((at += word & 63) > end) break;
      const float *from = values + (word >> 8) * dimensions;
      if (stride == 1 && dimensions == 2) *(f32x2 *)to += *(const f32x2 *)from;
      else if (stride == 1 && dimensions == 4) *(f32x4 *)to += *(const f32x4 *)from;
      else if (stride == 1 && dimensions == 8) *(f32x8 *)to += *(const f32x8 *)from;
      else
        for (int j = 0; j < dimensions; j++) to[j * stride] += from[j];
      to += stride == 1 ? dimensions : 1;
      if (!--count || is_long) break;
    }
  }
  bits->at = at;
}

INLINE void add_partition(Bits *bits, const Codebook *book, const Residue *residue, float *to) {
  const int size = residue->partition_size, dimensions = book->dimensions;
  if (!residue->type) add_vectors(bits, book, to, size / dimensions, dimensions, size / dimensions);
  else if (dimensions == 2) add_vectors(bits, book, to, size / 2, 2, 1);
  else if (dimensions == 4) add_vectors(bits, book, to, size / 4, 4, 1);
  else if (dimensions == 1) add_vectors(bits, book, to, size, 1, 1);
  else if (dimensions == 8) add_vectors(bits, book, to, size / 8, 8, 1);
  else add_vectors(bits, book, to, size / dimensions, dimensions, 1);
}

INLINE void read_vectors(struct Vorbis *vorbis, Bits *bits, const Residue *residue, float **vectors, int count, int size) {
  const int num_partitions = ((residue->end < size ? residue->end : size) - residue->begin) / residue->partition_size;
  const int per_word = residue->class_book->dimensions, row = num_partitions + MAX_PARTS;
  for (int pass = 0; pass < residue->num_passes; pass++)
    for (int partition = 0, next_word = 0; partition < num_partitions && bits->at <= bits->end; partition++) {
      if (!pass && partition == next_word) {
        for (int i = 0; i < count; i++) {
          const uint8_t *classes = residue->classes + take_entry(bits, residue->class_book) * per_word;
          for (int j = 0; j < per_word; j++) vorbis->classes[i * row + partition + j] = classes[j];
        }
        next_word += per_word;
      }
      for (int i = 0; i < count; i++) {
        const Codebook *book = residue->books[vorbis->classes[i * row + partition]][pass];
        if (book) add_partition(bits, book, residue, vectors[i] + residue->begin + partition * residue->partition_size);
      }
    }
}

INLINE void read_residue(struct Vorbis *vorbis, Bits *bits, const Mapping *mapping, int submap, const int *is_coded, int size) {
  const Residue *residue = mapping->residues[submap];
  float *vectors[VORBIS_CHANNELS], *joined = vorbis->spare;
  int count = 0, any_is_coded = 0;
  for (int i = 0; i < vorbis->setup->channels; i++)
    if (mapping->submap_of[i] == submap && (is_coded[i] || residue->type == 2)) vectors[count++] = vorbis->lines[i], any_is_coded |= is_coded[i];
  if (!any_is_coded) return;
  const int is_joined = residue->type == 2 && count > 1;
  if (is_joined) memset(joined, 0, count * size * sizeof(float));
  read_vectors(vorbis, bits, residue, is_joined ? &joined : vectors, is_joined ? 1 : count, is_joined ? count * size : size);
  if (is_joined && count == 2)
    for (int i = 0; i < size; i++) vectors[0][i] = joined[2 * i], vectors[1][i] = joined[2 * i + 1];
  else
    for (int channel = 0; is_joined && channel < count; channel++)
      for (int i = 0; i < size; i++) vectors[channel][i] = joined[i * count + channel];
}

INLINE void uncouple(f32x8 *magnitudes, f32x8 *angles, int count) {
  for (int i = 0; i < count; i++) {
    const i32x8 turns = angles[i] > 0, step = (i32x8)angles[i] ^ (~(magnitudes[i] > 0) & INT32_MIN);
    angles[i] = magnitudes[i] - (f32x8)(step & turns), magnitudes[i] += (f32x8)(step & ~turns);
  }
}

INLINE void read_lines_body(struct Vorbis *vorbis, Bits bits, const Mapping *mapping, int size) {
  const int channels = vorbis->setup->channels;
  int heights[VORBIS_CHANNELS][MAX_POINTS], has_floor[VORBIS_CHANNELS], is_coded[VORBIS_CHANNELS];
  for (int i = 0; i < channels; i++) {
    is_coded[i] = has_floor[i] = read_floor(&bits, mapping->floors[mapping->submap_of[i]], heights[i]);
    memset(vorbis->lines[i], 0, size * sizeof(float));
  }
  for (int i = 0; i < mapping->num_couplings; i++)
    if (is_coded[mapping->magnitude[i]] || is_coded[mapping->angle[i]]) is_coded[mapping->magnitude[i]] = is_coded[mapping->angle[i]] = 1;
  for (int i = 0; i < mapping->num_submaps; i++) read_residue(vorbis, &bits, mapping, i, is_coded, size);
  for (int i = mapping->num_couplings - 1; i >= 0; i--)
    uncouple((f32x8 *)vorbis->lines[mapping->magnitude[i]], (f32x8 *)vorbis->lines[mapping->angle[i]], size / 8);
  for (int i = 0; i < channels; i++)
    if (has_floor[i]) apply_floor(mapping->floors[mapping->submap_of[i]], heights[i], vorbis->amplitudes, vorbis->lines[i], size);
    else memset(vorbis->lines[i], 0, size * sizeof(float));
}
WIDE static void read_lines_wide(struct Vorbis *vorbis, Bits bits, const Mapping *mapping, int size) {
  read_lines_body(vorbis, bits, mapping, size);
}
static void read_lines_portable(struct Vorbis *vorbis, Bits bits, const Mapping *mapping, int size) {
  read_lines_body(vorbis, bits, mapping, size);
}

int vorbis_decode(Audio *audio, Bytes packet, float *out) {
  struct Vorbis *vorbis = audio->vorbis;
  const Setup *setup = vorbis->setup;
  const int mode = mode_of(setup, packet), channels = setup->channels, previous = vorbis->previous;
  Bits bits;
  if (mode < 0 || !copy_padded(&vorbis->packet, packet, &bits)) return -1;
  const int is_long = setup->modes[mode].is_long, size = vorbis->previous = setup->transforms[is_long].size;
  const int count = previous ? (previous + size) / 2 : 0;
  bits.at = 1 + bit_length(setup->num_modes - 1) + 2 * is_long;
  (simd_wide ? read_lines_wide : read_lines_portable)(vorbis, bits, setup->modes[mode].mapping, size);
  for (int channel = 0; channel < channels; channel++) {
    transform_block(setup, is_long, previous, vorbis->lines[channel], vorbis->tails[channel], channels == 1 ? out : vorbis->spare);
    for (int i = 0; channels > 1 && i < count; i++) out[i * channels + channel] = vorbis->spare[i];
  }
  return count;
}

void vorbis_close(Audio *audio) {
  if (!audio->vorbis) return;
  for (int i = 0; i < KEPT; i++) setup_free(&audio->vorbis->kept[i].setup), buffer_free(&audio->vorbis->kept[i].header);
  buffer_free(&audio->vorbis->packet);
  free(audio->vorbis);
  audio->vorbis = NULL;
}
