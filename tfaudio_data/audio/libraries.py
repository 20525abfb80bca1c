"""Finds our compiled libraries, and hands them the codecs in the `soundfile` and `av` wheels."""

import ctypes
import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import soundfile

# libavcodec's major versions whose structures start as native/ffmpeg/ffmpeg.h declares them.
AVCODEC_VERSIONS = (61, 62)
_find_spec = cache(find_spec)  # each shard that is opened asks


def built_path(module: str) -> str | None:
    """Where the library is; None if it was not built, or TFAUDIO_DATA_NATIVE is 0."""
    spec = _find_spec(module)
    return spec.origin if spec and os.environ.get("TFAUDIO_DATA_NATIVE") != "0" else None


@cache
def ffmpeg_handle() -> int | None:
    """A dlopen handle that reaches libavformat, libavcodec and libopus. Importing `av` would take 20 times as long."""
    spec = find_spec("av")
    for path in Path(spec.origin).parent.glob("_core*.so") if spec and spec.origin else ():
        library = ctypes.CDLL(str(path))
        if library.avcodec_version() >> 16 in AVCODEC_VERSIONS:
            return library._handle
    return None


def connect(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    functions = (getattr(soundfile._snd, f"sf_{name}") for name in ("open_virtual", "readf_float", "seek", "close"))
    library.tfaudio_use_sndfile(*(ctypes.c_void_p(int(soundfile._ffi.cast("uintptr_t", f))) for f in functions))
    library.tfaudio_use_ffmpeg(ctypes.c_void_p(ffmpeg_handle()))
    return library
