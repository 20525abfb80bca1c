"""The labels of a corpus: encoded once, then looked up in the graph."""

import numpy as np
import tensorflow as tf

from ..corpus.index import Index
from ..errors import Problem
from ..labels import Classes, Encoder, LabelError
from .table import Column

_CHUNK = 4096


def _encode(index: Index, encoder: Encoder, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = index.field(encoder.field, rows)
    if None in values:
        raise LabelError(f'has no "{encoder.field}"')
    labels, lengths = encoder.encode_all(values)
    return labels.astype(np.min_scalar_type(-len(encoder))), lengths


class Targets:
    """One encoder's labels for the rows in `keep`. `failures` are the rows that have none."""

    def __init__(self, index: Index, encoder: Encoder, keep: np.ndarray) -> None:
        self.is_sequence = not isinstance(encoder, Classes)
        self.lengths = np.zeros(len(index), np.int32)
        self.failures: dict[int, Problem] = {}
        parts = [np.zeros(1, np.int8)]  # what padding points at
        kept = np.flatnonzero(keep)
        pending = [kept[start : start + _CHUNK] for start in range(0, len(kept), _CHUNK)][::-1]
        while pending:
            rows = pending.pop()
            try:
                labels, self.lengths[rows] = _encode(index, encoder, rows)
                parts.append(labels)
            except LabelError as error:
                if len(rows) == 1:
                    self.failures[rows[0]] = index.problem(rows[0], str(error))
                else:
                    pending += np.array_split(rows, 2)[::-1]
        self._labels = Column(np.concatenate(parts))
        self._borders = Column(np.append(0, np.cumsum(self.lengths, dtype=np.int64)) + 1)

    def __call__(
        self, rows: tf.Tensor, keys: tf.Tensor, usable: tf.Tensor, width: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """int32 labels, padded with 0 to `width` or to the longest, and their lengths. Unusable rows have none."""
        starts = self._borders(rows)
        lengths = tf.where(usable, self._borders(rows + 1) - starts, 0)
        if not self.is_sequence:
            return tf.cast(self._labels(starts * lengths), tf.int32), tf.cast(lengths, tf.int32)
        # CTC kernels fail on a width of 0.
        steps = tf.range(tf.maximum(tf.reduce_max(lengths) if width is None else width, 1))
        places = tf.where(steps < lengths[:, None], starts[:, None] + steps, 0)
        return tf.cast(self._labels(places), tf.int32), tf.cast(lengths, tf.int32)
