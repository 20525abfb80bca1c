"""Speed perturbation from a range."""

from typing import Any

import numpy as np
import tensorflow as tf

from ..ops.resample import resample_by
from ..plan.lengths import MAX_SPEED, MIN_SPEED, SPEED_UNIT, resampled_length
from .base import Augmentation, Context, Draw, Told, checked_range, grid
from .effects import Effect
from .timeline import Move


def arrays_of(lengths: Any) -> Any:
    """The module whose `maximum` and `where` suit these."""
    return tf if tf.is_tensor(lengths) else np


class RateChange(Augmentation):
    """Plays at a rate drawn in steps of 0.01, so `n` samples become `floor(n / rate + 1/2)`, and at least one."""

    neutral = SPEED_UNIT
    changes_length = True
    corrupts = False

    def __init__(self, low: float, high: float, *, probability: float = 1.0) -> None:
        self.low, self.high = checked_range(("low", "high"), low, high, MIN_SPEED, MAX_SPEED)
        self.outcomes = grid(("low", "high"), self.low, self.high, 100) * (SPEED_UNIT // 100)
        super().__init__(probability, low=self.low, high=self.high)

    def new_lengths(self, lengths: Any, outcomes: Any, sample_rate: int) -> Any:
        return arrays_of(lengths).maximum(resampled_length(lengths, SPEED_UNIT, outcomes), 1)

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        return {"rate": draw.outcome / SPEED_UNIT}


class Speed(RateChange):
    """Resamples to a speed from `low` to `high`, in steps of 0.01: 1.1 is faster, higher and shorter."""

    type_name = "Speed"

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Effect:
        rates, unit = draw.outcome, tf.constant(SPEED_UNIT, tf.int64)
        new_lengths = self.new_lengths(lengths, rates, context.sample_rate)
        return Effect(
            draw.applied & tf.not_equal(rates, unit),
            lambda row, waveform: resample_by(waveform, unit, rates[row], new_lengths[row]),
            moves=lambda: [Move(scale=rates / unit)],
        )
