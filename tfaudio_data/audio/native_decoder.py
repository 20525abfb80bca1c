"""The C decoders, called from Python."""

import ctypes
from functools import cache

import numpy as np

from .libraries import built_path, connect
from .limits import AudioError, failure


class _Audio(ctypes.Structure):
    """`Audio` in native/audio.h."""

    _fields_ = (
        ("frames", ctypes.c_int64),
        ("rate", ctypes.c_int32),
        ("channels", ctypes.c_int32),
        ("samples", ctypes.POINTER(ctypes.c_float)),
        ("capacity", ctypes.c_size_t),
        ("error", ctypes.c_char * 240),
        ("is_unchained", ctypes.c_int64),
        ("private", ctypes.c_int64 * 6),
    )


@cache
def library() -> ctypes.CDLL | None:
    path = built_path("tfaudio_data.audio._codecs")
    return connect(path) if path else None


def decode(data: memoryview, start: int = 0, count: int = -1, is_unchained: bool = False) -> tuple[np.ndarray, int]:
    """float32 [samples, channels] and the rate; of the span from `start` if `count` is not negative."""
    codecs, audio = library(), _Audio(is_unchained=is_unchained)
    if codecs is None:
        raise AudioError("needs the native decoders, which were not built")
    address = ctypes.c_void_p(np.frombuffer(data, np.uint8).ctypes.data)
    try:
        if codecs.audio_decode(ctypes.byref(audio), address, *map(ctypes.c_int64, (len(data), start, count))):
            raise failure(audio.error.decode())
        # np.ctypeslib.as_array would make a type for each shape, which ctypes keeps for ever.
        samples = np.empty((audio.frames, audio.channels), np.float32)
        ctypes.memmove(samples.ctypes.data, audio.samples, samples.nbytes)
        return samples, audio.rate
    finally:
        codecs.audio_free(ctypes.byref(audio))
