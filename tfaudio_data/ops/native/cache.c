/* A slot of the decoded cache: 8 bytes of header, then float32 samples. reader/decoded_cache.py
 * hands out the offsets. A slot counts only if its checksum holds, so a write that was killed, ran out
 * of space or is still under way in another process reads as absent, and no lock is needed. */
#include <unistd.h>

#include "crc.h"
#include "record.h"

static uint64_t header_of(uint32_t stamp, const float *samples, int64_t count) {
  return (uint64_t)(stamp | 1) << 32 | crc_update(&CRC_OGG, stamp, (const uint8_t *)samples, count * sizeof(float));
}

int cache_read(int cache, int64_t offset, uint32_t stamp, float *samples, int64_t count) {
  uint64_t header;
  ssize_t size = count * sizeof(float);
  return pread(cache, &header, 8, offset) == 8 && header >> 32 == (stamp | 1) &&
         pread(cache, samples, size, offset + 8) == size && header == header_of(stamp, samples, count);
}

void cache_write(int cache, int64_t offset, uint32_t stamp, const float *samples, int64_t count) {
  uint64_t header = header_of(stamp, samples, count);
  ssize_t size = count * sizeof(float);
  if (pwrite(cache, samples, size, offset + 8) == size) size = pwrite(cache, &header, 8, offset);
}
