"""A move in time that keeps the length."""

import tensorflow as tf

from .. import arguments
from .base import Augmentation, Context, Draw, Told, below
from .crop import padded
from .effects import Effect, Mix
from .timeline import Move


class TimeShift(Augmentation):
    """Moves the audio by up to `max_seconds` either way. What leaves the row is lost, and silence comes in."""

    type_name = "TimeShift"
    num_uniform = 1
    mixes = True
    corrupts = False

    def __init__(self, max_seconds: float, *, probability: float = 1.0) -> None:
        self.max_seconds = arguments.number("max_seconds", max_seconds, 0, 3600)
        super().__init__(probability, max_seconds=self.max_seconds)

    def _delays(self, draw: Draw, sample_rate: int) -> tf.Tensor:
        most = round(self.max_seconds * sample_rate)
        return tf.where(draw.applied, below(draw.uniform[:, 0], 2 * most + 1) - most, 0)

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Effect:
        delays = self._delays(draw, context.sample_rate)

        def shifted(row: tf.Tensor, waveform: tf.Tensor) -> tf.Tensor:
            delayed = tf.pad(waveform, [[tf.clip_by_value(delays[row], 0, lengths[row]), 0]])
            return padded(delayed, tf.maximum(-delays[row], 0), lengths[row])

        mix = Mix.SHIFT.where(draw.applied, delays, lengths)
        return Effect(draw.applied, shifted, mix, moves=lambda: [Move(-delays, size=lengths)])

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        return {"delay_seconds": self._delays(draw, context.sample_rate) / context.sample_rate}
