/* The first audio track of a file that libavformat reads, and its decoder. */
#pragma once
#include "ffmpeg.h"
#include "mp4_table.h"

typedef struct {
  Bytes bytes;
  int64_t at;
  const char *container, *codec; /* FFmpeg's names */
  AVIOContext *io;
  AVFormatContext *file;
  AVStream *stream;
  Mp4Table table; /* gives the packets if there is no `file` */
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
/* Without FFmpeg's demuxer, at the packet that `table` is at. */
int track_open_listed(Audio *audio, Track *track, Mp4Table table, int codec_id, Bytes extradata);
void track_close(Track *track);
/* Returns 1 with the track's next packet in `packet`, 0 at the end, or -1. */
int track_read(Audio *audio, Track *track);
/* Decodes `packet`, or else what the decoder still holds, and commits the samples. */
int track_decode(Audio *audio, Track *track, AVPacket *packet);

/* Whether an MP4, Matroska or AVI file is whole. FFmpeg reads what there is of one that is not, and says nothing. */
int check_whole(Audio *audio, Bytes bytes, const char *container);
