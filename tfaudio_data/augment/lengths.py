"""The speed and the length that an utterance ends up with. Neither needs its audio.

For the planner, all combinations of draws would be thousands. Past a limit, neighbouring rates count as the slowest of
them. That only moves the boundaries a little, and plans a few more steps; buckets still go by the true length.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..ops.keys import as_rank
from ..plan.lengths import SPEED_UNIT, resampled_length
from .base import Augmentation, Draw, Step, draws
from .speed import RateChange, Speed, arrays_of
from .steps import Steps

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


def _times(speeds: Any, factors: Any) -> Any:
    return (speeds * factors + SPEED_UNIT // 2) // SPEED_UNIT


class Lengths:
    """`keys` are uint64, one for each utterance and pass. Speeds come out in thousandths.

    Attributes:
        probabilities: Of each outcome that `possible` lists.
        speed_range: The lowest and the highest speed that the load op is asked for.
    """

    def __init__(self, speeds: Sequence[float], steps: Steps, sample_rate: int) -> None:
        self._steps, self.sample_rate = steps, sample_rate
        values = self._speeds = np.array([round(speed * SPEED_UNIT) for speed in speeds], np.int64)
        probabilities = np.full(len(speeds), 1 / len(speeds))
        if steps.speed:
            factors = Choice.of(steps.speed.augmentation)
            values = _times(values[:, None], factors.values)
            probabilities = probabilities[:, None] * factors.probabilities
        reading = Choice.among(values, probabilities, is_rate=True)
        self._outcomes = Outcomes([reading, *(Choice.of(augmentation) for augmentation, _ in steps.resizing)])
        self.probabilities = self._outcomes.probabilities
        self.speed_range = int(values.min()), int(values.max())

    def read(self, num_samples: Any, speeds: Any, rates: Any) -> Any:
        """The samples that the load op makes of a whole utterance."""
        lengths = resampled_length(num_samples, self.sample_rate * SPEED_UNIT, rates * speeds)
        return arrays_of(num_samples).maximum(lengths, 1)

    def possible(self, num_samples: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """[outcomes, utterances] of final samples, from int64 vectors. They never fall as `num_samples` rises."""
        later = [partial(item.new_lengths, sample_rate=self.sample_rate) for item, _ in self._steps.resizing]
        return self._outcomes.lengths(num_samples, [partial(self.read, rates=rates), *later])

    def speeds_read(self, keys: tf.Tensor, drawn: dict[Step, Draw]) -> tf.Tensor:
        speeds = tf.gather(self._speeds, as_rank(keys) % len(self._speeds))
        return _times(speeds, drawn[self._steps.speed].outcome) if self._steps.speed else speeds

    def speeds(self, keys: tf.Tensor) -> tf.Tensor:
        """The product of the one of `speeds` and those of each Speed."""
        drawn = draws([step for step in self._steps.all if isinstance(step.augmentation, Speed)], keys)
        speeds = self.speeds_read(keys, drawn)
        for step in self._steps.later:
            speeds = _times(speeds, drawn[step].outcome) if step in drawn else speeds
        return speeds

    def final(self, num_samples: tf.Tensor, rates: tf.Tensor, keys: tf.Tensor | None) -> tf.Tensor:
        """The samples after all steps; without keys, the most that any draw gives."""
        resizing, rate = self._steps.resizing, self.sample_rate
        if keys is None:
            lengths = self.read(num_samples, self.speed_range[0], rates)
            for item, _ in resizing:
                lengths = tf.reduce_max(item.new_lengths(lengths[..., None], Choice.of(item).values, rate), -1)
            return lengths
        drawn = draws([step for step in (self._steps.speed, *resizing) if step], keys)
        lengths = self.read(num_samples, self.speeds_read(keys, drawn), rates)
        for step in resizing:
            lengths = step.augmentation.new_lengths(lengths, drawn[step].outcome, rate)
        return lengths
