/* Vorbis and Opus packets, decoded by the libraries in the `av` wheel (libavcodec and libopus).
 * Anything but success means "leave this stream to libsndfile". */
#pragma once
#include "audio.h"

typedef struct {
  int rate, channels;
  int granule_scale; /* Ogg granules per frame */
  int pre_skip;      /* granules before the audio starts */
  void *vorbis, *opus;
} Codec;

/* Takes a stream's first packet and, for Vorbis, its third. */
int ffmpeg_open(Audio *audio, Bytes identification, Bytes setup, Codec *codec);
/* Writes at most PACKET_FRAMES interleaved frames and returns their number, or -1. */
enum { PACKET_FRAMES = 8192 };
int ffmpeg_decode(Audio *audio, const Codec *codec, Bytes packet, float *out);
void ffmpeg_close(Audio *audio);
