#include "mp4_table.h"

enum { RUN_BYTES = 12 };

/* The content of a box of this type, after `skip` others of it; empty if there is none. */
static Bytes box_in(Bytes bytes, const char *type, int skip) {
  while (bytes.size >= 16) {
    const size_t header = read_be(bytes.data, 4) == 1 ? 16 : 8;
    const uint64_t size = header == 16 ? read_be(bytes.data + 8, 8) : read_be(bytes.data, 4);
    if (size < header || size > bytes.size) break;
    if (starts_with(bytes, 4, type) && !skip--) return (Bytes){bytes.data + header, size - header};
    bytes = bytes_from(bytes, size);
  }
  return (Bytes){0};
}

/* What follows the count of entries, which lies at `at`. */
static Bytes entries_of(Bytes box, size_t at, size_t width) {
  const uint64_t size = box.size >= at + 4 ? read_be(box.data + at, 4) * width : 0;
  return size && size <= box.size - at - 4 ? (Bytes){box.data + at + 4, size} : (Bytes){0};
}

/* How many of the rising entries start with a number up to `value`. */
static size_t count_up_to(Bytes entries, size_t step, int width, uint64_t value) {
  size_t low = 0, high = entries.size / step;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (read_be(entries.data + middle * step, width) <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

static int enter_chunk(Mp4Table *table, uint64_t chunk) {
  const size_t run = count_up_to(table->runs, RUN_BYTES, 4, chunk + 1), width = table->chunk_width;
  if (!run || chunk >= table->chunks.size / width) return 0;
  table->offset = read_be(table->chunks.data + chunk * width, width), table->next_chunk = chunk + 1;
  return (table->left_in_chunk = read_be(table->runs.data + (run - 1) * RUN_BYTES + 4, 4)) != 0;
}

int mp4_table_open(Mp4Table *table, Bytes file, int track) {
  const Bytes boxes = box_in(box_in(box_in(box_in(box_in(file, "moov", 0), "trak", track), "mdia", 0), "minf", 0), "stbl", 0);
  const Bytes narrow = box_in(boxes, "stco", 0);
  const int width = narrow.size ? 4 : 8;
  *table = (Mp4Table){file, entries_of(box_in(boxes, "stsz", 0), 8, 4), entries_of(box_in(boxes, "stsc", 0), 4, RUN_BYTES),
                      entries_of(narrow.size ? narrow : box_in(boxes, "co64", 0), 4, width), width};
  return table->sizes.size && enter_chunk(table, 0);
}

int mp4_table_seek(Mp4Table *table, uint32_t packet, uint64_t offset) {
  const size_t chunks = count_up_to(table->chunks, table->chunk_width, table->chunk_width, offset);
  if (!chunks || packet >= table->sizes.size / 4 || !enter_chunk(table, chunks - 1)) return 0;
  for (size_t before = packet; table->offset < offset && before && table->left_in_chunk; table->left_in_chunk--)
    table->offset += read_be(table->sizes.data + 4 * --before, 4);
  table->packet = packet;
  return table->offset == offset;
}

int mp4_table_read(Mp4Table *table, Bytes *packet) {
  if (table->packet >= table->sizes.size / 4 || (!table->left_in_chunk && !enter_chunk(table, table->next_chunk))) return 0;
  const uint64_t size = read_be(table->sizes.data + 4 * (size_t)table->packet, 4);
  if (!size || size > INT32_MAX || table->offset > table->file.size || size > table->file.size - table->offset) return 0;
  *packet = (Bytes){table->file.data + table->offset, size};
  table->offset += size, table->packet++, table->left_in_chunk--;
  return 1;
}
