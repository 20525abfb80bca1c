/* The decoders of the packets in an Ogg stream. UNUSUAL means "leave this stream to libsndfile". */
#pragma once
#include "audio.h"

enum { UNUSUAL = 1, PACKET_FRAMES = 8192 };

typedef struct {
  int rate, channels;
  int granule_scale; /* Ogg granules per frame */
  int pre_skip;      /* granules before the audio starts */
  int is_opus;
  int previous_block; /* of the Vorbis packet that was counted last; 0 at the start */
  int is_all_celt;    /* whether the Opus packets that were counted suit the quicker decoder */
  float gain;
} Codec;

/* A stream's first packet and its third. */
int vorbis_open(Audio *audio, Bytes identification, Bytes setup, Codec *codec);
int opus_open(Bytes identification, Codec *codec);
/* The frames that the packet gives after the one that was counted before it, or -1. */
int vorbis_count(const Audio *audio, Codec *codec, Bytes packet);
int opus_count(Codec *codec, Bytes packet);
/* Before the first packet that is decoded. */
void vorbis_restart(Audio *audio, const Codec *codec); /* after a silent block, if the codec has counted one */
int opus_restart(Audio *audio, const Codec *codec);
/* These write at most PACKET_FRAMES interleaved frames and return their number, or -1. */
int vorbis_decode(Audio *audio, Bytes packet, float *out);
int opus_decode(Audio *audio, const Codec *codec, Bytes packet, float *out);
void vorbis_close(Audio *audio);
void opus_close(Audio *audio);
