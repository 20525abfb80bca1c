"""An encoder's labels for a corpus, looked up in the graph."""

import numpy as np
import tensorflow as tf

from ..index.array_files import Arrays
from ..index.derived import as_value
from ..index.pages import content_digest
from ..ops.keys import as_rank
from ..reader.table import Column
from .encoder import Encoder
from .encoding import DRAWS, encoded
from .target import Lookup, Rows, Setup, Target


def bind(target: Encoder | Target, setup: Setup) -> Lookup:
    return target.bind(setup) if isinstance(target, Target) else EncoderLookup(target, setup, target.pad)


def failures_in(arrays: Arrays, keep: np.ndarray) -> dict[int, str]:
    """The cause for each row of `keep` that is among the `failed`."""
    causes, kept = as_value(arrays["causes"]), keep[arrays["failed"]]
    rows, numbers = arrays["failed"][kept].tolist(), arrays["cause_numbers"][kept].tolist()
    return {row: causes[number] for row, number in zip(rows, numbers, strict=True)}


class EncoderLookup(Lookup):
    """int32 labels, padded with `pad`."""

    def __init__(self, encoder: Encoder, setup: Setup, pad: int = 0) -> None:
        index, keep = setup.index, setup.keep
        self._is_sequence, self._nbest, self._pad = encoder.is_sequence, encoder.nbest, pad
        self._arrays = arrays = encoded(index, encoder)
        if encoder.is_sequence:
            self.longest = arrays["longest"] if keep.all() else arrays["longest"] * keep
        self.failures = failures_in(arrays, keep)
        self._labels, self._borders = Column(arrays["labels"]), Column(arrays["borders"])
        self._thresholds = Column(arrays["thresholds"])

    def _drawn(self, index: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        if self._nbest == 1:
            return index
        thresholds = self._thresholds(index[:, None] * (self._nbest - 1) + np.arange(self._nbest - 1))
        return index * self._nbest + tf.math.count_nonzero(thresholds <= as_rank(keys)[:, None] % DRAWS, axis=1)

    def lengths(self, index: tf.Tensor, keys: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        sequences = self._drawn(index, keys)
        return self._borders(sequences + 1) - self._borders(sequences)

    def at(self, rows: Rows, places: tf.Tensor, inside: tf.Tensor) -> tf.Tensor:
        """[B, n]: the labels at these places of each row's sequence, and the padding where they are not `inside`."""
        starts = self._borders(self._drawn(rows.index, rows.keys))
        labels = tf.cast(self._labels(tf.where(inside, starts[:, None] + places, 0)), tf.int32)
        return tf.where(inside, labels, self._pad) if self._pad else labels

    def __call__(self, rows: Rows) -> tf.Tensor:
        if not self._is_sequence:
            return tf.cast(self._labels(self._borders(rows.index) * rows.lengths), tf.int32)
        places = tf.range(rows.width)
        return self.at(rows, places, places < rows.lengths[:, None])

    def digest(self) -> str:
        return content_digest(*(self._arrays[name] for name in ("labels", "borders", "thresholds")))[:12]
