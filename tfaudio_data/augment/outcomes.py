"""The lengths that a list of augmentations can give, for the planner.

All combinations would be thousands for each utterance. Past a limit, neighbouring rates count as the slowest of
them. That only moves the boundaries a little, and plans a few more steps; buckets still go by the true length.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from .base import Augmentation
from .speed import RateChange

MAX_OUTCOMES = 64
Apply = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Choice(NamedTuple):
    """The values of one draw, in ascending order, with their probabilities."""

    values: np.ndarray
    probabilities: np.ndarray
    is_rate: bool  # a higher value never gives a greater length

    @staticmethod
    def among(values: np.ndarray, probabilities: np.ndarray, is_rate: bool) -> "Choice":
        distinct, places = np.unique(values[probabilities > 0], return_inverse=True)
        return Choice(distinct, np.bincount(places, probabilities[probabilities > 0]), is_rate)

    @staticmethod
    def of(augmentation: Augmentation) -> "Choice":
        count, probability = len(augmentation.outcomes), augmentation.probability
        probabilities = np.append(np.full(count, probability / count), 1 - probability)
        values = np.append(augmentation.outcomes, augmentation.neutral)
        return Choice.among(values, probabilities, isinstance(augmentation, RateChange))

    def merged(self, count: int) -> "Choice":
        firsts = np.arange(count) * len(self.values) // count
        return Choice(self.values[firsts], np.add.reduceat(self.probabilities, firsts), self.is_rate)


class Outcomes:
    """Of independent `choices`, each of which changes the length in its turn.

    Attributes:
        probabilities: Of each row of `lengths`. Where rates are merged, a last row with 0 has the least length.
    """

    def __init__(self, choices: Sequence[Choice]) -> None:
        counts = [len(choice.values) for choice in choices]
        rates = [i for i, choice in enumerate(choices) if choice.is_rate]
        while math.prod(counts) > MAX_OUTCOMES and max(counts[i] for i in rates) > 2:
            counts[max(rates, key=counts.__getitem__)] -= 1
        self._choices = choices
        self._merged = [choice.merged(count) for choice, count in zip(choices, counts, strict=True)]
        self._exact = counts == [len(choice.values) for choice in choices]
        joint = reduce(np.multiply.outer, [choice.probabilities for choice in self._merged]).ravel()
        self.probabilities = joint if self._exact else np.append(joint, 0)

    def lengths(self, num_samples: np.ndarray, steps: Sequence[Apply]) -> np.ndarray:
        """[outcomes, utterances]. Each step maps lengths and the values of its choice to new lengths."""
        lengths = shortest = num_samples[None]
        for step, choice, merged in zip(steps, self._choices, self._merged, strict=True):
            lengths = np.concatenate([step(row, merged.values[:, None]) for row in lengths])
            if not self._exact:
                values = choice.values[-1:] if choice.is_rate else choice.values
                shortest = step(shortest, values[:, None]).min(axis=0, keepdims=True)
        return lengths if self._exact else np.concatenate([lengths, shortest])
