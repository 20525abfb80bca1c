"""Which samples of its recording an entry means."""

import math

from ..audio.limits import AudioError, check_format
from ..audio.probe import Probe
from ..formats.parsing.source import Entry

TOLERANCE_SECONDS = 0.5  # as in Lhotse and Kaldi
ROUNDING_SECONDS = 0.011  # of an offset and a duration with two decimals


def samples_in(seconds: float, rate: int) -> int:
    """Rounds as Lhotse does. Truncating would often be a sample short."""
    return math.floor(round(seconds * rate, 8) + 0.5)


def played_rate(entry: Entry, rate: int) -> int:
    return rate if entry.speed == 1 else round(rate * entry.speed)


def is_span(entry: Entry, audio: Probe) -> bool:
    if entry.start_seconds is not None or entry.sample_span is not None:
        return True
    if entry.other_length != "cut":
        return False
    return 0 < (entry.seconds or 0) < audio.num_samples / (audio.sample_rate * entry.speed) - TOLERANCE_SECONDS


def _wanted(entry: Entry, rate: int) -> tuple[int, int | None]:
    """A span's start and its number of samples; None if it runs to the end."""
    if entry.sample_span is not None:
        return entry.sample_span[0], entry.sample_span[1] or None
    count = None if entry.seconds is None else samples_in(entry.seconds, rate)
    return samples_in(entry.start_seconds or 0, rate), count


def ends_with_recording(entry: Entry, audio: Probe) -> bool:
    """Whether it is a span that would be longer if its recording were."""
    start, wanted = _wanted(entry, played_rate(entry, audio.sample_rate))
    return is_span(entry, audio) and (wanted is None or start + wanted > audio.num_samples)


def _other_length(entry: Entry, seconds: float) -> str:
    """A remark if the entry's duration is not that of its audio, and its format takes the audio's word."""
    if not entry.seconds or abs(entry.seconds - seconds) <= TOLERANCE_SECONDS:
        return ""
    if entry.other_length == "note":
        return f"lasts {seconds:.2f} s, not {entry.seconds} s; all of it is used"
    advice = 'if the audio is whole, pass columns={"duration": ""}'
    raise AudioError(f"lasts {seconds:.2f} s, but its row says {entry.seconds:g} s; {advice}")


def extent(entry: Entry, audio: Probe) -> tuple[int, int, str]:
    """The start, which is -1 for all of the recording, the number of samples, and what the user should know."""
    rate = played_rate(entry, audio.sample_rate)
    check_format(rate, audio.channels)
    seconds = audio.num_samples / rate
    if entry.channel >= audio.channels:
        raise AudioError(f"names channel {entry.channel}, but has only {audio.channels}, counted from 0")
    if not is_span(entry, audio):
        return -1, audio.num_samples, _other_length(entry, seconds)
    start, wanted = _wanted(entry, rate)
    wanted = audio.num_samples - start if wanted is None else wanted
    excess = (start + wanted - audio.num_samples) / rate
    if start >= audio.num_samples or excess > TOLERANCE_SECONDS:
        raise AudioError(f"has a span from {start / rate:g} s that runs past the recording's end at {seconds:.2f} s")
    if not wanted:
        raise AudioError("has a span that holds no samples")
    remark = ""
    if excess > ROUNDING_SECONDS:
        remark = f"has a span that ends {excess:.2f} s after its recording, and is cut there"
    if entry.start_seconds is None and entry.sample_span is None:
        remark = f"is the first {entry.seconds:g} s of a file of {seconds:.2f} s, as NeMo takes it"
    return start, min(wanted, audio.num_samples - start), _other_length(entry, wanted / rate) or remark
