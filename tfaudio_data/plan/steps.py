"""Parts of even cost, and a number of steps that fits each of them in every epoch.

An utterance weighs 1 / capacity of its bucket, and costs what it is expected to weigh. A pass is laid
out on a line, each utterance as long as its cost, and cut into equal stretches: one for each rank and
sub-epoch. An utterance belongs to the stretch in which it starts.
"""

import math
from bisect import bisect
from typing import Any, NamedTuple

import numpy as np

from .kinds import Kinds

FAILURE_CHANCE = 1e-12  # that the draws of an epoch need more steps than were planned
SURPRISE = -math.log(FAILURE_CHANCE)
COST_UNIT = 1 << 24  # the cost of a full batch


class Steps(NamedTuple):
    steps: int
    reserve: int  # the last steps, among which the remainders of the buckets are shared out
    costs: np.ndarray  # of each kind


def fewest_batches(counts: np.ndarray, capacities: np.ndarray) -> int:
    """The batches needed if shorter utterances fill the spare rows of longer ones."""
    batches = spare = 0
    for count, capacity in zip(counts[::-1].tolist(), capacities[::-1].tolist(), strict=True):
        needed = max(0, -((spare - count) // capacity))
        batches, spare = batches + needed, spare + needed * capacity - count
    return batches


def _most(values: np.ndarray, costs: np.ndarray, counts: np.ndarray, budget: float) -> float:
    """The largest sum of values that the budget buys, if the last utterance may be cut."""
    order = np.argsort(-values / costs, kind="stable")
    spent, bought = (np.append(0, np.cumsum((x * counts)[order])) for x in (costs, values))
    return float(np.interp(budget, spent, bought))


def _capped(costs: np.ndarray, counts: np.ndarray, parts: int) -> np.ndarray:
    """An utterance that is longer than a stretch could leave that stretch empty."""
    caps = range(1, int(costs.max()) + 1)
    if caps[-1] * parts <= costs @ counts:
        return costs
    return np.minimum(costs, max(1, bisect(caps, 0, key=lambda cap: cap * parts > np.minimum(costs, cap) @ counts)))


def _seldom_short(expected: np.ndarray, capacities: np.ndarray, natural: float) -> int:
    """Steps with which all but a few epochs in a thousand need fill no batch from a shorter bucket."""
    weight, used = (expected / capacities).sum(), np.count_nonzero(expected)
    together = max(natural, weight + used / 2) + 3 * math.sqrt(used / 12)  # each remainder is about uniform
    return int(min(together, np.ceil((expected + 3 * np.sqrt(expected)) / capacities).sum()))


def plan_steps(
    kinds: Kinds,
    buckets: np.ndarray,
    probabilities: np.ndarray,
    capacities: np.ndarray,
    parts: int,
    *,
    shares: np.ndarray | None = None,
    synced: bool = False,
) -> Steps:
    """About the natural number of batches, but enough for any part.

    `buckets[o, k]` is the bucket of kind `k` after outcome `o` of the draws. `fewest_batches` is below the total
    weight plus one plus what is lost where the capacity changes. Hoeffding's inequality bounds the weight over the
    draws, and Bernstein's where the utterances are drawn too.

    `shares[b, d]` is what division `d` has of bucket `b`. A divided bucket takes no rows from a shorter one, whose
    labels could be of any length. `synced` ranks should seldom have to, as one of them might get only such rows.
    """
    shares = np.ones((len(capacities), 1)) if shares is None else shares
    counts, size, drawn = kinds.counts, len(capacities), kinds.variances.any()
    highest, lowest = 1 / capacities[buckets.max(axis=0)], 1 / capacities[buckets.min(axis=0)]
    mean: Any = sum(chance / capacities[row] for chance, row in zip(probabilities, buckets, strict=True))
    costs = _capped(np.ceil(mean * COST_UNIT).astype(np.int64), counts, parts)
    stretch = (costs @ counts + drawn * kinds.most.sum()) / parts  # a share of a cost is rounded up

    def in_a_part(values: np.ndarray) -> float:
        total = float(values @ counts)
        return total if parts == 1 else min(total, _most(values, costs, counts, math.ceil(stretch) - 1) + values.max())

    expected = probabilities @ [np.bincount(row, counts, size) for row in buckets] / parts
    expected, divided = (expected[:, None] * shares).ravel(), capacities.repeat(shares.shape[1])
    natural = np.minimum(expected, np.ceil(expected / divided - 1e-9)).sum()
    worst = fewest_batches(np.bincount(buckets.max(axis=0), kinds.most, size).astype(np.int64), capacities)
    spread, ones = (highest - lowest) ** 2, np.ones(len(costs))
    if drawn:
        variance = min(kinds.variances @ highest**2 + counts @ spread / 4, in_a_part(highest**2))
        margin = math.sqrt(2 * variance * SURPRISE) + 2 / 3 * highest.max() * SURPRISE
    else:
        margin = math.sqrt(in_a_part(spread) * SURPRISE / 2)
        worst = min(worst, math.ceil(int(in_a_part(ones) + 1e-9) / capacities.min()))
        if parts > 1:  # steps beyond a part's utterances would be filler
            natural = min(natural, math.ceil(-_most(-ones, costs, counts, int(stretch) - costs.max() + 1) - 1e-9))
    lost = (1 - capacities[1:] / capacities[:-1]).sum()
    enough = min(int(in_a_part(mean) + margin + lost + 1), worst)
    most_utterances = math.inf if drawn else int(in_a_part(ones) + 1e-9)
    if shares.shape[1] > 1:
        enough = int(min(enough + size - 1, most_utterances))
    if synced and (drawn or parts > 1 or spread.any()):
        natural = min(_seldom_short(expected, divided, natural), enough + len(divided) - 1, most_utterances)
    return Steps(max(int(natural + 1e-6), enough), 2 * len(divided) + 4 * math.ceil(margin), costs.astype(np.int32))
