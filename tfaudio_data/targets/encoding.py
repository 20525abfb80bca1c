"""A whole corpus, encoded once."""

import mmap
import tempfile
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..index.array_files import Arrays
from ..index.derived import as_array
from ..index.index import Index
from .characters import Characters
from .encoder import Encoder, LabelError
from .values import row_chunks

DRAWS = 2**15 - 1  # the resolution of the probabilities


def _narrow(values: np.ndarray, highest: int) -> np.ndarray:
    return values.astype(np.min_scalar_type(-highest - 1), copy=False)


def encode_corpus(index: Index, encoder: Encoder) -> Arrays:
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
