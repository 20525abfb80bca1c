/* The libraries in the `av` wheel: libavformat, libavcodec and libopus. They are looked up at run time. */
#pragma once
#include "audio.h"

/* The leading members of FFmpeg's structures, in the versions that audio/libraries.py accepts. */
typedef struct {
  int type, id;
  uint32_t tag;
  uint8_t *extradata;
  int extradata_size;
} AVCodecParameters;
typedef struct {
  void *buffer;
  int64_t pts, dts;
  const uint8_t *data;
  int size, stream, flags;
  void *side_data;
  int num_side_data;
  int64_t duration, offset;
} AVPacket;
typedef struct {
  uint8_t *data[8];
  int line_sizes[8];
  uint8_t **planes;
  int width, height, frames, format;
} AVFrame;
typedef struct {
  const void *class;
  int index, id;
  AVCodecParameters *parameters;
  void *private;
  int time_base[2];
  int64_t start, duration, num_frames;
  int disposition, discard;
} AVStream;
typedef struct {
  const void *class;
  uint8_t *buffer;
} AVIOContext;
typedef struct {
  const char *name;
} AVInputFormat, AVCodec;
typedef struct {
  const void *class, *input_format, *output_format, *private;
  AVIOContext *io;
  int flags;
  unsigned num_streams;
  AVStream **streams;
} AVFormatContext;
typedef struct {
  const void *class;
  int log_level_offset, type;
  const AVCodec *codec;
  int id;
  uint32_t tag;
  void *private;
} AVCodecContext;
typedef struct {
  const char *name, *help;
  int offset;
} AVOption;
typedef struct {
  const char *name;
  uint8_t *data;
  int size;
  const char *mime_type;
} AVProbeData;

enum { AV_TYPE_AUDIO = 1, AV_PADDING = 64, AV_NO_MEMORY = -12, AV_END = -541478725 };
enum { AV_U8, AV_S16, AV_S32, AV_FLOAT, AV_DOUBLE, AV_PLANAR /* added to the others */ };

#define AV_FUNCTIONS(X)                                                                                          \
  X(const AVCodec *, avcodec_find_decoder, int)                                                                  \
  X(const AVCodec *, avcodec_find_decoder_by_name, const char *)                                                 \
  X(const char *, avcodec_get_name, int)                                                                         \
  X(AVCodecContext *, avcodec_alloc_context3, const AVCodec *)                                                   \
  X(void, avcodec_free_context, AVCodecContext **)                                                               \
  X(AVCodecParameters *, avcodec_parameters_alloc, void)                                                         \
  X(void, avcodec_parameters_free, AVCodecParameters **)                                                         \
  X(int, avcodec_parameters_to_context, AVCodecContext *, const AVCodecParameters *)                             \
  X(int, avcodec_open2, AVCodecContext *, const AVCodec *, void *)                                               \
  X(int, avcodec_send_packet, AVCodecContext *, const AVPacket *)                                                \
  X(int, avcodec_receive_frame, AVCodecContext *, AVFrame *)                                                     \
  X(AVPacket *, av_packet_alloc, void)                                                                           \
  X(void, av_packet_unref, AVPacket *)                                                                           \
  X(void, av_packet_free_side_data, AVPacket *)                                                                  \
  X(void, av_packet_free, AVPacket **)                                                                           \
  X(AVFrame *, av_frame_alloc, void)                                                                             \
  X(void, av_frame_free, AVFrame **)                                                                             \
  X(void *, av_mallocz, size_t)                                                                                  \
  X(void, av_free, void *)                                                                                       \
  X(void, av_log_set_level, int)                                                                                 \
  X(int, av_opt_set, void *, const char *, const char *, int)                                                    \
  X(const AVOption *, av_opt_find, void *, const char *, const char *, int, int)                                 \
  X(AVIOContext *, avio_alloc_context, uint8_t *, int, int, void *, int (*)(void *, uint8_t *, int), void *,     \
    int64_t (*)(void *, int64_t, int))                                                                           \
  X(void, avio_context_free, AVIOContext **)                                                                     \
  X(const AVInputFormat *, av_find_input_format, const char *)                                                   \
  X(const AVInputFormat *, av_probe_input_format3, const AVProbeData *, int, int *)                              \
  X(AVFormatContext *, avformat_alloc_context, void)                                                             \
  X(int, avformat_open_input, AVFormatContext **, const char *, const AVInputFormat *, void *)                   \
  X(int, avformat_find_stream_info, AVFormatContext *, void *)                                                   \
  X(void, avformat_close_input, AVFormatContext **)                                                              \
  X(int, av_read_frame, AVFormatContext *, AVPacket *)                                                           \
  X(int, av_seek_frame, AVFormatContext *, int, int64_t, int)                                                    \
  X(void *, opus_decoder_create, int32_t, int, int *)                                                            \
  X(void, opus_decoder_destroy, void *)                                                                          \
  X(int, opus_packet_get_nb_samples, const uint8_t *, int32_t, int32_t)                                          \
  X(int, opus_decode_float, void *, const uint8_t *, int32_t, float *, int, int)

extern struct Av {
#define AV_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
  AV_FUNCTIONS(AV_DECLARE)
  int is_loaded;
} av;

/* For a codec whose extradata says all. NULL if out of memory. */
AVCodecParameters *codec_parameters(int codec_id, Bytes extradata);

/* Takes a dlopen handle through which the libraries are reached, or NULL to do without them. */
EXPORT int tfaudio_use_ffmpeg(void *library);
