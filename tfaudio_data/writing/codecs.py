"""Samples to encoded files."""

import io

import numpy as np
import soundfile
import soxr

from ..audio import containers
from ..audio.limits import AudioError
from ..plan.lengths import resampled_length

CODECS = ("wav", "flac", "ogg", "opus", "copy")
OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_BLOCK = 1 << 16  # libvorbis takes stack in proportion to one write


def resampled(samples: np.ndarray, rate_in: int, rate_out: int) -> np.ndarray:
    """Of the length that the pipeline would give it."""
    length = resampled_length(len(samples), rate_out, rate_in)
    if not length:
        raise AudioError(f"is too short to hold a sample at {rate_out} Hz")
    # The silence spares us soxr's own rounding of the length.
    return soxr.resample(np.pad(samples, [(0, rate_in // rate_out + 1), (0, 0)]), rate_in, rate_out)[:length]


def opus_rate(rate: int) -> int:
    """The lowest rate of Opus that loses no band."""
    return next((known for known in OPUS_RATES if known >= rate), OPUS_RATES[-1])


def _integers(samples: np.ndarray, max_bits: int) -> tuple[np.ndarray, str]:
    """16 bits, unless the samples are exactly those of a 24-bit file."""
    scaled = samples * np.float32(2**15)
    rounded = np.rint(scaled)
    if max_bits >= 24 and not np.array_equal(rounded, scaled):
        scaled = scaled * np.float32(2**8)
        if np.array_equal(np.rint(scaled), scaled):
            return scaled.clip(-(2**23), 2**23 - 1).astype(np.int32) << 8, "PCM_24"
    return rounded.clip(-(2**15), 2**15 - 1, out=rounded).astype(np.int16), "PCM_16"


def encode(samples: np.ndarray, rate: int, codec: str, max_bits: int = 24) -> bytes:
    """`samples` is float32 [samples, channels]. WAV and FLAC clip it to [-1, 1)."""
    if codec in ("wav", "flac"):
        container, (samples, subtype) = codec, _integers(samples, max_bits)
    else:
        container, subtype = "ogg", {"ogg": "VORBIS", "opus": "OPUS"}[codec]
    data, channels = io.BytesIO(), samples.shape[1]
    refusal = f"has {channels} channel(s) at {rate} Hz, which the codec {codec} cannot hold (wav can)"
    if codec == "ogg" and (rate > 200_000 or channels > 255):  # libsndfile would crash
        raise AudioError(refusal)
    try:
        with soundfile.SoundFile(data, "w", rate, channels, subtype, format=container) as file:
            for start in range(0, len(samples), _BLOCK):
                file.write(samples[start : start + _BLOCK])
    except soundfile.SoundFileError:
        raise AudioError(refusal) from None
    return data.getvalue()


def suffix_of(data: bytes) -> str | None:
    """Of an encoded file; None unless it is of a kind that the formats' usual readers know."""
    container, body = containers.identify(memoryview(data))
    if container == "ogg":
        return "opus" if b"OpusHead" in bytes(body[:64]) else "ogg"
    return container if container in ("wav", "flac", "mp3") else None
