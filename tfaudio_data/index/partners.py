"""Audio fields: further audio of the same stretch of time, such as the clean speech of a noisy utterance."""

import numpy as np

from ..errors import Problem
from .index import Index

FIT_SECONDS = 0.010


def misfits(index: Index, name: str) -> np.ndarray:
    """For each row, the seconds by which its partner is longer or shorter; 0 if by less than a sample."""
    partner = index.audio_stream(name)
    gaps = np.abs(partner["num_samples"] / partner["sample_rate"] - index["num_samples"] / index["sample_rate"])
    rounding = 0.999 / np.minimum(partner["sample_rate"], index["sample_rate"])
    return np.where(gaps < rounding, 0, gaps).round(9)


def unusable(index: Index, name: str) -> np.ndarray:
    """A mask of the rows whose partner is missing or of another length."""
    return (index.audio_stream(name)["num_samples"] == 0) | (misfits(index, name) > FIT_SECONDS)


def length_cause(name: str, place: str, seconds: float, own_seconds: float) -> str:
    return f'lasts {own_seconds:.3f} s, but its audio field "{name}" ({place}) lasts {seconds:.3f} s'


def failures(index: Index, name: str, rows: np.ndarray | None = None) -> dict[int, Problem]:
    """The problem of each `unusable` row, or of each of `rows`."""
    partner, rows = index.audio_stream(name), np.flatnonzero(unusable(index, name)) if rows is None else rows
    seconds, own = (each["num_samples"][rows] / each["sample_rate"][rows] for each in (partner, index))
    causes = [
        length_cause(name, index.place(path), *lengths) if lengths[0] else cause or f'has no audio field "{name}"'
        for path, cause, *lengths in zip(partner.paths(rows), partner.strings("cause", rows), seconds, own, strict=True)
    ]
    return index.problems_of(dict(zip(rows.tolist(), causes, strict=True)), name)
