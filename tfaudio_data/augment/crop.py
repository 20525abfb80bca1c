"""Crops: a span of a given length of each utterance."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from .base import Augmentation, Context, Draw, Told, below
from .effects import Effect, Mix
from .span import Span
from .speed import arrays_of
from .timeline import Move


def repeated(waveform: tf.Tensor, start: Any, length: tf.Tensor) -> tf.Tensor:
    """`length` samples from `start` on, of the waveform played in a loop."""
    size = tf.size(waveform, tf.int64)
    return tf.tile(waveform, [(start + length + size - 1) // size])[start : start + length]


def padded(waveform: tf.Tensor, start: Any, length: tf.Tensor) -> tf.Tensor:
    """`length` samples from `start` on, of the waveform with silence after it."""
    kept = waveform[start : start + length]
    return tf.pad(kept, [[0, length - tf.size(kept, tf.int64)]])


class Crop(Augmentation):
    """What the crops share. They differ in their `place`."""

    outcomes = np.ones(1, np.int64)
    num_uniform = 1
    changes_length = True
    corrupts = False

    def __init__(self, seconds: float, short: str, probability: float) -> None:
        self.seconds = arguments.number("seconds", seconds, 1e-3, 3600)
        self.short = arguments.choice("short", short, ("repeat", "keep", "pad"))
        super().__init__(probability, seconds=self.seconds, short=short)

    def place(self, uniform: tf.Tensor, spare: tf.Tensor) -> tf.Tensor:
        """Where the span starts, from 0 to `spare`."""
        raise NotImplementedError

    def num_samples(self, sample_rate: int) -> np.int64:
        return np.int64(max(1, round(self.seconds * sample_rate)))

    def new_lengths(self, lengths: Any, outcomes: Any, sample_rate: int) -> Any:
        xp, wanted = arrays_of(lengths), self.num_samples(sample_rate)
        return xp.where(outcomes > 0, xp.minimum(lengths, wanted) if self.short == "keep" else wanted, lengths)

    def _starts(self, draw: Draw, lengths: tf.Tensor, sample_rate: int) -> tf.Tensor:
        spare = lengths - self.new_lengths(lengths, draw.outcome, sample_rate)
        return self.place(draw.uniform[:, 0], tf.maximum(spare, 0))

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Effect:
        new_lengths = self.new_lengths(lengths, draw.outcome, context.sample_rate)
        starts, loops = self._starts(draw, lengths, context.sample_rate), self.short == "repeat"
        return Effect(
            draw.applied,
            lambda row, waveform: (repeated if loops else padded)(waveform, starts[row], new_lengths[row]),
            moves=lambda: [Move(starts, size=lengths, loops=loops)],
        )

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        return {"start_seconds": self._starts(draw, lengths, context.sample_rate) / context.sample_rate}

    def narrow(self, span: Span, draw: Draw) -> tuple[Span, list[Effect]]:
        """The crop as a span to read, and what is left to do for utterances that are too short."""
        whole, loops = span.lengths, self.short == "repeat"
        lengths = tf.where(whole > 0, self.new_lengths(whole, draw.outcome, span.sample_rate), 0)
        short = lengths > whole
        filling = Effect(
            short,
            lambda row, waveform: (repeated if loops else padded)(waveform[: whole[row]], 0, lengths[row]),
            Mix.REPEAT.where(short, whole) if loops else Mix.SHIFT.where(short, tf.zeros_like(whole), whole),
            moves=lambda: [Move(size=whole, loops=loops)],
        )
        return span.cut(lengths, partial(self.place, draw.uniform[:, 0])), [] if self.short == "keep" else [filling]


class RandomCrop(Crop):
    """Keeps a span of `seconds`, at a uniformly drawn place.

    Args:
        short: What becomes of a shorter utterance. "repeat" plays it in a loop and "pad" adds silence after it, so that
            all rows are equally long; "keep" leaves it as it is.
    """

    type_name = "RandomCrop"

    def __init__(self, seconds: float, *, short: str = "repeat", probability: float = 1.0) -> None:
        super().__init__(seconds, short, probability)

    def place(self, uniform: tf.Tensor, spare: tf.Tensor) -> tf.Tensor:
        return below(uniform, spare + 1)


class CenterCrop(Crop):
    """Keeps the middle `seconds`. `short` is as in `RandomCrop`."""

    type_name = "CenterCrop"

    def __init__(self, seconds: float, *, short: str = "pad", probability: float = 1.0) -> None:
        super().__init__(seconds, short, probability)
        self.is_random = 0 < self.probability < 1

    def place(self, uniform: tf.Tensor, spare: tf.Tensor) -> tf.Tensor:
        return spare // 2


class FixedLength(Crop):
    """Keeps the first `seconds`, with silence after a shorter utterance."""

    type_name = "FixedLength"
    is_random = False

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds, "pad", 1.0)
        self.settings = {"seconds": self.seconds}

    def place(self, uniform: tf.Tensor, spare: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(spare)
