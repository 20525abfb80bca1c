"""Bucket boundaries, as quantiles of the lengths under one of several warps."""

from collections.abc import Callable
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .. import arguments

MAX_BUCKETS = 1000


class Lengths(NamedTuple):
    """A histogram without binning: the distinct lengths, ascending, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray

    @staticmethod
    def of(lengths: np.ndarray, weights: np.ndarray | None = None) -> "Lengths":
        values, places = np.unique(lengths, return_inverse=True)
        return Lengths(values, np.bincount(places.ravel(), None if weights is None else weights.ravel()))

    def places(self, weights: np.ndarray, parts: int) -> np.ndarray:
        """The places in `values` that cut them into `parts` of equal weight, the last place included."""
        totals = np.cumsum(weights)
        return np.searchsorted(totals, totals[-1] * np.arange(1, parts + 1) / parts).clip(max=len(totals) - 1)


def _normal_quantiles(count: int, parts: int) -> np.ndarray:
    return np.array([NormalDist().inv_cdf(i / parts) for i in range(1, count + 1)])


def _lognormal(lengths: Lengths, num_buckets: int, batch_length: float) -> np.ndarray:
    """SpeechBrain's: quantiles of a standard log-normal, scaled to end at the batch's length."""
    quantiles = _normal_quantiles(num_buckets, num_buckets + 1)
    return batch_length * np.exp(quantiles - quantiles[-1])


def _fitted_lognormal(lengths: Lengths, num_buckets: int, batch_length: float) -> np.ndarray:
    logs = np.log(lengths.values)
    mean = np.average(logs, weights=lengths.counts)
    deviation = np.sqrt(np.average((logs - mean) ** 2, weights=lengths.counts))
    inner = np.exp(mean + deviation * _normal_quantiles(num_buckets - 1, num_buckets))
    return np.append(inner, lengths.values[-1]).clip(max=lengths.values[-1])


def _quantile(lengths: Lengths, num_buckets: int, batch_length: float) -> np.ndarray:
    return lengths.values[lengths.places(lengths.counts, num_buckets)]


def _equal_duration(lengths: Lengths, num_buckets: int, batch_length: float) -> np.ndarray:
    """Lhotse's: each bucket holds the same amount of audio."""
    return lengths.values[lengths.places(lengths.counts * lengths.values, num_buckets)]


def _kmeans(lengths: Lengths, num_buckets: int, batch_length: float) -> np.ndarray:
    """Lloyd's algorithm from the count quantiles. A boundary is the longest length of its cluster."""
    counts, sums = np.cumsum(lengths.counts), np.cumsum(lengths.counts * lengths.values)
    ends = np.unique(lengths.places(lengths.counts, num_buckets))
    for _ in range(1000):
        centres = np.diff(sums[ends], prepend=0) / np.diff(counts[ends], prepend=0)
        middles = np.searchsorted(lengths.values, (centres[:-1] + centres[1:]) / 2, "right") - 1
        before, ends = ends, np.unique(np.append(middles.clip(min=0), ends[-1]))
        if np.array_equal(before, ends):
            break
    return lengths.values[ends]


def _least_padding(lengths: Lengths, totals: np.ndarray, candidates: list[np.ndarray]) -> np.ndarray:
    """By dynamic programming, one place from each set of candidates, such that the padded total is least."""
    costs, choices = totals[candidates[0]] * lengths.values[candidates[0]].astype(float), []
    for before, places in pairwise(candidates):
        inside = totals[places, None] - totals[before]
        options = np.where(inside >= 0, costs + inside * lengths.values[places, None], np.inf)
        choices.append(options.argmin(axis=1))
        costs = options[np.arange(len(places)), choices[-1]]
    path = [len(candidates[-1]) - 1]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return np.array([places[i] for places, i in zip(candidates, reversed(path), strict=True)])


def _auto(lengths: Lengths, num_buckets: int, batch_length: float) -> np.ndarray:
    """The least padding to the boundary: exact on a grid, then refined around each boundary.

    The grid holds the boundaries of the two rival rules, so the result never pads more than they do.
    """
    values, counts = lengths
    last, totals = len(values) - 1, np.cumsum(counts, dtype=float)
    if len(values) <= num_buckets:
        return values
    # Quantiles of the square root of the density are the optimum for smooth shapes.
    root_density = np.sqrt(counts * np.diff(values, prepend=values[0]))
    parts = [(counts, num_buckets), (counts * values, num_buckets), (root_density, num_buckets), (root_density, 200)]
    evenly = np.searchsorted(values, np.linspace(values[0], values[-1], 100), "right") - 1
    grid = np.unique(np.concatenate([evenly, [last], *(lengths.places(*part) for part in parts)]))
    if num_buckets <= 100:
        best = _least_padding(lengths, totals, [np.arange(last + 1) if last < 400 else grid] * num_buckets)
    else:  # the full grid would take cubic time
        rivals = np.stack([lengths.places(*part) for part in parts[:3]], axis=1)
        best = _least_padding(lengths, totals, [*rivals[:-1], np.array([last])])
    for step in np.repeat(4 ** np.arange(int(np.log2(1 + last // num_buckets)) // 2, -1, -1), 2):
        nearby = (best[:-1, None] + step * np.arange(-16, 17)).clip(0, last)
        best = _least_padding(lengths, totals, [*nearby, best[-1:]])
    return values[best]


WARPS: dict[str, Callable[[Lengths, int, float], np.ndarray]] = {
    "auto": _auto,
    "lognormal": _lognormal,
    "fitted_lognormal": _fitted_lognormal,
    "quantile": _quantile,
    "equal_duration": _equal_duration,
    "kmeans": _kmeans,
}


def warped_boundaries(lengths: Lengths, num_buckets: int, warp: str, batch_length: float) -> np.ndarray:
    """In the unit of `lengths`."""
    boundaries = WARPS[warp](lengths, num_buckets, batch_length).astype(float)
    boundaries[-1] = max(boundaries[-1], lengths.values[-1])
    return np.unique(boundaries)


def bucket_boundaries(
    durations: Any, num_buckets: int, warp: str = "auto", *, batch_seconds: float = 200
) -> np.ndarray:
    """Ascending inclusive upper bounds in seconds; the last covers the longest duration.

    There are fewer than `num_buckets` where the durations do not have that many distinct values.
    `batch_seconds` matters only to the warp "lognormal".

    >>> bucket_boundaries([1, 1, 1, 2, 9, 10], 2).tolist()
    [2.0, 10.0]
    """
    arguments.integer("num_buckets", num_buckets, 1, MAX_BUCKETS)
    arguments.choice("warp", warp, WARPS)
    arguments.number("batch_seconds", batch_seconds, 1e-3, 1e6)
    seconds = np.asarray(durations, float)
    if seconds.ndim != 1 or not len(seconds):
        raise ValueError(f"durations must be a list with at least one entry, but has the shape {seconds.shape}.")
    if len(bad := np.flatnonzero(~(np.isfinite(seconds) & (seconds >= 0)))):
        raise ValueError(f"durations must be finite and not negative, but entry {bad[0]} is {seconds[bad[0]]}.")
    return warped_boundaries(Lengths.of(seconds.clip(min=1e-9)), num_buckets, warp, batch_seconds)
