"""The C decoders, called from Python."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from .codecs import Measure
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
        ("is_plain", ctypes.c_int64),
        ("remark", ctypes.c_char_p),
        ("identity", ctypes.c_uint64),
        ("private", ctypes.c_int64 * 8),
    )


@cache
def library() -> ctypes.CDLL | None:
    path = built_path("tfaudio_data.audio._codecs")
    return connect(path) if path else None


@contextmanager
def _call(name: str, data: memoryview, *numbers: int, is_plain: bool = False) -> Iterator[_Audio]:
    codecs, audio = library(), _Audio(is_plain=is_plain)
    if codecs is None:
        raise AudioError("needs the native decoders, which were not built")
    address = ctypes.c_void_p(np.frombuffer(data, np.uint8).ctypes.data)
    try:
        if getattr(codecs, name)(ctypes.byref(audio), address, *map(ctypes.c_int64, (len(data), *numbers))):
            raise failure(audio.error.decode())
        yield audio
    finally:
        codecs.audio_free(ctypes.byref(audio))


def decode(data: memoryview, start: int = 0, count: int = -1, is_plain: bool = False) -> tuple[np.ndarray, int]:
    """float32 [samples, channels] and the rate; of the span from `start` if `count` is not negative."""
    with _call("audio_decode", data, start, count, is_plain=is_plain) as audio:
        # np.ctypeslib.as_array would make a type for each shape, which ctypes keeps for ever.
        samples = np.empty((audio.frames, audio.channels), np.float32)
        ctypes.memmove(samples.ctypes.data, audio.samples, samples.nbytes)
        return samples, audio.rate


def measure(data: memoryview) -> Measure:
    with _call("audio_measure", data) as audio:
        return Measure(audio.frames, audio.rate, audio.channels, bool(audio.is_plain), (audio.remark or b"").decode())
