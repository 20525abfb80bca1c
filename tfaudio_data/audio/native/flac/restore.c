/* FLAC residuals to samples: the predictors, stereo decorrelation and scaling.
 *
 * Within a subframe each sample depends on the one before, so the vector lanes hold eight subframes.
 * Arithmetic is unsigned throughout: a crafted stream may overflow, which has to stay harmless. */
#include "flac.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

INLINE int32_t unfold(uint32_t value) { return (value >> 1) ^ -(value & 1); }

/* The first `count` samples of a subframe, in 64 bits. */
INLINE void predict(const FlacSubframe *sub, int64_t *samples, int count) {
  for (int i = 0; i < sub->order; i++) samples[i] = sub->warm_up[i];
  for (int i = sub->order; i < count; i++) {
    uint64_t sum = 0;
    for (int j = sub->order - 1; j >= 0; j--) sum += (uint64_t)sub->coefficients[j] * samples[i - 1 - j];
    samples[i] = (uint64_t)((int64_t)sum >> sub->shift) + unfold(sub->values[i]);
  }
}

/* Eight values of each lane from `at`, as a vector for each place. */
INLINE void load_rows(f32x8 rows[8], FlacSubframe *const *subs, int at) {
  UNROLL for (int lane = 0; lane < 8; lane++) rows[lane] = *(f32x8 *)(subs[lane]->values + at);
  transpose8(rows);
}

INLINE void store_rows(f32x8 rows[8], FlacSubframe *const *subs, int at) {
  transpose8(rows);
  UNROLL for (int lane = 0; lane < 8; lane++) *(f32x8 *)(subs[lane]->values + at) = rows[lane];
}

/* Samples from FLAC_MAX_ORDER on. The sum of products may wrap, but with the residual added it is the
 * sample times 2^shift plus a fraction, which is right modulo 2^32 whenever depth + shift <= 32. */
INLINE void predict_lanes(FlacSubframe *const *subs, int size, const int order) {
  u32x8 coefficients[FLAC_MAX_ORDER], history[FLAC_MAX_ORDER + 8], shift;
  for (int lane = 0; lane < 8; lane++) {
    shift[lane] = subs[lane]->shift;
    for (int j = 0; j < order; j++) {
      coefficients[j][lane] = subs[lane]->coefficients[j];
      history[j][lane] = subs[lane]->values[FLAC_MAX_ORDER - order + j];
    }
  }
  for (int at = FLAC_MAX_ORDER; at < size; at += 8) {
    f32x8 rows[8];
    load_rows(rows, subs, at);
    UNROLL for (int i = 0; i < 8; i++) {
      u32x8 folded = (u32x8)rows[i], sum = ((folded >> 1) ^ -(folded & 1)) << shift;
      UNROLL for (int j = order - 1; j > 0; j--) sum += coefficients[j] * history[order + i - 1 - j];
      /* Without this the compiler may add the newest product first, and make every addition wait for it. */
      __asm__("" : "+m"(sum));
      sum += coefficients[0] * history[order + i - 1];
      history[order + i] = (u32x8)((i32x8)sum >> (i32x8)shift);
      rows[i] = (f32x8)history[order + i];
    }
    UNROLL for (int j = 0; j < order; j++) history[j] = history[j + 8];
    store_rows(rows, subs, at);
  }
}

#if defined(__x86_64__)
/* The same for samples of 16 bits, as coefficients are. A lane holds a sample and the one before it, and one instruction
 * gives the sum of both products, in half the time that one product of 32 bits takes. */
WIDE INLINE void predict_pairs(FlacSubframe *const *subs, int size, const int order) {
  u32x8 coefficients[FLAC_MAX_ORDER / 2], history[FLAC_MAX_ORDER + 8], shift;
  for (int lane = 0; lane < 8; lane++) {
    const uint32_t *own = (uint32_t *)subs[lane]->coefficients, *head = subs[lane]->values + FLAC_MAX_ORDER - order;
    shift[lane] = subs[lane]->shift;
    for (int j = 0; j < order; j += 2) coefficients[j / 2][lane] = own[j + 1] << 16 | (uint16_t)own[j];
    for (int j = 0; j < order; j++) history[j][lane] = head[j - 1] << 16 | (uint16_t)head[j];
  }
  for (int at = FLAC_MAX_ORDER; at < size; at += 8) {
    f32x8 rows[8];
    load_rows(rows, subs, at);
    UNROLL for (int i = 0; i < 8; i++) {
      u32x8 folded = (u32x8)rows[i], sum = ((folded >> 1) ^ -(folded & 1)) << shift, *newest = history + order + i - 1;
      UNROLL for (int j = order / 2 - 1; j >= 0; j--) {
        if (!j) __asm__("" : "+x"(sum));
        sum += (u32x8)_mm256_madd_epi16((__m256i)coefficients[j], (__m256i)newest[-2 * j]);
      }
      rows[i] = (f32x8)_mm256_srav_epi32((__m256i)sum, (__m256i)shift);
      newest[1] = (u32x8)_mm256_blend_epi16((__m256i)rows[i], (__m256i)(newest[0] << 16), 0xAA);
    }
    UNROLL for (int j = 0; j < order; j++) history[j] = history[j + 8];
    store_rows(rows, subs, at);
  }
}

WIDE static void predict_pairs_wide(FlacSubframe *const *subs, int size, int order) {
  if (order <= 8) predict_pairs(subs, size, 8);
  else predict_pairs(subs, size, 12);
}
#endif

INLINE void predict_all(FlacQueue *queue) {
  FlacSubframe *lanes[8], *longest = NULL;
  int count = 0, size = 0, order = 0, depth = 0;
  for (FlacSubframe *sub = queue->subframes; sub < queue->subframes + queue->num_subframes; sub++) {
    if (sub->depth > 32) {
      longest = sub;
      continue;
    }
    int in_lane = sub->depth + sub->shift <= 32 && sub->size > FLAC_MAX_ORDER;
    int64_t head[FLAC_MAX_ORDER];
    int64_t *samples = in_lane ? head : queue->deep_samples;
    predict(sub, samples, in_lane ? FLAC_MAX_ORDER : sub->size);
    for (int i = 0; i < (in_lane ? FLAC_MAX_ORDER : sub->size); i++) sub->values[i] = samples[i];
    if (!in_lane) continue;
    lanes[count++] = sub;
    if (sub->size > size) size = sub->size;
    if (sub->order > order) order = sub->order;
    if (sub->depth > depth) depth = sub->depth;
  }
  if (longest && longest->order >= 0) predict(longest, queue->long_samples, longest->size);
  if (!count) return;
  for (; count < 8; count++) lanes[count] = lanes[0];
#if defined(__x86_64__)
  if (simd_wide && depth <= 16 && order <= 12) return predict_pairs_wide(lanes, size, order);
#endif
  if (order <= 8) predict_lanes(lanes, size, 8);
  else if (order <= 12) predict_lanes(lanes, size, 12);
  else predict_lanes(lanes, size, FLAC_MAX_ORDER);
}

/* Section 4.2, in `Signed` arithmetic. */
#define DECORRELATE(Signed, Unsigned, FIRST, SECOND)                                             \
  for (int i = 0; i < frame->block; i++) {                                                       \
    Unsigned first = (Unsigned)(FIRST) << subs[0].wasted, second = (Unsigned)(SECOND) << subs[1].wasted; \
    Unsigned middle = first << 1 | (second & 1), left = first, right = second;                   \
    if (layout == FLAC_LEFT_SIDE) right = first - second;                                        \
    if (layout == FLAC_SIDE_RIGHT) left = first + second;                                        \
    if (layout == FLAC_MID_SIDE) left = (Signed)(middle + second) >> 1, right = (Signed)(middle - second) >> 1; \
    out[2 * i] = (int32_t)left * scale;                                                          \
    out[2 * i + 1] = (int32_t)right * scale;                                                     \
  }

INLINE void write_frame(float *restrict out, const FlacStream *stream, const FlacFrame *frame, const FlacSubframe *subs,
                        const int64_t *long_samples) {
  const float scale = 1.0f / (1u << (stream->depth - 1));
  const int layout = frame->layout, channels = stream->channels;
  if (channels == 1) {
    for (int i = 0; i < frame->block; i++) out[i] = (int32_t)(subs->values[i] << subs->wasted) * scale;
  } else if (channels == 2 && stream->depth <= 30) {
    DECORRELATE(int32_t, uint32_t, subs[0].values[i], subs[1].values[i])
  } else if (channels == 2) {
    DECORRELATE(int64_t, uint64_t, subs[0].depth > 32 ? long_samples[i] : (int32_t)subs[0].values[i],
                subs[1].depth > 32 ? long_samples[i] : (int32_t)subs[1].values[i])
  } else {
    for (int channel = 0; channel < channels; channel++)
      for (int i = 0; i < frame->block; i++)
        out[i * channels + channel] = (int32_t)(subs[channel].values[i] << subs[channel].wasted) * scale;
  }
}

INLINE int restore_body(Audio *audio, const FlacStream *stream, FlacQueue *queue) {
  predict_all(queue);
  for (int i = 0; i < queue->num_frames; i++) {
    const FlacFrame *frame = &queue->frames[i];
    float *out = audio_room(audio, frame->block);
    if (!out) return -1;
    write_frame(out, stream, frame, queue->subframes + i * stream->channels, queue->long_samples);
    audio_commit(audio, frame->block);
  }
  queue->num_frames = queue->num_subframes = 0;
  return 0;
}
WIDE static int restore_wide(Audio *audio, const FlacStream *stream, FlacQueue *queue) {
  return restore_body(audio, stream, queue);
}

int flac_restore(Audio *audio, const FlacStream *stream, FlacQueue *queue) {
  return simd_wide ? restore_wide(audio, stream, queue) : restore_body(audio, stream, queue);
}
