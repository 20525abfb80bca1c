/* The parts of the FLAC decoder. Section numbers are those of RFC 9639. */
#pragma once
#include "audio.h"

enum { FLAC_LANES = 8, FLAC_MAX_ORDER = 32, FLAC_MAX_BLOCK = 65536 };
enum { FLAC_LEFT_SIDE = 8, FLAC_SIDE_RIGHT = 9, FLAC_MID_SIDE = 10 };

typedef struct {
  int rate, channels, depth, min_block, max_block;
  int64_t total; /* 0 if unknown */
  int is_from_ffmpeg, starts_late; /* the second: its first frame is not number 0 */
} FlacStream;

typedef struct {
  int64_t number; /* of the frame, or of its first sample */
  int counts_samples, block, layout;
  size_t header_size;
} FlacFrame;

/* One channel of a frame. Constant and verbatim subframes are predictors of order 0. */
typedef struct {
  int size, depth, wasted, order, shift;
  int32_t coefficients[FLAC_MAX_ORDER];
  int64_t warm_up[FLAC_MAX_ORDER];
  /* Residuals, folded to unsigned, until flac_restore turns them into samples. The odd length keeps
   * the lanes in different cache sets. */
  uint32_t values[FLAC_MAX_BLOCK + 144];
} FlacSubframe;

/* Subframes wait here until there are enough to run their predictors side by side. */
typedef struct {
  int num_frames, num_subframes;
  FlacFrame frames[FLAC_LANES];
  FlacSubframe subframes[FLAC_LANES];
  int64_t long_samples[FLAC_MAX_BLOCK]; /* of a 33-bit side channel */
  int64_t deep_samples[FLAC_MAX_BLOCK]; /* scratch for predictors that do not fit the lanes */
} FlacQueue;

/* Returns whether a valid header of this stream starts `bytes`. */
int flac_read_header(Bytes bytes, const FlacStream *stream, FlacFrame *frame);
/* Reads the subframes into the queue's free places. Returns the frame's size, or one of these. */
enum { FLAC_DAMAGED = -1, FLAC_CUT_SHORT = -2 };
int64_t flac_read_frame(Bytes bytes, const FlacStream *stream, const FlacFrame *frame, FlacQueue *queue);
/* Turns the queued frames into samples, gives them to `audio`, and empties the queue. */
int flac_restore(Audio *audio, const FlacStream *stream, FlacQueue *queue);
