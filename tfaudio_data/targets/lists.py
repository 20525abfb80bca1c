"""A list of int32 for each utterance, made from its fields once and looked up in the graph."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..index.array_files import Arrays
from ..index.derived import as_array, derived
from ..index.index import Index
from ..index.pages import content_digest
from ..reader.table import Column
from .encoder import LabelError
from .lookup import failures_in
from .target import Rows, Setup
from .values import CACHED_FROM_ROWS, row_chunks, values_of

Parse = Callable[..., Iterable[int]]  # from a row's value of each field, None where it is absent. Raises LabelError


def field_names(field: Any) -> tuple[str, ...]:
    """Checks the argument."""
    fields = tuple(field) if isinstance(field, list | tuple) else (field,)
    if not fields or not all(isinstance(each, str) for each in fields):
        raise ValueError(f"field must be the name of a field or a list of them, but is {field!r}.")
    return fields


def _parsed(index: Index, fields: Sequence[str], parse: Parse) -> Arrays:
    values, borders, causes, failed = array("i", [0]), array("q", [1]), dict[str, int](), dict[int, int]()
    for rows in row_chunks(index):
        for row, *given in zip(rows.tolist(), *(values_of(index, field, rows) for field in fields), strict=True):
            try:
                values.extend(list(parse(*given)))
            except LabelError as error:
                failed[row] = causes.setdefault(str(error), len(causes))
            borders.append(len(values))
    return {
        "values": np.frombuffer(values, np.int32),
        "borders": np.frombuffer(borders, np.int64),
        "failed": np.array(list(failed), np.int64),
        "cause_numbers": np.array(list(failed.values()), np.int64),
        "causes": as_array(list(causes)),
    }


class Lists:
    """`recipe` is all that `parse` depends on, as JSON; with None, nothing is cached.

    Attributes:
        sizes: Of each row's list.
        failures: As in `Lookup`.
    """

    def __init__(self, setup: Setup, fields: Sequence[str], parse: Parse, recipe: Any) -> None:
        index = setup.index
        if recipe is not None and len(index) >= CACHED_FROM_ROWS:
            self._arrays = derived(index, ["lists", recipe], lambda: _parsed(index, fields, parse))
        else:
            self._arrays = _parsed(index, fields, parse)
        self.sizes, self.failures = np.diff(self._arrays["borders"]), failures_in(self._arrays, setup.keep)
        self._values, self._borders = Column(self._arrays["values"]), Column(self._arrays["borders"])

    def padded(self, rows: Rows, width: int, padding: int) -> tf.Tensor:
        """int32 `[B, width]`. Rows that are not usable hold only `padding`."""
        places = self._borders(rows.index)[:, None] + np.arange(width)
        inside = places < tf.where(rows.usable, self._borders(rows.index + 1), 0)[:, None]
        return tf.where(inside, tf.cast(self._values(tf.where(inside, places, 0)), tf.int32), padding)

    def digest(self) -> str:
        return content_digest(self._arrays["values"], self._arrays["borders"])[:12]
