"""Decoding from Python, with the best decoder that is there."""

import numpy as np

from . import native_decoder, soundfile_decoder
from .codecs import Codec


def decode(
    data: bytes | memoryview, start: int = 0, count: int = -1, codec: Codec = Codec.OTHER
) -> tuple[np.ndarray, int]:
    """float32 [samples, channels] and the rate; of the span from `start` if `count` is not negative.

    `codec`, as the index has it, only makes spans quicker.
    """
    if native_decoder.library():
        return native_decoder.decode(memoryview(data), start, count, codec in (Codec.VORBIS, Codec.OPUS))
    return soundfile_decoder.decode(memoryview(data), start, count)
