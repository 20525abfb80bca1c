"""What is read of each row. It is resolved once, from the utterance's own audio, and holds for all of its streams."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ..ops.load import Request
from ..plan.lengths import SPEED_UNIT
from ..reader.reader import Reader
from .timeline import Move


class Span(NamedTuple):
    """All but `sample_rate` are vectors. `first` and `size` count stored samples."""

    rows: tf.Tensor
    size: tf.Tensor
    rates: tf.Tensor  # as stored
    speeds: tf.Tensor  # in thousandths
    lengths: tf.Tensor  # what it becomes at `sample_rate`; 0 reads nothing
    sample_rate: int
    grid: tf.Tensor | None = None  # at multiples of this, streams of other rates have a sample too
    first: tf.Tensor | None = None
    is_cut: tf.Tensor | None = None

    def cut(self, lengths: tf.Tensor, place: Callable[[tf.Tensor], tf.Tensor]) -> "Span":
        """Only what these lengths need. `place` gives the start, from the stored samples that are left over."""
        is_cut, up, down = lengths < self.lengths, self.sample_rate * SPEED_UNIT, self.rates * self.speeds
        size = tf.where(is_cut, tf.minimum((lengths * down + up - 1) // up, self.size), self.size)
        first = place(self.size - size)
        first = first if self.grid is None else first - first % self.grid
        return self._replace(size=size, lengths=lengths, first=first, is_cut=is_cut)

    def request(self, reader: Reader, width: tf.Tensor) -> Request:
        """A stream that ends a little early is filled up with silence."""
        request = reader.request(self.rows, self.lengths, width)
        records = dict(request.records)
        rates, whole, start = records["sample_rate"], records["num_samples"], records["start"]
        records["down"] = rates * self.speeds
        if self.is_cut is not None:
            first = tf.minimum(self.first * rates // self.rates, whole - 1)
            size = tf.minimum((self.size * rates + self.rates - 1) // self.rates, whole - first)
            records["start"] = tf.where(self.is_cut, tf.maximum(start, 0) + first, start)
            records["num_samples"] = tf.where(self.is_cut, size, whole)
            # The decoded cache holds whole utterances.
            records["cache_offset"] = tf.where(self.is_cut, np.int64(-1), records["cache_offset"])
        return request._replace(records=records)

    def move(self) -> Move:
        """To seconds of the utterance."""
        offset = None if self.first is None else self.first / self.rates
        return Move(offset, self.speeds / np.int64(SPEED_UNIT * self.sample_rate))
