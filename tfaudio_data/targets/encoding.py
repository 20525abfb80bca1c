"""A whole corpus, encoded once."""

import mmap
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from ..errors import warn
from ..index.array_files import Arrays
from ..index.derived import as_array, as_value, derived
from ..index.index import Index
from .characters import Characters
from .encoder import Encoder, LabelError
from .values import CACHED_FROM_ROWS, row_chunks, values_of

DRAWS = 2**15 - 1  # the resolution of the probabilities


def _narrow(values: np.ndarray, highest: int) -> np.ndarray:
    return values.astype(np.min_scalar_type(-highest - 1), copy=False)


def encoded(index: Index, encoder: Encoder) -> Arrays:
    """What `encode_corpus` gives, from the cache where that pays."""
    build = partial(encode_corpus, index, encoder)
    cached = (encoder.always_cached or len(index) >= CACHED_FROM_ROWS) and encoder.can_be_cached
    arrays = derived(index, ["encoded", encoder.get_config()], build) if cached else build()
    if dropped := Counter(as_value(arrays["dropped"])):
        counts = ", ".join(f"{character!r} ({count})" for character, count in dropped.most_common(100))
        more = f" and {len(dropped) - 100} more" * (len(dropped) > 100)
        warn(f"{dropped.total()} character(s) are not in the alphabet, and are left out of the labels: {counts}{more}.")
    return arrays


def _check(encoder: Encoder, labels: np.ndarray, lengths: np.ndarray) -> None:
    """Of an encoder of the user's. A label past the limit would wrap round in its narrow type."""
    name, limit = type(encoder).__name__, encoder.limit
    if len(wrong := labels[(labels < 0) | (labels >= limit)]):
        raise ValueError(f"{name} gave the label {wrong[0]}, but its len() of {limit} allows only 0 to {limit - 1}.")
    if lengths.sum() != len(labels) or not (encoder.is_sequence or (lengths == 1).all()):
        raise ValueError(f"{name} gave {len(labels)} labels, which do not fit the lengths that it gave.")


def _takes_code_points(encoder: Encoder) -> bool:
    """Whether the index's texts can be encoded as they lie, without a string for each."""
    is_plain = type(encoder) is Characters and not encoder.lower and encoder.can_be_cached
    return is_plain and encoder.field == "text"


def encode_corpus(index: Index, encoder: Encoder) -> Arrays:
    """Row r has the sequences from `r * nbest` on. A draw picks the first whose threshold is above it."""
    with tempfile.TemporaryFile() as file:  # as the labels of a large corpus would double its memory
        padding = _narrow(np.zeros(1), encoder.limit - 1)
        file.write(padding.data)
        arrays = _encode_into(lambda labels: file.write(labels.astype(padding.dtype).data), index, encoder.in_bulk())
        file.flush()
        labels = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return {"labels": np.frombuffer(labels, padding.dtype), **arrays}


def _encode_into(write: Callable[[np.ndarray], object], index: Index, encoder: Encoder) -> Arrays:
    lengths = np.zeros((len(index), encoder.nbest), np.int32)
    thresholds = np.full((len(index), encoder.nbest - 1), DRAWS, np.int16)
    causes: dict[str, int] = {}
    cause_of_row, dropped = np.full(len(index), -1, np.int32), Counter[str]()

    def add(rows: np.ndarray, values: list[object]) -> None:
        """Halves the rows until those that fail are alone."""
        try:
            found = encoder.alternatives(values)
        except LabelError as error:
            if len(rows) == 1:
                cause_of_row[rows] = causes.setdefault(str(error), len(causes))
            else:
                half = len(rows) // 2
                add(rows[:half], values[:half])
                add(rows[half:], values[half:])
            return
        _check(encoder, found.labels, found.lengths)
        dropped.update(encoder.dropped(values))
        write(found.labels)
        lengths[rows] = found.lengths
        thresholds[rows] = np.round(np.cumsum(found.probabilities, axis=1)[:, :-1] * DRAWS)

    for rows in row_chunks(index):
        if isinstance(encoder, Characters) and _takes_code_points(encoder) and index["has_text"][rows].all():
            with suppress(LabelError):  # `add` finds the rows
                points, sizes = index.text_points(rows[0], rows[-1] + 1)
                write(encoder.encode_points(points))
                lengths[rows, 0] = sizes
                continue
        values = values_of(index, encoder.field, rows)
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
        "dropped": as_array(dropped),
    }
