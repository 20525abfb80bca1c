"""The buckets of a pipeline, with its steps."""

from typing import NamedTuple

import numpy as np

from .boundaries import Lengths, warped_boundaries
from .budget import Budget
from .kinds import Kinds
from .steps import plan_steps


class Buckets(NamedTuple):
    """Where the labels divide them, `divisions` buckets in a row have the same boundary."""

    boundaries: np.ndarray  # inclusive, in output samples
    capacities: np.ndarray  # rows in a full batch; they never rise with the length
    most_rows: np.ndarray  # rows that a batch can really have
    divisions: int
    steps: int
    reserve: int  # as in Steps
    costs: np.ndarray


def choose_boundaries(
    lengths: np.ndarray, weights: np.ndarray, budget: Budget, num_buckets: int, warp: str
) -> np.ndarray:
    """Those in use, for `lengths` that occur as often as `weights` say."""
    histogram = Lengths.of(np.maximum(lengths, budget.padded_samples), weights)
    boundaries = warped_boundaries(histogram, num_buckets, warp, budget.samples).astype(np.int64)
    if budget.cost(boundaries[-1]) > budget.samples:
        # What fits the budget must not be padded to the boundary of something that does not.
        boundaries = np.union1d(boundaries, histogram.values[budget.cost(histogram.values) <= budget.samples][-1:])
    return boundaries[np.unique(np.searchsorted(boundaries, histogram.values))]


def divide_by_labels(
    buckets: np.ndarray, label_lengths: np.ndarray, num_buckets: int, divisions: int
) -> tuple[np.ndarray, np.ndarray]:
    """For utterances in `buckets`: each division's most labels but the last's, and its share of its bucket.

    >>> divide_by_labels(np.zeros(4, int), np.array([3, 4, 4, 20]), 1, 2)
    (array([[4]]), array([[0.75, 0.25]]))
    """
    bounds = np.full((num_buckets, divisions - 1), np.iinfo(np.int32).max)
    shares = np.eye(1, divisions).repeat(num_buckets, axis=0)
    order = np.argsort(buckets, kind="stable")
    for bucket, own in enumerate(
        np.split(label_lengths[order], np.searchsorted(buckets[order], range(1, num_buckets)))
    ):
        if len(own):
            inner = warped_boundaries(Lengths.of(own.astype(np.int64)), divisions, "auto", 0)[:-1]
            bounds[bucket, : len(inner)] = inner
            shares[bucket] = np.bincount(np.searchsorted(inner, own), minlength=divisions) / len(own)
    return bounds, shares


def plan_buckets(
    lengths: np.ndarray,
    kinds: Kinds,
    boundaries: np.ndarray,
    budget: Budget,
    *,
    probabilities: np.ndarray | None = None,
    parts: int = 1,
    lanes: int = 1,
    shares: np.ndarray | None = None,
) -> Buckets:
    """`lengths[o, k]` is the length of kind `k` after outcome `o` of the draws, by default all equally likely.

    Args:
        lanes: The ranks that share each part, and have the same bucket at each step.
        shares: Of each division of each bucket.
    """
    probabilities = np.full(len(lengths), 1 / len(lengths)) if probabilities is None else probabilities
    shares = np.ones((len(boundaries), 1)) if shares is None else shares
    capacities = np.minimum(budget.capacities(boundaries), int(kinds.most.sum()))
    buckets = np.searchsorted(boundaries, lengths)
    shortest = np.bincount(buckets.min(axis=0), kinds.most, len(boundaries)).astype(np.int64)
    # Where the buckets' sizes vary between epochs, a batch may be filled up from any shorter bucket.
    members = shortest if parts == 1 and (buckets == buckets[0]).all() else np.cumsum(shortest)
    most_rows = np.minimum(capacities, -(-members // lanes)).clip(min=1) if kinds.exact else capacities
    steps = plan_steps(kinds, buckets, probabilities, capacities * lanes, parts, shares=shares, synced=lanes > 1)
    divisions = shares.shape[1]
    boundaries, capacities, most_rows = (values.repeat(divisions) for values in (boundaries, capacities, most_rows))
    return Buckets(boundaries, capacities, most_rows, divisions, *steps)
