/* The setup header: codebooks, floors, residues, mappings and modes (section 4.2.4). */
#include <math.h>
#include <stdlib.h>

#include "vorbis.h"

enum { MAX_SETUP_BYTES = 16 << 20, LINK_BYTES = 16 };

void *setup_allocate(Setup *setup, size_t count, size_t size) {
  if (count > MAX_SETUP_BYTES || (setup->allocated += count * size) > MAX_SETUP_BYTES) return NULL;
  void **link = calloc(1, LINK_BYTES + count * size);
  if (!link) return NULL;
  *link = setup->allocations, setup->allocations = link;
  return (char *)link + LINK_BYTES;
}

void setup_free(Setup *setup) {
  for (void **link; (link = setup->allocations); free(link)) setup->allocations = *link;
  *setup = (Setup){0};
}

static int read_lengths(Bits *bits, uint8_t *lengths, int count) {
  if (!take(bits, 1)) {
    const int is_sparse = take(bits, 1);
    for (int i = 0; i < count; i++) lengths[i] = !is_sparse || take(bits, 1) ? take(bits, 5) + 1 : 0;
    return 1;
  }
  for (int done = 0, length = take(bits, 5) + 1; done < count; length++) {
    const int number = take(bits, bit_length(count - done));
    if (length > 32 || number > count - done) return 0;
    memset(lengths + done, length, number), done += number;
  }
  return 1;
}

static int compare_words(const void *a, const void *b) { return *(uint64_t *)a < *(uint64_t *)b ? -1 : *(uint64_t *)a > *(uint64_t *)b; }

/* Each entry gets the lowest code of its length that is free. They have to fill the tree, unless there is just one. */
static int assign_codes(Setup *setup, Codebook *book, const uint8_t *lengths) {
  int longest = 0, num_used = 0, num_long = 0;
  for (int i = 0; i < book->num_entries; i++) {
    num_used += lengths[i] > 0, num_long += lengths[i] > QUICK_BITS;
    if (lengths[i] > longest) longest = lengths[i];
  }
  book->quick_mask = (1 << (longest < QUICK_BITS ? longest : QUICK_BITS)) - 1;
  book->quick = setup_allocate(setup, book->quick_mask + 1, 4), book->long_words = setup_allocate(setup, num_long, 8);
  if (!book->quick || !book->long_words || !num_used || (num_used == 1 && longest != 1)) return 0;
  uint32_t free_codes[33] = {0};
  uint64_t is_free = 1; /* by depth */
  for (int i = 0; i < book->num_entries; i++) {
    const int length = lengths[i];
    if (!length) continue;
    const uint64_t fitting = is_free & ((2ULL << length) - 1);
    if (!fitting) return 0;
    int depth = 63 - __builtin_clzll(fitting);
    const uint32_t code = free_codes[depth], word = (uint32_t)i << 8 | length;
    for (is_free ^= 1ULL << depth; depth++ < length; is_free |= 1ULL << depth) free_codes[depth] = code + (1U << (32 - depth));
    if (length > QUICK_BITS) book->long_words[book->num_long++] = (uint64_t)code << 32 | word;
    else
      for (uint32_t at = reverse_bits(code); at <= book->quick_mask; at += num_used == 1 ? 1 : 1 << length) book->quick[at] = word;
  }
  qsort(book->long_words, book->num_long, 8, compare_words);
  return !is_free || num_used == 1;
}

static float read_float(Bits *bits) {
  const uint32_t packed = take(bits, 32);
  return ldexp(packed >> 31 ? -(double)(packed & 0x1FFFFF) : packed & 0x1FFFFF, (int)(packed >> 21 & 1023) - 788);
}

static int read_values(Setup *setup, Bits *bits, Codebook *book, int is_lattice) {
  const float minimum = read_float(bits), step = read_float(bits);
  const int width = take(bits, 4) + 1, accumulates = take(bits, 1);
  const size_t size = (size_t)book->num_entries * book->dimensions;
  const size_t count = is_lattice ? floor(pow(book->num_entries + 0.5, 1.0 / book->dimensions)) : size;
  uint16_t *numbers = setup_allocate(setup, count, 2);
  if (!numbers || !(book->values = setup_allocate(setup, size, 4))) return 0;
  for (size_t i = 0; i < count; i++) numbers[i] = take(bits, width);
  for (size_t entry = 0, at = 0; at < size; entry++) {
    float last = 0;
    for (uint32_t i = 0, rest = entry; i < (uint32_t)book->dimensions; i++, at++, rest /= (uint32_t)count) {
      book->values[at] = numbers[is_lattice ? rest % (uint32_t)count : at] * step + minimum + last;
      if (accumulates) last = book->values[at];
    }
  }
  return 1;
}

static int read_codebook(Setup *setup, Bits *bits, Codebook *book) {
  if (take(bits, 24) != 0x564342) return 0;
  book->dimensions = take(bits, 16), book->num_entries = take(bits, 24);
  uint8_t *lengths = setup_allocate(setup, book->num_entries, 1);
  if (!lengths || !book->dimensions || !read_lengths(bits, lengths, book->num_entries) || !assign_codes(setup, book, lengths)) return 0;
  const int lookup = take(bits, 4);
  return !lookup || (lookup <= 2 && read_values(setup, bits, book, lookup == 1));
}

static const Codebook *book_at(const Setup *setup, int number) { return number < setup->num_books ? setup->books + number : NULL; }

static int order_points(Floor *floor) {
  for (int i = 0; i < floor->num_points; i++) {
    int rank = 0;
    floor->high[i] = 1;
    for (int j = 0; j < floor->num_points; j++) {
      if (j != i && floor->x[j] == floor->x[i]) return 0;
      rank += floor->x[j] < floor->x[i];
      if (j < i && floor->x[j] < floor->x[i] && floor->x[j] > floor->x[floor->low[i]]) floor->low[i] = j;
      if (j < i && floor->x[j] > floor->x[i] && floor->x[j] < floor->x[floor->high[i]]) floor->high[i] = j;
    }
    floor->order[rank] = i;
  }
  return 1;
}

static int read_floor(const Setup *setup, Bits *bits, Floor *floor) {
  if (take(bits, 16) != 1) return 0;
  int last_class = -1;
  floor->num_partitions = take(bits, 5);
  for (int i = 0; i < floor->num_partitions; i++)
    if ((floor->class_of[i] = take(bits, 4)) > last_class) last_class = floor->class_of[i];
  for (int i = 0; i <= last_class; i++) {
    floor->classes[i].dimensions = take(bits, 3) + 1;
    if ((floor->classes[i].bits = take(bits, 2)) && !(floor->classes[i].master = book_at(setup, take(bits, 8)))) return 0;
    for (int j = 0, number; j < 1 << floor->classes[i].bits; j++)
      if ((number = take(bits, 8)) && !(floor->classes[i].books[j] = book_at(setup, number - 1))) return 0;
  }
  floor->multiplier = take(bits, 2) + 1;
  const int width = take(bits, 4);
  floor->x[1] = 1 << width, floor->num_points = 2;
  for (int i = 0; i < floor->num_partitions; i++)
    for (int j = 0; j < floor->classes[floor->class_of[i]].dimensions; j++) {
      if (floor->num_points == MAX_POINTS) return 0;
      floor->x[floor->num_points++] = take(bits, width);
    }
  return order_points(floor);
}

static int read_residue(Setup *setup, Bits *bits, Residue *residue) {
  residue->type = take(bits, 16), residue->begin = take(bits, 24), residue->end = take(bits, 24);
  residue->partition_size = take(bits, 24) + 1, residue->num_classes = take(bits, 6) + 1;
  const Codebook *book = residue->class_book = book_at(setup, take(bits, 8));
  if (residue->type > 2 || !book || book->dimensions > MAX_PARTS) return 0;
  int passes[64];
  for (int i = 0; i < residue->num_classes; i++) {
    passes[i] = take(bits, 3);
    if (take(bits, 1)) passes[i] |= take(bits, 5) << 3;
    if (bit_length(passes[i]) > residue->num_passes) residue->num_passes = bit_length(passes[i]);
  }
  for (int i = 0; i < residue->num_classes * 8; i++) {
    if (!(passes[i / 8] >> i % 8 & 1)) continue;
    const Codebook *values = residue->books[i / 8][i % 8] = book_at(setup, take(bits, 8));
    if (!values || !values->values || residue->partition_size % values->dimensions) return 0;
  }
  if (!(residue->classes = setup_allocate(setup, book->num_entries, book->dimensions))) return 0;
  for (int entry = 0; entry < book->num_entries; entry++)
    for (int i = book->dimensions - 1, rest = entry; i >= 0; i--, rest /= residue->num_classes)
      residue->classes[entry * book->dimensions + i] = rest % residue->num_classes;
  return 1;
}

static int read_mapping(const Setup *setup, Bits *bits, Mapping *mapping) {
  if (take(bits, 16)) return 0;
  mapping->num_submaps = take(bits, 1) ? take(bits, 4) + 1 : 1;
  mapping->num_couplings = take(bits, 1) ? take(bits, 8) + 1 : 0;
  for (int i = 0, width = bit_length(setup->channels - 1); i < mapping->num_couplings; i++) {
    const int magnitude = mapping->magnitude[i] = take(bits, width), angle = mapping->angle[i] = take(bits, width);
    if (magnitude == angle || magnitude >= setup->channels || angle >= setup->channels) return 0;
  }
  if (take(bits, 2)) return 0;
  for (int i = 0; i < setup->channels && mapping->num_submaps > 1; i++)
    if ((mapping->submap_of[i] = take(bits, 4)) >= mapping->num_submaps) return 0;
  for (int i = 0; i < mapping->num_submaps; i++) {
    const int floor = take(bits, 16) >> 8, residue = take(bits, 8);
    if (floor >= setup->num_floors || residue >= setup->num_residues) return 0;
    mapping->floors[i] = setup->floors + floor, mapping->residues[i] = setup->residues + residue;
  }
  return 1;
}

#define READ_ALL(parts, width, read)                                                              \
  setup->num_##parts = take(bits, width) + 1;                                                     \
  if (!(setup->parts = setup_allocate(setup, setup->num_##parts, sizeof *setup->parts))) return 0; \
  for (int i = 0; i < setup->num_##parts; i++)                                                    \
    if (!read(setup, bits, setup->parts + i)) return 0

int setup_read(Setup *setup, Bits *bits, int channels, int short_block, int long_block) {
  setup->channels = channels;
  READ_ALL(books, 8, read_codebook);
  for (int placeholders = take(bits, 6) + 1; placeholders; placeholders--)
    if (take(bits, 16)) return 0;
  READ_ALL(floors, 6, read_floor);
  READ_ALL(residues, 6, read_residue);
  READ_ALL(mappings, 6, read_mapping);
  setup->num_modes = take(bits, 6) + 1;
  for (int i = 0; i < setup->num_modes; i++) {
    setup->modes[i].is_long = take(bits, 1);
    const uint32_t types = take(bits, 32), mapping = take(bits, 8);
    if (types || mapping >= (uint32_t)setup->num_mappings) return 0;
    setup->modes[i].mapping = setup->mappings + mapping;
  }
  return take(bits, 1) && transform_prepare(setup, setup->transforms, short_block) &&
         transform_prepare(setup, setup->transforms + 1, long_block);
}
