/* The packets of an MP4 track, straight from its sample table (ISO/IEC 14496-12, 8.7). FFmpeg reads the tables of all
 * tracks whenever it opens a file, which for an hour of audio takes several times as long as decoding a span. */
#pragma once
#include "audio.h"

typedef struct {
  Bytes file, sizes, runs, chunks; /* the entries of stsz, of stsc, and of stco or co64 */
  int chunk_width;
  uint64_t offset; /* of the next packet */
  uint32_t packet, next_chunk, left_in_chunk;
} Mp4Table;

/* At the first packet of the file's track of that number. Each function returns whether it could. */
int mp4_table_open(Mp4Table *table, Bytes file, int track);
/* To the packet of that number, which lies at that offset. */
int mp4_table_seek(Mp4Table *table, uint32_t packet, uint64_t offset);
int mp4_table_read(Mp4Table *table, Bytes *packet);
