"""A change of volume."""

import tensorflow as tf

from .base import Augmentation, Context, Draw, Told, between, checked_range
from .effects import Effect, Mix


class Gain(Augmentation):
    """Multiplies by `10 ** (db / 20)`, with `db` drawn uniformly. Nothing is clipped."""

    type_name = "Gain"
    num_uniform = 1
    mixes = True
    corrupts = False

    def __init__(self, min_db: float, max_db: float, *, probability: float = 1.0) -> None:
        self.min_db, self.max_db = checked_range(("min_db", "max_db"), min_db, max_db, -120, 120)
        super().__init__(probability, min_db=self.min_db, max_db=self.max_db)

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Effect:
        decibels = between(draw.uniform[:, 0], self.min_db, self.max_db)

        def amplified(row: tf.Tensor, waveform: tf.Tensor) -> tf.Tensor:
            return waveform * tf.cast(10 ** (decibels[row] / 20), tf.float32)

        return Effect(draw.applied, amplified, Mix.GAIN.where(draw.applied, decibels))

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        return {"db": tf.where(draw.applied, between(draw.uniform[:, 0], self.min_db, self.max_db), 0)}
