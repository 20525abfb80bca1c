/* The first audio track of a file that libavformat reads, and its decoder. */
#pragma once
#include "ffmpeg.h"

typedef struct {
  Bytes bytes;
  int64_t at;
  const char *container, *codec; /* FFmpeg's names */
  AVIOContext *io;
  AVFormatContext *file;
  AVStream *stream;
  AVCodecContext *decoder;
  const int *rate, *channels, *profile; /* in the decoder, which may change them */
  uint32_t *noise;                      /* the state of AAC's noise generator; NULL for other codecs */
  AVPacket *packet;
  AVFrame *frame;
  int num_frames, frame_size; /* decoded so far, and the samples of the last */
  int64_t num_packets;        /* given to the decoder */
  int has_failed;             /* on the packet before */
} Track;

/* `container` may be NULL. Returns UNKNOWN if the bytes are no media file. Close the track whatever it returns. */
int track_open(Audio *audio, Track *track, Bytes bytes, const char *container);
void track_close(Track *track);
/* Returns 1 with the track's next packet in `packet`, 0 at the end, or -1. */
int track_read(Audio *audio, Track *track);
/* Decodes `packet`, or else what the decoder still holds, and commits the samples. */
int track_decode(Audio *audio, Track *track, AVPacket *packet);

/* Whether an MP4, Matroska or AVI file is whole. FFmpeg reads what there is of one that is not, and says nothing. */
int check_whole(Audio *audio, Bytes bytes, const char *container);

/* A packet at which decoding can begin. Timestamps are too coarse or wrong, so the places are found by one pass over a
 * recording, and kept for the life of the process. */
typedef struct {
  int64_t pts, offset;
  int64_t position; /* of the first sample after the packets of the run-up */
  uint32_t noise, run_up;
} Landmark;

uint64_t landmarks_key(Bytes bytes);
void landmarks_keep(uint64_t key, const Landmark *landmarks, size_t count);
/* Returns whether the recording is known. Sets the last landmark by `position`, if there is one. */
int landmarks_find(uint64_t key, int64_t position, Landmark *found);
