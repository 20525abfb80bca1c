"""The labels of a corpus: encoded once, then looked up in the graph."""

import mmap
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import tensorflow as tf

from ..corpus.derived import Arrays, as_array, as_value, derived
from ..corpus.index import Index
from ..errors import Problem
from ..labels import CACHED_FROM_ROWS, Characters, Encoder, LabelError, row_chunks
from ..ops.keys import as_rank
from .table import Column

DRAWS = 2**15 - 1  # the resolution of the probabilities


def _narrow(values: np.ndarray, highest: int) -> np.ndarray:
    return values.astype(np.min_scalar_type(-highest - 1), copy=False)


def _encode(index: Index, encoder: Encoder) -> Arrays:
    """Row r has the sequences from `r * nbest` on. A draw picks the first whose threshold is above it."""
    with tempfile.TemporaryFile() as file:  # as the labels of a large corpus would double its memory
        padding = _narrow(np.zeros(1), len(encoder) - 1)
        file.write(padding.data)
        arrays = _encode_into(lambda labels: file.write(labels.astype(padding.dtype).data), index, encoder)
        file.flush()
        labels = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return {"labels": np.frombuffer(labels, padding.dtype), **arrays}


def _encode_into(write: Callable[[np.ndarray], object], index: Index, encoder: Encoder) -> Arrays:
    lengths = np.zeros((len(index), encoder.nbest), np.int32)
    thresholds = np.full((len(index), encoder.nbest - 1), DRAWS, np.int16)
    causes: dict[str, int] = {}
    cause_of_row = np.full(len(index), -1, np.int32)

    def add(rows: np.ndarray, values: list[object]) -> None:
        """Halves the rows until those that fail are alone."""
        try:
            encoded = encoder.alternatives(values)
        except LabelError as error:
            if len(rows) == 1:
                cause_of_row[rows] = causes.setdefault(str(error), len(causes))
            else:
                half = len(rows) // 2
                add(rows[:half], values[:half])
                add(rows[half:], values[half:])
            return
        write(encoded.labels)
        lengths[rows] = encoded.lengths
        thresholds[rows] = np.round(np.cumsum(encoded.probabilities, axis=1)[:, :-1] * DRAWS)

    for rows in row_chunks(index):
        if type(encoder) is Characters and encoder.field == "text" and index["has_text"][rows].all():
            with suppress(LabelError):  # `add` finds the rows
                points, sizes = index.text_points(rows[0], rows[-1] + 1)
                write(encoder.encode_points(points))
                lengths[rows, 0] = sizes
                continue
        values = index.field(encoder.field, rows)
        absent = np.array([value is None for value in values])
        if absent.any():
            cause_of_row[rows[absent]] = causes.setdefault(f'has no "{encoder.field}"', len(causes))
        if not absent.all():
            add(rows[~absent], [value for value in values if value is not None])
    borders, failed = np.cumsum(np.append(1, lengths), dtype=np.int64), np.flatnonzero(cause_of_row >= 0)
    return {
        "borders": _narrow(borders, int(borders[-1])),
        "thresholds": thresholds.ravel(),
        "longest": _narrow(lengths.max(axis=1), int(lengths.max())),
        "failed": failed,
        "cause_numbers": cause_of_row[failed],
        "causes": as_array(list(causes)),
    }


class Targets:
    """One encoder's labels.

    Attributes:
        lengths: The most labels that each row can get; 0 for a row that is not in `keep`.
        failures: The rows in `keep` that have none.
    """

    def __init__(self, index: Index, encoder: Encoder, keep: np.ndarray) -> None:
        self.is_sequence, self._nbest = encoder.is_sequence, encoder.nbest
        build = partial(_encode, index, encoder)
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
