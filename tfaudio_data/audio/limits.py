"""The limits on one utterance. native/audio.h has the same."""

MAX_VALUES = 1 << 29  # samples over all channels: 9 h of mono at 16 kHz
MAX_STORED_BYTES = 1 << 31
MAX_CHANNELS = 256
MAX_RATE = 1048575


class AudioError(Exception):
    """The message continues a sentence whose subject is the audio: "is cut short: ..."."""


def check_format(rate: int, channels: int) -> None:
    if not (1 <= rate <= MAX_RATE and 1 <= channels <= MAX_CHANNELS):
        raise AudioError(f"claims {channels} channels at {rate} Hz, which is past the limits")


def check_length(num_values: int) -> None:
    if num_values > MAX_VALUES:
        raise AudioError(f"is longer than the limit of {MAX_VALUES} samples over all channels")
