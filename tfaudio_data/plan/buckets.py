"""The buckets of a pipeline, and a number of steps that fits every epoch."""

import math
from typing import NamedTuple

import numpy as np

from .boundaries import Lengths, warped_boundaries

FAILURE_CHANCE = 1e-12  # that the speeds of an epoch need more steps than were planned


class Buckets(NamedTuple):
    boundaries: np.ndarray  # inclusive, in output samples
    capacities: np.ndarray  # rows in a full batch; they never rise with the length
    most_rows: np.ndarray  # rows that a batch can really have
    steps: int


def fewest_batches(counts: np.ndarray, capacities: np.ndarray) -> int:
    """The batches needed if shorter utterances fill the spare rows of longer ones."""
    batches = spare = 0
    for count, capacity in zip(counts[::-1].tolist(), capacities[::-1].tolist(), strict=True):
        needed = max(0, -((spare - count) // capacity))
        batches, spare = batches + needed, spare + needed * capacity - count
    return batches


def _steps(buckets: np.ndarray, counts: np.ndarray, capacities: np.ndarray) -> int:
    """About the natural number of batches, but enough for any epoch.

    An utterance weighs 1 / capacity. `fewest_batches` is below the total weight plus one plus what is lost where
    the capacity changes, and Hoeffding's inequality bounds the weight over the draws of the speeds.
    """
    expected = sum(np.bincount(row, counts, len(capacities)) for row in buckets) / len(buckets)
    natural = np.minimum(expected, np.ceil(expected / capacities - 1e-9)).sum()
    weights = 1 / capacities[buckets]
    margin = math.sqrt(counts @ np.ptp(weights, axis=0) ** 2 * -math.log(FAILURE_CHANCE) / 2)
    lost = (1 - capacities[1:] / capacities[:-1]).sum()
    likely = counts @ weights.mean(axis=0) + margin + lost + 1
    worst = fewest_batches(np.bincount(buckets.max(axis=0), counts, len(capacities)).astype(np.int64), capacities)
    return max(int(natural + 1e-6), min(int(likely), worst))


def plan_buckets(
    lengths: np.ndarray, counts: np.ndarray, *, num_buckets: int, warp: str, batch_samples: int, batch_size: int | None
) -> Buckets:
    """`lengths[s, i]` is the length at speed `s` of the `counts[i]` utterances of kind `i`."""
    histogram = Lengths.of(lengths, np.broadcast_to(counts, lengths.shape))
    boundaries = warped_boundaries(histogram, num_buckets, warp, batch_samples).astype(np.int64)
    # What fits the budget must not be padded to the boundary of something that does not.
    fitting = histogram.values[histogram.values <= batch_samples][-1:]
    boundaries = np.unique(np.append(boundaries, fitting if boundaries[-1] > batch_samples else fitting[:0]))
    boundaries = boundaries[np.unique(np.searchsorted(boundaries, histogram.values))]  # those in use

    total = int(counts.sum())
    capacities = (batch_samples // boundaries).clip(1, min(batch_size or total, total))
    buckets = np.searchsorted(boundaries, lengths)
    shortest = np.bincount(buckets.min(axis=0), counts, len(boundaries)).astype(np.int64)
    # Where speeds move utterances between buckets, a batch may be filled up from any shorter bucket.
    members = shortest if (buckets == buckets[0]).all() else np.cumsum(shortest)
    return Buckets(boundaries, capacities, np.minimum(capacities, members), _steps(buckets, counts, capacities))
