"""The buckets of a pipeline, with its steps."""

from typing import NamedTuple

import numpy as np

from .boundaries import Lengths, warped_boundaries
from .kinds import Kinds
from .steps import plan_steps


class Buckets(NamedTuple):
    boundaries: np.ndarray  # inclusive, in output samples
    capacities: np.ndarray  # rows in a full batch; they never rise with the length
    most_rows: np.ndarray  # rows that a batch can really have
    steps: int
    reserve: int  # as in Steps
    costs: np.ndarray


def plan_buckets(
    lengths: np.ndarray,
    kinds: Kinds,
    *,
    probabilities: np.ndarray | None = None,
    parts: int = 1,
    num_buckets: int,
    warp: str,
    batch_samples: int,
    batch_size: int | None,
) -> Buckets:
    """`lengths[o, k]` is the length of kind `k` after outcome `o` of the draws, by default all equally likely."""
    probabilities = np.full(len(lengths), 1 / len(lengths)) if probabilities is None else probabilities
    histogram = Lengths.of(lengths, np.outer(probabilities / probabilities.max(), kinds.counts))
    boundaries = warped_boundaries(histogram, num_buckets, warp, batch_samples).astype(np.int64)
    # What fits the budget must not be padded to the boundary of something that does not.
    fitting = histogram.values[histogram.values <= batch_samples][-1:]
    boundaries = np.unique(np.append(boundaries, fitting if boundaries[-1] > batch_samples else fitting[:0]))
    boundaries = boundaries[np.unique(np.searchsorted(boundaries, histogram.values))]  # those in use

    total = int(kinds.most.sum())
    capacities = (batch_samples // boundaries).clip(1, min(batch_size or total, total))
    buckets = np.searchsorted(boundaries, lengths)
    shortest = np.bincount(buckets.min(axis=0), kinds.most, len(boundaries)).astype(np.int64)
    # Where the buckets' sizes vary between epochs, a batch may be filled up from any shorter bucket.
    members = shortest if parts == 1 and (buckets == buckets[0]).all() else np.cumsum(shortest)
    most_rows = np.minimum(capacities, members) if kinds.exact else capacities
    return Buckets(boundaries, capacities, most_rows, *plan_steps(kinds, buckets, probabilities, capacities, parts))
