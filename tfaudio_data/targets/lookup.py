"""The labels of a corpus, looked up in the graph."""

from functools import partial

import numpy as np
import tensorflow as tf

from ..errors import Problem
from ..index.derived import as_value, derived
from ..index.index import Index
from ..ops.keys import as_rank
from ..reader.table import Column
from .encoder import Encoder
from .encoding import DRAWS, encode_corpus
from .values import CACHED_FROM_ROWS


class Targets:
    """One encoder's labels.

    Attributes:
        lengths: The most labels that each row can get; 0 for a row that is not in `keep`.
        failures: The rows in `keep` that have none.
    """

    def __init__(self, index: Index, encoder: Encoder, keep: np.ndarray) -> None:
        self.is_sequence, self._nbest = encoder.is_sequence, encoder.nbest
        build = partial(encode_corpus, index, encoder)
        # A class from elsewhere may depend on more than its config.
        is_ours = type(encoder).__module__.startswith(f"{__name__.partition('.')[0]}.")
        cached = is_ours and (encoder.always_cached or len(index) >= CACHED_FROM_ROWS)
        arrays = derived(index, ["labels", encoder.get_config()], build) if cached else build()
        self.lengths = arrays["longest"] if keep.all() else arrays["longest"] * keep
        causes, kept = as_value(arrays["causes"]), keep[arrays["failed"]]
        self.failures: dict[int, Problem] = {
            row: index.problem(row, causes[number])
            for row, number in zip(arrays["failed"][kept].tolist(), arrays["cause_numbers"][kept].tolist(), strict=True)
        }
        self._labels, self._borders = Column(arrays["labels"]), Column(arrays["borders"])
        self._thresholds = Column(arrays["thresholds"])

    def _drawn(self, rows: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        if self._nbest == 1:
            return rows
        thresholds = self._thresholds(rows[:, None] * (self._nbest - 1) + np.arange(self._nbest - 1))
        return rows * self._nbest + tf.math.count_nonzero(thresholds <= as_rank(keys)[:, None] % DRAWS, axis=1)

    def __call__(
        self, rows: tf.Tensor, keys: tf.Tensor, usable: tf.Tensor, width: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """int32 labels, padded with 0 to `width` or to the longest, and their lengths. Unusable rows have none."""
        sequences = self._drawn(rows, keys)
        starts = self._borders(sequences)
        lengths = tf.where(usable, self._borders(sequences + 1) - starts, 0)
        if not self.is_sequence:
            return tf.cast(self._labels(starts * lengths), tf.int32), tf.cast(lengths, tf.int32)
        # CTC kernels fail on a width of 0.
        steps = tf.range(tf.maximum(tf.reduce_max(lengths) if width is None else width, 1))
        places = tf.where(steps < lengths[:, None], starts[:, None] + steps, 0)
        return tf.cast(self._labels(places), tf.int32), tf.cast(lengths, tf.int32)
