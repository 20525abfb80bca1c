/* One utterance, from its place on disk to a mono waveform at its own rate. */
#pragma once
#include "audio.h"

/* A row of the load op's input, in the order of FIELDS in ops/record.py. index/columns.py explains most of them.
 * A new field goes at the end, and its 0 means what held without it. */
typedef struct {
  int64_t offset, size, inflated_size, crc, file_size, file_mtime_ns;
  int64_t start, num_samples, sample_rate, channels, channel;
  int64_t up, down, length; /* the resampling ratio, and the samples that it gives; 0 in a filler row */
  int64_t cache_offset;     /* -1 if it has no place in the decoded cache */
  int64_t codec, stored_rate;
} Record;

/* Of `Codec` in audio/codecs.py. */
enum { CODEC_VORBIS = 3, CODEC_OPUS = 5, CODEC_INT16 = 16, CODEC_INT32, CODEC_FLOAT32, CODEC_FLOAT64, CODEC_NONE };

/* The memory of one thread at work. */
typedef struct Workspace {
  Audio audio;
  Buffer stored, inflated, resampled, spare, tables;
  struct Workspace *next;
} Workspace;

Workspace *workspace_acquire(void); /* NULL if out of memory */
void workspace_release(Workspace *workspace);

/* Leaves the waveform in `audio.samples`, or returns -1 with `audio.error` set. `cache` is a file descriptor or -1.
 * After a NUL, `path` may hold the record's pieces: pairs of an offset and a size, as int64. */
int record_load(Workspace *workspace, Bytes path, const Record *record, int cache);

/* The decoded cache. `stamp` tells versions of the source apart. Reading returns whether it was there. */
int cache_read(int cache, int64_t offset, uint32_t stamp, float *samples, int64_t count);
void cache_write(int cache, int64_t offset, uint32_t stamp, const float *samples, int64_t count);

/* Time by stage, summed over all threads, for `tfaudio-data profile`. The order is that of STAGES in ops/library.py. */
typedef enum { READING, DECODING, RESAMPLING, AUGMENTING, FEATURES, PADDING, NUM_STAGES } Stage;
void stage_start(void);
void stage_end(Stage stage); /* and starts the next */
