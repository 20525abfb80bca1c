/* The bits of a FLAC frame: its header, the subframes' predictors, and their Rice-coded residuals. */
#include "crc.h"
#include "flac.h"

/* Reads zeros past the end; the caller checks `at` afterwards. */
typedef struct {
  Bytes bytes;
  size_t at; /* in bits */
} Bits;

/* The next 57 bits or more, from the top. */
INLINE uint64_t peek(const Bits *bits) {
  size_t byte = bits->at >> 3;
  uint64_t word = 0;
  if (__builtin_expect(byte + 8 <= bits->bytes.size, 1)) word = read_be(bits->bytes.data + byte, 8);
  else
    for (size_t i = byte; i < bits->bytes.size; i++) word |= (uint64_t)bits->bytes.data[i] << (56 - 8 * (i - byte));
  return word << (bits->at & 7);
}

INLINE uint32_t take(Bits *bits, int count) {
  uint64_t word = peek(bits);
  bits->at += count;
  return word >> 1 >> (63 - count);
}

INLINE int64_t take_signed(Bits *bits, int count) {
  int64_t word = peek(bits);
  bits->at += count;
  return count ? word >> (64 - count) : 0;
}

INLINE int overrun(const Bits *bits) { return bits->at > 8 * bits->bytes.size; }

INLINE uint32_t take_unary(Bits *bits) {
  uint32_t zeros = 0;
  uint64_t word;
  while (!((word = peek(bits)) >> 8)) {
    zeros += 56, bits->at += 56;
    if (overrun(bits)) return 0;
  }
  bits->at += __builtin_clzll(word) + 1;
  return zeros + __builtin_clzll(word);
}

INLINE uint32_t fold(int64_t value) { return (uint32_t)value << 1 ^ (uint32_t)(value >> 63); }

/* 63 or 64 for a word of zeros. The compiler would spend two more instructions on each code. */
INLINE uint64_t leading_zeros(uint64_t word, const int wide) {
#if defined(__x86_64__)
  uint64_t zeros;
  if (wide) {
    __asm__("lzcnt %1, %0" : "=r"(zeros) : "r"(word) : "cc");
    return zeros;
  }
#endif
  return __builtin_clzll(word | 1);
}

/* Of the code that starts `head` and ends before its last bit. As a float, the exponent tells the zeros and the fraction
 * starts with the remainder, so whole vectors can be done at a time. */
INLINE uint32_t rice_value(uint32_t head, int parameter) {
  const float number = (int32_t)((head & ~(head >> 24)) >> 1); /* without the bit that would round it up */
  uint32_t parts;
  memcpy(&parts, &number, sizeof parts);
  return ((parts ^ 0xFFu << 23) - ((255u - 127 - 30) << 23)) >> (23 - parameter);
}

/* Takes `group` Rice codes from each refill of a 64-bit word, with no branch between them, and stops
 * at the first group that does not fit. The address of a refill does not depend on the codes just
 * before it, so its load is off the critical path. Returns the number of codes read. */
INLINE int take_rice_groups(Bits *bits, uint32_t *out, int count, int parameter, const int group, const int wide) {
  if ((bits->at >> 3) + 16 > bits->bytes.size) return 0;
  const uint8_t *next = bits->bytes.data + (bits->at >> 3);
  /* A refill moves on by 7 bytes at most. */
  const size_t refills = (bits->bytes.size - (bits->at >> 3) - 8) / 7, groups = count / group;
  uint32_t *to = out, *const end = out + group * (refills < groups ? refills : groups);
  uint64_t word = read_be(next, 8) << (bits->at & 7);
  uint64_t held = 56 - (bits->at & 7);
  const int spare = 56 - group * (parameter + 1);
  const uint64_t most_zeros = spare < 30 - parameter ? spare : 30 - parameter;
  for (next += 7; to < end; to += group) {
    word |= read_be(next, 8) >> held;
    next += (held ^ 63) >> 3;
    held |= 56;
    uint64_t all_zeros = 0;
    UNROLL for (int i = 0; i < group; i++) {
      const uint64_t zeros = leading_zeros(word, wide);
      to[i] = word >> 32 | word << 32; /* a rotation needs no copy */
      word <<= parameter + 1;
      __asm__("" : "+r"(word)); /* so that this shift does not wait for the count */
      word <<= zeros & 63;
      all_zeros += zeros;
    }
    if (__builtin_expect(all_zeros > most_zeros, 0)) break;
    held -= all_zeros + group * (parameter + 1);
  }
  bits->at = 8 * (next - bits->bytes.data) - held;
  for (uint32_t *at = out; at < to; at++) *at = rice_value(*at, parameter);
  return to - out;
}

INLINE void take_rice(Bits *bits, uint32_t *out, int count, int parameter, const int wide) {
  for (int i = 0; i < count && !overrun(bits);) {
    if (parameter <= 9) i += take_rice_groups(bits, out + i, count - i, parameter, 4, wide);
    else if (parameter <= 23) i += take_rice_groups(bits, out + i, count - i, parameter, 2, wide);
    if (i == count) break;
    uint32_t quotient = take_unary(bits);
    out[i++] = quotient << parameter | take(bits, parameter);
  }
}
/* Apart from its caller, whose values would crowd those of the loop out of the registers. */
WIDE __attribute__((noinline)) static void take_rice_wide(Bits *bits, uint32_t *out, int count, int parameter) {
  take_rice(bits, out, count, parameter, 1);
}

/* Section 9.2.7. */
INLINE int read_residual(Bits *bits, FlacSubframe *sub) {
  int method = take(bits, 2), partition_order = take(bits, 4), size = sub->size >> partition_order;
  if (method > 1 || size << partition_order != sub->size || size < sub->order) return -1;
  for (int from = sub->order, to = size; to <= sub->size; from = to, to += size) {
    int parameter = take(bits, 4 + method);
    if (parameter == (16 << method) - 1) {
      int width = take(bits, 5);
      for (int i = from; i < to; i++) sub->values[i] = fold(take_signed(bits, width));
    } else if (simd_wide) {
      take_rice_wide(bits, sub->values + from, to - from, parameter);
    } else {
      take_rice(bits, sub->values + from, to - from, parameter, 0);
    }
    if (overrun(bits)) return -1;
  }
  return 0;
}

/* Section 9.2. */
INLINE int read_subframe(Bits *bits, FlacSubframe *sub, int size, int depth, int64_t *long_samples) {
  static const int32_t FIXED[5][4] = {{0}, {1}, {2, -1}, {3, -3, 1}, {4, -6, 4, -1}};
  int type = take(bits, 7);
  uint64_t wasted = take(bits, 1) ? (uint64_t)take_unary(bits) + 1 : 0;
  if (type > 63 || wasted >= (uint64_t)depth) return -1;
  depth -= wasted;
  sub->size = size, sub->depth = depth, sub->wasted = wasted, sub->order = sub->shift = 0;
  memset(sub->coefficients, 0, sizeof sub->coefficients);

  if (type <= 1) {
    int64_t value = 0;
    for (int i = 0; i < size; i++) {
      if (type || !i) value = take_signed(bits, depth);
      if (depth > 32) long_samples[i] = value;
      else sub->values[i] = fold(value);
    }
    if (depth > 32) sub->order = -1; /* nothing is left to restore */
    return 0;
  }
  if (type < 8 || (type > 12 && type < 32)) return -1;
  sub->order = type < 32 ? type - 8 : type - 31;
  for (int i = 0; i < sub->order; i++) sub->warm_up[i] = take_signed(bits, depth);
  if (type < 32) {
    memcpy(sub->coefficients, FIXED[sub->order], sizeof FIXED[0]);
  } else {
    int precision = take(bits, 4) + 1;
    sub->shift = take_signed(bits, 5);
    if (precision == 16 || sub->shift < 0) return -1;
    for (int i = 0; i < sub->order; i++) sub->coefficients[i] = take_signed(bits, precision);
  }
  return read_residual(bits, sub);
}

int64_t flac_read_frame(Bytes bytes, const FlacStream *stream, const FlacFrame *frame, FlacQueue *queue) {
  Bits bits = {bytes, 8 * frame->header_size};
  int side = frame->layout < FLAC_LEFT_SIDE ? -1 : frame->layout != FLAC_SIDE_RIGHT;
  for (int channel = 0; channel < stream->channels; channel++) {
    FlacSubframe *sub = &queue->subframes[queue->num_subframes + channel];
    int failed = read_subframe(&bits, sub, frame->block, stream->depth + (channel == side), queue->long_samples);
    if (overrun(&bits)) return FLAC_CUT_SHORT;
    if (failed) return FLAC_DAMAGED;
  }
  size_t size = (bits.at + 7) / 8 + 2;
  if (size > bytes.size) return FLAC_CUT_SHORT;
  return crc_differs(crc_update(&CRC_FLAC_FRAME, 0, bytes.data, size), 0) ? FLAC_DAMAGED : (int64_t)size;
}

/* Section 9.1. */
int flac_read_header(Bytes bytes, const FlacStream *stream, FlacFrame *frame) {
  static const int RATES[12] = {0, 88200, 176400, 192000, 8000, 16000, 22050, 24000, 32000, 44100, 48000, 96000};
  static const int DEPTHS[8] = {0, 8, 12, -1, 16, 20, 24, 32};
  Bits bits = {bytes, 0};
  if (take(&bits, 15) != 0x7FFC) return 0;
  frame->counts_samples = take(&bits, 1);
  int block = take(&bits, 4), rate = take(&bits, 4);
  frame->layout = take(&bits, 4);
  int depth = DEPTHS[take(&bits, 3)];
  if (take(&bits, 1) || !block || rate == 15 || frame->layout > FLAC_MID_SIDE) return 0;

  /* The number is coded as in UTF-8, in up to seven bytes. */
  uint32_t lead = take(&bits, 8);
  int ones = __builtin_clz(~(lead << 24));
  if (ones == 1 || ones == 8) return 0;
  frame->number = lead & (127 >> ones);
  for (int i = 1; i < ones; i++) {
    if (take(&bits, 2) != 2) return 0;
    frame->number = frame->number << 6 | take(&bits, 6);
  }

  if (block == 6 || block == 7) frame->block = take(&bits, block == 6 ? 8 : 16) + 1;
  else frame->block = block == 1 ? 192 : block < 6 ? 144 << block : 1 << block;
  if (rate < 12) rate = RATES[rate];
  else rate = rate == 12 ? take(&bits, 8) * 1000 : take(&bits, 16) * (rate == 13 ? 1 : 10);
  frame->header_size = bits.at / 8 + 1;

  int channels = frame->layout < FLAC_LEFT_SIDE ? frame->layout + 1 : 2;
  return frame->header_size <= bytes.size && channels == stream->channels && (!rate || rate == stream->rate) &&
         (!depth || depth == stream->depth) &&
         !crc_differs(crc_update(&CRC_FLAC_HEADER, 0, bytes.data, frame->header_size), 0);
}
