#include "ffmpeg.h"

#include <dlfcn.h>

enum { QUIET = -8 };
struct Av av;

int tfaudio_use_ffmpeg(void *library) {
#define AV_RESOLVE(result, name, ...) &&(av.name = dlsym(library, #name))
  av.is_loaded = library AV_FUNCTIONS(AV_RESOLVE);
  if (av.is_loaded) av.av_log_set_level(QUIET); /* as importing `av` does */
  return av.is_loaded;
}

AVCodecParameters *codec_parameters(int codec_id, Bytes extradata) {
  AVCodecParameters *parameters = av.avcodec_parameters_alloc();
  if (parameters && (parameters->extradata = av.av_mallocz(extradata.size + AV_PADDING))) {
    memcpy(parameters->extradata, extradata.data, extradata.size);
    parameters->type = AV_TYPE_AUDIO, parameters->id = codec_id, parameters->extradata_size = extradata.size;
  } else {
    av.avcodec_parameters_free(&parameters);
  }
  return parameters;
}
