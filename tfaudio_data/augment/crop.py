"""A random span of each utterance."""

from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..ops.record import Record
from .base import Augmentation, Context, Draw, below
from .effects import Effect, Mix
from .speed import arrays_of


def repeated(waveform: tf.Tensor, start: Any, length: tf.Tensor) -> tf.Tensor:
    """`length` samples from `start` on, of the waveform played in a loop."""
    size = tf.size(waveform, tf.int64)
    return tf.tile(waveform, [(start + length + size - 1) // size])[start : start + length]


class RandomCrop(Augmentation):
    """Keeps a span of `seconds`, at a uniformly drawn place.

    Args:
        short: What becomes of a shorter utterance. "repeat" plays it in a loop, so that all rows are equally long;
            "keep" leaves it as it is.
    """

    type_name = "RandomCrop"
    outcomes = np.ones(1, np.int64)
    num_uniform = 1
    changes_length = True

    def __init__(self, seconds: float, *, short: str = "repeat", probability: float = 1.0) -> None:
        self.seconds = arguments.number("seconds", seconds, 1e-3, 3600)
        self.short = arguments.choice("short", short, ("repeat", "keep"))
        super().__init__(probability, seconds=self.seconds, short=short)

    def new_lengths(self, lengths: Any, outcomes: Any, sample_rate: int) -> Any:
        xp, wanted = arrays_of(lengths), np.int64(max(1, round(self.seconds * sample_rate)))
        cropped = wanted if self.short == "repeat" else xp.minimum(lengths, wanted)
        return xp.where(outcomes > 0, cropped, lengths)

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Effect:
        new_lengths = self.new_lengths(lengths, draw.outcome, context.sample_rate)
        starts = below(draw.uniform[:, 0], tf.maximum(lengths - new_lengths, 0) + 1)
        return Effect(draw.applied, lambda row, waveform: repeated(waveform, starts[row], new_lengths[row]))

    def narrow(self, records: Record, draw: Draw, sample_rate: int) -> tuple[Record, list[Effect]]:
        """The crop as records that name only the span, and what is left to do for utterances that are too short."""
        whole, size, up, down = (records[name] for name in ("length", "num_samples", "up", "down"))
        lengths = tf.where(whole > 0, self.new_lengths(whole, draw.outcome, sample_rate), 0)
        cut = lengths < whole
        needed = tf.where(cut, tf.minimum((lengths * down + up - 1) // up, size), size)
        starts = tf.maximum(records["start"], 0) + below(draw.uniform[:, 0], size - needed + 1)
        span = {
            "start": tf.where(cut, starts, records["start"]),
            "num_samples": needed,
            "length": lengths,
            # The decoded cache holds whole utterances.
            "cache_offset": tf.where(cut, np.int64(-1), records["cache_offset"]),
        }
        short = lengths > whole
        loop = Effect(
            short,
            lambda row, waveform: repeated(waveform[: whole[row]], 0, lengths[row]),
            Mix.REPEAT.where(short, whole),
        )
        return records | span, [loop] if self.short == "repeat" else []
