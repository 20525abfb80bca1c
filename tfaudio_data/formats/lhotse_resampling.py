"""Lhotse's changes of rate and speed.

A pipeline resamples from the stored rate in one step. That is all a chain comes to, unless it passes through a rate
below both its ends, as for telephone speech. Such cuts are carried out when they are indexed, into the cache.
"""

import math
from typing import Any

import numpy as np
import soxr

from ..audio.codecs import Codec
from ..audio.decoding import decode
from ..audio.limits import MAX_RATE, AudioError, check_length
from ..audio.probe import probe
from ..audio.stored import read_stored
from .parsing.copies import Copy
from .parsing.source import Entry, Raw

SAVE = "write the cuts out in Lhotse, with cuts.save_audios(FOLDER).to_file(PATH), and open that"
_MARGIN_SECONDS = 0.1  # for the filters


def speed_and_rates(recording: dict[str, Any]) -> tuple[float, list[float]]:
    """The speed, and the rates that the audio passes through, in samples for each second that is stored."""
    if not recording.get("transforms"):
        return 1.0, []
    speed, rates = 1.0, list[float]()
    for transform in recording["transforms"]:
        if transform["name"] == "Speed":
            speed *= (factor := float(transform["kwargs"]["factor"]))
            rates += [rate / factor for rate in rates[-1:]]
        elif transform["name"] == "Resample":
            source, target = (int(transform["kwargs"][f"{side}_sampling_rate"]) for side in ("source", "target"))
            rates += [source, target / speed] if not rates else [target / speed]
        else:
            raise ValueError(f"has the transform {transform['name']}, which is not applied; {SAVE}")
    if not 0.01 <= speed <= 100 or not all(100 <= rate <= MAX_RATE for rate in rates):
        raise ValueError(f"has the speed {speed} or the rates {rates}, which are past the limits")
    return speed, rates


def narrows(rates: list[float]) -> bool:
    return bool(rates) and min(rates) < 0.9 * min(rates[0], rates[-1])


def carried_out(entry: Entry, rates: list[float], copy: Copy) -> Entry:
    try:
        audio = probe(data := read_stored(entry.path))
        start, rate = (entry.start_seconds or 0.0) * entry.speed, audio.sample_rate
        # Whole seconds keep the grids of all rates in step with those of the whole recording.
        first = max(0, math.floor(start - _MARGIN_SECONDS))
        end = math.inf if entry.seconds is None else start + entry.seconds * entry.speed
        stop = round(min(audio.num_samples, (end + _MARGIN_SECONDS) * rate))
        if start * rate >= stop or entry.channel >= audio.channels:
            raise AudioError("has a span or a channel that its recording lacks")
        check_length(round((stop - first * rate) * max(rates) / rate) * audio.channels)
        samples = decode(data, first * rate, stop - first * rate, audio.codec)[0]
    except AudioError as error:
        return entry.failed(error)
    samples = samples if entry.channel < 0 else samples[:, entry.channel, None]
    samples = soxr.resample(soxr.resample(samples, rate, min(rates)), min(rates), rates[-1])
    played = round(rates[-1] * entry.speed)
    samples = samples[round((start - first) * rates[-1]) :]
    stored = np.asarray(samples[: None if entry.seconds is None else round(entry.seconds * played)], "<f4").tobytes()
    origin = entry.start_seconds or 0.0
    return entry._replace(
        path=copy.path,
        offset=copy.add(stored),
        size=len(stored),
        raw=Raw(Codec.PCM_FLOAT32, played, samples.shape[1]),
        start_seconds=None,
        channel=-1,
        speed=1.0,
        events=entry.events and [(start - origin, end - origin, label) for start, end, label in entry.events],
        rests_on=(entry.path,),
    )
