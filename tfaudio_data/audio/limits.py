"""The limits on one utterance. native/audio.h has the same."""

import numpy as np

MAX_VALUES = 1 << 29  # samples over all channels: 9 h of mono at 16 kHz
MAX_STORED_BYTES = 1 << 31
MAX_CHANNELS = 256
MAX_RATE = 1048575
MAX_SAMPLE = 2.0**32  # floats at the scale of int32 pass; far above that, spectra overflow float32
MAX_MISSING = 48  # samples by which a header may be too high
CHANGES_FORMAT = "changes its sample rate or channel count midway"
NO_MEMORY = "does not fit into memory"
UNCOUNTABLE_MPEG = "is MPEG audio whose frames cannot be counted: it is damaged, or has a free bit rate"


class AudioError(Exception):
    """The message continues a sentence whose subject is the audio: "is cut short: ..."."""


class Passing(AudioError):
    """A failure that says nothing about the audio, such as a lack of memory. It must not be remembered."""


class NeedsPacking(AudioError):
    """Audio that only `pack` reads."""


def failure(message: str) -> AudioError:
    """The exception for a message of the native decoders."""
    kinds = {NO_MEMORY: Passing, UNCOUNTABLE_MPEG: NeedsPacking}
    return next((kind for start, kind in kinds.items() if message.startswith(start)), AudioError)(message)


def check_samples(samples: np.ndarray) -> None:
    if samples.size and not (samples.min() >= -MAX_SAMPLE and samples.max() <= MAX_SAMPLE):
        raise AudioError("holds samples that are NaN or infinite, or over 2^32 times full scale")


def check_format(rate: int, channels: int) -> None:
    if not (1 <= rate <= MAX_RATE and 1 <= channels <= MAX_CHANNELS):
        raise AudioError(f"claims {channels} channels at {rate} Hz, which is past the limits")


def check_length(num_values: int) -> None:
    if num_values > MAX_VALUES:
        raise AudioError(f"is longer than the limit of {MAX_VALUES} samples over all channels")
