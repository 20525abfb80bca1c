"""What the bytes of a record are. `Codec` in ops/native/record.h has the members that the C goes by."""

import struct
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .containers import FLOAT, PCM


class Codec(IntEnum):
    OTHER = 0
    # The plain cases, which any decoder reads right.
    WAV16 = 1
    FLAC16 = 2
    VORBIS = 3
    MP3 = 4
    # Other files.
    OPUS = 5
    WAV = 6
    FLAC = 7
    VORBIS_CHAIN = 8  # or with granule positions that cannot be trusted
    OPUS_CHAIN = 9
    MP3_FRAMES = 10  # without a Xing header
    AIFF = 11
    SPHERE = 12
    MP4 = 13
    MATROSKA = 14
    # Little-endian samples without a header.
    PCM_INT16 = 16
    PCM_INT32 = 17
    PCM_FLOAT32 = 18
    PCM_FLOAT64 = 19
    NONE = 20  # the utterance has stored features only

    @property
    def family(self) -> str:
        """
        >>> Codec.FLAC16.family, Codec.PCM_INT16.family
        ('flac', 'pcm')
        """
        return self.name.partition("_")[0].removesuffix("16").lower()


class Measure(NamedTuple):
    """What a decoder finds out about a file without keeping its samples."""

    num_samples: int
    sample_rate: int
    channels: int
    is_plain: bool = False  # one Ogg stream with true granule positions, or MP3 with a true Xing header
    remark: str = ""  # on what is odd about it


RAW_TYPES: dict[Codec, np.dtype] = {
    Codec.PCM_INT16: np.dtype("<i2"),
    Codec.PCM_INT32: np.dtype("<i4"),
    Codec.PCM_FLOAT32: np.dtype("<f4"),
    Codec.PCM_FLOAT64: np.dtype("<f8"),
}
RAW_CODECS = {dtype: codec for codec, dtype in RAW_TYPES.items()}


def as_wav(data: bytes | memoryview, codec: Codec, rate: int, channels: int) -> bytes:
    """Raw samples, behind a header."""
    dtype = RAW_TYPES[codec]
    frame_size = dtype.itemsize * channels
    layout = (FLOAT if dtype.kind == "f" else PCM, channels, rate, rate * frame_size, frame_size, 8 * dtype.itemsize)
    return struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", len(data) + 36, b"WAVEfmt ", 16, *layout, b"data", len(data)) + data
