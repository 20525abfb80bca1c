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
MAX_ERROR = 10**-6.01  # 60 dB under the signal
LOSSY_PEAKS = (2.0**-16, 2.0)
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


def _as_integers(samples: np.ndarray, bits: int) -> tuple[np.ndarray, float]:
    """And the energy of the error, as a share of the samples' own."""
    scaled = samples * np.float32(2 ** (bits - 1))
    rounded = np.rint(scaled).clip(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    if np.array_equal(rounded, scaled):
        return rounded, 0
    return rounded, float(np.square(rounded - scaled, dtype=float).sum() / np.square(scaled, dtype=float).sum())


def _faithful(samples: np.ndarray, allow_24_bits: bool) -> tuple[np.ndarray, str]:
    """The narrowest integers that are exact; else those that are close enough; else the floats."""
    short, short_error = _as_integers(samples, 16)
    long, long_error = _as_integers(samples, 24) if short_error and allow_24_bits else (short, 1)
    if short_error <= MAX_ERROR and long_error:
        return short.astype(np.int16), "PCM_16"
    return (long.astype(np.int32) << 8, "PCM_24") if long_error <= MAX_ERROR else (samples, "FLOAT")


def encode(samples: np.ndarray, rate: int, codec: str, allow_24_bits: bool = True) -> tuple[bytes, str]:
    """From float32 [samples, channels], the file and its codec. That is "wav" for what FLAC's integers would spoil."""
    if codec in ("wav", "flac"):
        samples, subtype = _faithful(samples, allow_24_bits)
        container = codec = "wav" if subtype == "FLOAT" else codec
    else:
        container, subtype = "ogg", {"ogg": "VORBIS", "opus": "OPUS"}[codec]
        if (peak := max(samples.max(), -samples.min())) and not LOSSY_PEAKS[0] <= peak <= LOSSY_PEAKS[1]:
            raise AudioError(f"has a peak of {peak:.3g}, which the codec {codec} would lose (wav and flac keep it)")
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
    return data.getvalue(), codec


def suffix_of(data: bytes) -> str | None:
    """Of an encoded file; None unless it is of a kind that the formats' usual readers know."""
    container, body = containers.identify(memoryview(data))
    if container == "ogg":
        return {b"OpusHea": "opus", b"\1vorbis": "ogg"}.get(bytes(body[28:35]))  # the first packet
    return container if container in ("wav", "flac", "mp3") else None
