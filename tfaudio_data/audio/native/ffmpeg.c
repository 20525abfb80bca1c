#include "ffmpeg.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The leading members of AVCodecParameters, AVPacket and AVFrame, in the versions that
 * audio/libraries.py accepts. */
typedef struct {
  int type, id;
  uint32_t tag;
  uint8_t *extradata;
  int extradata_size;
} Parameters;
typedef struct {
  void *buffer;
  int64_t pts, dts;
  const uint8_t *data;
  int size;
} Packet;
typedef struct {
  float *data[8];
  int line_sizes[8];
  void *extended_data;
  int width, height, frames, format;
} Frame;
enum { TYPE_AUDIO = 1, ID_VORBIS = 86021, PLANAR_FLOAT = 8, PADDING = 64, KEPT = 4 };

#define FUNCTIONS(X)                                              \
  X(void *, avcodec_find_decoder_by_name, const char *)           \
  X(void *, avcodec_alloc_context3, void *)                       \
  X(void, avcodec_free_context, void **)                          \
  X(Parameters *, avcodec_parameters_alloc, void)                 \
  X(void, avcodec_parameters_free, Parameters **)                 \
  X(int, avcodec_parameters_to_context, void *, Parameters *)     \
  X(int, avcodec_open2, void *, void *, void *)                   \
  X(void, avcodec_flush_buffers, void *)                          \
  X(int, avcodec_send_packet, void *, Packet *)                   \
  X(int, avcodec_receive_frame, void *, Frame *)                  \
  X(Packet *, av_packet_alloc, void)                              \
  X(void, av_packet_free, Packet **)                              \
  X(Frame *, av_frame_alloc, void)                                \
  X(void, av_frame_free, Frame **)                                \
  X(void *, av_mallocz, size_t)                                   \
  X(void *, opus_decoder_create, int32_t, int, int *)             \
  X(void, opus_decoder_destroy, void *)                           \
  X(int, opus_decode_float, void *, const uint8_t *, int32_t, float *, int, int)
#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
FUNCTIONS(DECLARE)
static int loaded;

/* Takes a dlopen handle through which the libraries are reached, or NULL to do without them. */
EXPORT int tfaudio_use_ffmpeg(void *library) {
#define RESOLVE(result, name, ...) &&(name = dlsym(library, #name))
  return loaded = library FUNCTIONS(RESOLVE);
}

/* Building Vorbis codebooks costs as much as decoding seconds of audio, and the files of a corpus
 * mostly have the same ones, so the last few decoders are kept. */
struct Streams {
  struct {
    void *context;
    Buffer setup;
    size_t setup_size;
    uint8_t identification[30];
  } kept[KEPT];
  int next;
  void *opus;
  Packet *packet;
  Frame *frame;
};

static void *new_vorbis(Bytes identification, Bytes setup) {
  static const uint8_t COMMENT[16] = {3, 'v', 'o', 'r', 'b', 'i', 's', [15] = 1};
  void *decoder = avcodec_find_decoder_by_name("vorbis"), *context = decoder ? avcodec_alloc_context3(decoder) : NULL;
  Parameters *parameters = avcodec_parameters_alloc();
  uint8_t *headers = parameters ? parameters->extradata = av_mallocz(49 + setup.size + PADDING) : NULL;
  if (headers) {
    /* The three header packets, laced. */
    headers[0] = 2, headers[1] = 30, headers[2] = 16;
    memcpy(headers + 3, identification.data, 30);
    memcpy(headers + 33, COMMENT, 16);
    memcpy(headers + 49, setup.data, setup.size);
    parameters->type = TYPE_AUDIO, parameters->id = ID_VORBIS, parameters->extradata_size = 49 + setup.size;
  }
  if (!context || !headers || avcodec_parameters_to_context(context, parameters) || avcodec_open2(context, decoder, NULL))
    avcodec_free_context(&context);
  avcodec_parameters_free(&parameters);
  return context;
}

static void *open_vorbis(struct Streams *streams, Bytes identification, Bytes setup) {
  for (int i = 0; i < KEPT; i++) {
    __typeof__(&streams->kept[i]) kept = &streams->kept[i];
    if (kept->context && kept->setup_size == setup.size && !memcmp(kept->identification, identification.data, 30) &&
        !memcmp(kept->setup.data, setup.data, setup.size)) {
      avcodec_flush_buffers(kept->context);
      return kept->context;
    }
  }
  streams->next = (streams->next + 1) % KEPT;
  __typeof__(&streams->kept[0]) kept = &streams->kept[streams->next];
  avcodec_free_context(&kept->context);
  if (!buffer_reserve(&kept->setup, setup.size)) return NULL;
  memcpy(kept->setup.data, setup.data, kept->setup_size = setup.size);
  memcpy(kept->identification, identification.data, 30);
  return kept->context = new_vorbis(identification, setup);
}

int ffmpeg_open(Audio *audio, Bytes identification, Bytes setup, Codec *codec) {
  if (!loaded || (!audio->streams && !(audio->streams = calloc(1, sizeof *audio->streams)))) return -1;
  struct Streams *streams = audio->streams;
  if (!streams->packet) streams->packet = av_packet_alloc();
  if (!streams->frame) streams->frame = av_frame_alloc();
  if (!streams->packet || !streams->frame) return -1;
  const uint8_t *header = identification.data;

  /* With more than two channels, the libraries order them differently. */
  if (identification.size == 30 && starts_with(identification, 0, "\1vorbis") && header[11] <= 2) {
    *codec = (Codec){.rate = read_le(header + 12, 4), .channels = header[11], .granule_scale = 1};
    return (codec->vorbis = open_vorbis(streams, identification, setup)) ? 0 : -1;
  }
  /* No output gain, and the plain channel mapping. */
  if (identification.size >= 19 && starts_with(identification, 0, "OpusHead") && !read_le(header + 16, 3)) {
    /* libsndfile, which the index asks, decodes at the lowest Opus rate that covers the original one. */
    uint32_t original = read_le(header + 12, 4);
    int rate = original > 24000 ? 48000 : original > 16000 ? 24000 : original > 12000 ? 16000 : original > 8000 ? 12000 : original ? 8000 : 0;
    if (streams->opus) opus_decoder_destroy(streams->opus);
    if (!(streams->opus = opus_decoder_create(rate, header[9], NULL))) return -1;
    *codec = (Codec){rate, header[9], 48000 / rate, read_le(header + 10, 2), .opus = streams->opus};
    return 0;
  }
  return -1;
}

int ffmpeg_decode(Audio *audio, const Codec *codec, Bytes packet, float *out) {
  if (!packet.size || packet.size > 1 << 20) return -1;
  if (codec->opus) {
    int count = opus_decode_float(codec->opus, packet.data, packet.size, out, PACKET_FRAMES, 0);
    return count < 0 ? -1 : count;
  }
  Frame *frame = audio->streams->frame;
  audio->streams->packet->data = packet.data;
  audio->streams->packet->size = packet.size;
  /* A header packet here would change the kept decoder. */
  if (packet.data[0] & 1 || avcodec_send_packet(codec->vorbis, audio->streams->packet)) return -1;
  if (avcodec_receive_frame(codec->vorbis, frame)) return 0; /* the first packet gives no audio */
  if (frame->format != PLANAR_FLOAT || frame->frames > PACKET_FRAMES) return -1;
  if (codec->channels == 1) memcpy(out, frame->data[0], frame->frames * sizeof(float));
  else
    for (int i = 0; i < frame->frames; i++) out[2 * i] = frame->data[0][i], out[2 * i + 1] = frame->data[1][i];
  return frame->frames;
}

void ffmpeg_close(Audio *audio) {
  struct Streams *streams = audio->streams;
  if (!streams) return;
  for (int i = 0; i < KEPT; i++) {
    avcodec_free_context(&streams->kept[i].context);
    buffer_free(&streams->kept[i].setup);
  }
  if (streams->opus) opus_decoder_destroy(streams->opus);
  av_packet_free(&streams->packet);
  av_frame_free(&streams->frame);
  free(streams);
  audio->streams = NULL;
}
