"""What a choice of buckets does to the batches of a corpus, by simulating two epochs."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .buckets import choose_boundaries, plan_buckets
from .budget import Budget
from .kinds import Kinds

RATE = 16000  # lengths are counted in samples at this rate


class Outcome(NamedTuple):
    boundaries: np.ndarray  # seconds, of the buckets in use
    padding: float  # share of a batch, padded to its longest row
    boundary_padding: float  # padded to its bucket's boundary, as with fixed shapes
    steps: int
    setup_seconds: float
    change: float  # share of the pairs in a batch that are apart in the next epoch


def _pairs(groups: np.ndarray) -> int:
    counts = np.unique(groups, return_counts=True)[1]
    return int(counts @ (counts - 1))


def perturbed_lengths(durations: np.ndarray, speeds: Sequence[float]) -> np.ndarray:
    return np.maximum(np.rint(durations * RATE / np.array(speeds)[:, None]), 1).astype(np.int64)


def simulate(
    durations: np.ndarray, speeds: Sequence[float], warp: str, num_buckets: int, batch_seconds: float
) -> Outcome:
    started = time.perf_counter()
    distinct, counts = np.unique(durations, return_counts=True)
    outcomes, budget = perturbed_lengths(distinct, speeds), Budget(int(batch_seconds * RATE))
    boundaries = choose_boundaries(outcomes, np.tile(counts, len(speeds)), budget, num_buckets, warp)
    plan = plan_buckets(outcomes, Kinds.counted(counts), boundaries, budget)
    setup_seconds = time.perf_counter() - started

    rng, size, possible = np.random.default_rng(0), len(durations), perturbed_lengths(durations, speeds)
    epochs = []
    for _ in range(2):
        lengths = possible[rng.integers(len(speeds), size=size), np.arange(size)]
        buckets = np.searchsorted(plan.boundaries, lengths)
        order = np.lexsort((rng.random(size), buckets))
        ordered = buckets[order]
        opens_batch = (np.arange(size) - np.searchsorted(ordered, ordered)) % plan.capacities[ordered] == 0
        epochs.append((np.cumsum(opens_batch) - 1)[np.argsort(order)])
    longest = np.maximum.reduceat(lengths[order], np.flatnonzero(opens_batch))
    together = _pairs(epochs[0])
    return Outcome(
        plan.boundaries / RATE,
        1 - lengths.sum() / longest[epochs[1]].sum(),
        1 - lengths.sum() / plan.boundaries[buckets].sum(),
        plan.steps,
        setup_seconds,
        1 - _pairs(epochs[0] * size + epochs[1]) / together if together else 0.0,
    )
