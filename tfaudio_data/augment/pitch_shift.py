"""A change of pitch that keeps the length: a time stretch, resampled."""

import numpy as np
import tensorflow as tf

from ..ops.resample import resample_by
from ..plan.lengths import resampled_length
from .base import Augmentation, Context, Draw, Told, checked_range, grid
from .effects import BatchEffect
from .time_stretch import Splices
from .timeline import Move

MAX_SEMITONES = 24


def short_ratio(factor: float) -> tuple[int, int]:
    """`up` and `down` with `down / up` within a cent of `factor`, and a filter bank that stays in the CPU's cache."""
    ups = np.arange(16, 2049, 16)
    downs = np.round(ups * factor)
    first = np.argmax(np.abs(1200 * np.log2(downs / ups / factor)) < 1)
    return int(ups[first]), int(downs[first])


class PitchShift(Augmentation):
    """Moves all frequencies by a number of semitones, drawn in steps of 0.1. Formants move with the pitch."""

    type_name = "PitchShift"
    corrupts = False

    def __init__(self, min_semitones: float, max_semitones: float, *, probability: float = 1.0) -> None:
        names = ("min_semitones", "max_semitones")
        low, high = checked_range(names, min_semitones, max_semitones, -MAX_SEMITONES, MAX_SEMITONES)
        super().__init__(probability, min_semitones=low, max_semitones=high)
        self._ratios = np.array([short_ratio(2 ** (tenths / 120)) for tenths in grid(names, low, high, 10)], np.int64)
        self.outcomes = np.arange(len(self._ratios), dtype=np.int64)

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> BatchEffect:
        ups, downs = tf.unstack(tf.gather(self._ratios, draw.outcome), axis=1)
        wanted = draw.applied & tf.not_equal(ups, downs)
        stretched = tf.where(wanted, tf.maximum(resampled_length(lengths, downs, ups), 1), lengths)
        splices = Splices(wanted, lengths, stretched, context.sample_rate)

        def resampled(row: tf.Tensor, waveform: tf.Tensor) -> tf.Tensor:
            return resample_by(waveform, ups[row], downs[row], lengths[row])

        return BatchEffect(
            lambda rows: splices.apply(rows, resampled),
            lambda: [splices.move(), Move(scale=tf.where(wanted, downs / ups, 1))],
        )

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        return {
            "semitones": tf.where(draw.applied, (draw.outcome + round(10 * self.settings["min_semitones"])) / 10, 0)
        }
