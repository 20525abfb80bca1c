"""Where in its stored utterance each moment of a delivered row lies.

Each step that changes time leaves moves. A move leads from places in the waveform after the step to places in the one
before it, so a time line follows them backwards. Places are float64 samples, and NaN stands for added silence.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

Spans = tuple[tf.Tensor, tf.Tensor]  # starts and ends, [B, n] each. One that does not end after its start is empty


def _column(values: Any) -> tf.Tensor:
    return tf.reshape(tf.cast(values, tf.float64), [-1, 1])


class Move(NamedTuple):
    """Place `p` comes from `offset + p * scale`. All but `loops` are vectors over the rows.

    Attributes:
        size: Of the waveform before, where the move can lead outside it. There is silence, or the same again if it
            `loops`.
    """

    offset: Any = None
    scale: Any = None
    size: Any = None
    loops: bool = False

    def _scaled(self, places: tf.Tensor) -> tf.Tensor:
        places = places if self.scale is None else places * _column(self.scale)
        return places if self.offset is None else places + _column(self.offset)

    def places(self, places: tf.Tensor) -> tf.Tensor:
        places = self._scaled(places)
        if self.size is None:
            return places
        size = tf.maximum(_column(self.size), 1)
        if self.loops:
            return places - tf.floor(places / size) * size
        return tf.where((places >= 0) & (places < size), places, np.float64("nan"))

    def spans(self, spans: Spans) -> Spans:
        starts, ends = map(self._scaled, spans)
        if self.size is None:
            return starts, ends
        size = tf.maximum(_column(self.size), 1)
        if not self.loops:
            return tf.maximum(starts, 0), tf.minimum(ends, size)
        rounds = tf.floor(starts / size) * size
        starts, ends = starts - rounds, ends - rounds
        return tf.concat([starts, tf.zeros_like(starts)], 1), tf.minimum(tf.concat([ends, ends - size], 1), size)


class Spliced(NamedTuple):
    """A time stretch. Each block of its output fades into a piece of the input, which takes over halfway."""

    pieces: tf.Tensor  # int64 [B, blocks]: where each starts
    block: int
    wanted: tf.Tensor
    overall: Move

    def places(self, places: tf.Tensor) -> tf.Tensor:
        last = tf.shape(self.pieces, tf.int64)[1] - 1
        blocks = tf.clip_by_value(tf.cast(places / self.block - 0.5, tf.int64), 0, last)
        shifts = tf.cast(tf.gather(self.pieces, blocks, batch_dims=1) - blocks * self.block, tf.float64)
        return tf.where(self.wanted[:, None], places + shifts, places)

    def spans(self, spans: Spans) -> Spans:
        return self.overall.spans(spans)


class Timeline:
    """All times are float64 seconds.

    Args:
        moves: Gives them in the order in which they were made. The first leads to seconds of the utterance.
        samples: Of each row as it is delivered.
    """

    def __init__(self, moves: Callable[[], Sequence[Move | Spliced]], samples: tf.Tensor, sample_rate: int) -> None:
        self._moves, self.samples, self.sample_rate = moves, samples, sample_rate

    def source(self, seconds: tf.Tensor) -> tf.Tensor:
        """`[n]` or `[B, n]` times in the rows to `[B, n]` in their utterances; NaN in added silence, and outside."""
        places = Move(size=self.samples).places(tf.cast(seconds, tf.float64) * self.sample_rate)
        for move in reversed(self._moves()):
            places = move.places(places)
        return places

    def spans(self) -> Spans:
        """The parts of its utterance that each row holds."""
        ends = _column(self.samples)
        spans = tf.zeros_like(ends), ends
        for move in reversed(self._moves()):
            spans = move.spans(spans)
        return spans
