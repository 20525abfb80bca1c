"""The index in a graph. Short columns are tensors that it captures; long ones are files that it names."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import tensorflow as tf

from ..index.columns import COLUMNS, SHARD_COLUMNS
from ..index.index import Index
from ..index.pages import chunks
from ..ops.keys import places_in
from ..ops.library import native
from ..ops.record import FIELDS, Record
from .mapped import mapped

_SHARD_FIELDS = [name for name in FIELDS if name in SHARD_COLUMNS]
_ROW_FIELDS = [name for name in dict.fromkeys((*FIELDS, "codec")) if name in COLUMNS]


def on_host(value: np.ndarray) -> tf.Tensor:
    with tf.init_scope(), tf.device("/CPU:0"):
        return tf.constant(value)


def _look_up(op: str, path: bytes, *inputs: Any) -> tf.Tensor:
    """The result has the shape of the last input."""
    library, like = native(), inputs[-1]
    assert library is not None
    values = getattr(library.ops, op)(path, *inputs)
    values = values if like.shape.rank == 1 else tf.reshape(values, tf.shape(like))
    if not tf.executing_eagerly():
        values.set_shape(like.shape)
    return values


class Column:
    """Integers, held in the narrowest type that fits them, or as `only` if they are all the same."""

    def __init__(self, values: np.ndarray) -> None:
        distinct = values[:1] if values.strides == (0,) else values
        ends = [int(end) for chunk in chunks(distinct) for end in (chunk.min(), chunk.max())] or [0]
        low, high = min(ends), max(ends)
        dtype = next(
            t for t in (np.int8, np.int16, np.int32, np.int64) if np.iinfo(t).min <= low and high <= np.iinfo(t).max
        )
        self.only, self._width = np.int64(low) if low == high else None, np.dtype(dtype).itemsize
        self._path = None if low == high else mapped(values, dtype)
        self._values = None if low == high or self._path else on_host(values.astype(dtype, copy=False))

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        """int64, in the shape of `rows`."""
        if self._path:
            return _look_up("tfaudio_gather", self._path, self._width, tf.cast(rows, tf.int64))
        if self._values is None:
            return tf.fill(tf.shape(rows), self.only)
        return tf.cast(tf.raw_ops.Gather(params=self._values, indices=rows), tf.int64)


class Strings:
    """One of the index's columns of strings.

    Unless they are mapped, they are joined in groups: a string for each row would double the memory, and a single one
    would be copied for every batch.
    """

    GROUP = 16

    def __init__(self, index: Index, name: str) -> None:
        data, sizes = index[name], index[f"{name}_sizes"]
        borders = np.zeros(len(sizes) + 1 if len(data) else 1, np.int64)
        if len(data):
            np.cumsum(sizes, out=borders[1:])
        self._borders, self._path = Column(borders), mapped(data, np.uint8)
        if len(data) and not self._path:
            cuts = [*borders[: -1 : self.GROUP].tolist(), len(data)]
            self._groups = on_host(np.array([data[start:end].tobytes() for start, end in pairwise(cuts)], object))
        self._empty = not len(data)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        if self._empty:
            return tf.fill(tf.shape(rows), b"")
        starts, ends = self._borders(rows), self._borders(rows + 1)
        if self._path:
            return _look_up("tfaudio_substrings", self._path, starts, ends)
        groups = tf.raw_ops.Gather(params=self._groups, indices=rows // self.GROUP)
        return tf.strings.substr(groups, starts - self._borders(rows - rows % self.GROUP), ends - starts)


class Table:
    """All that is needed to read and name the utterance in a row."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.columns = {name: Column(index[name]) for name in (*_ROW_FIELDS, *_SHARD_FIELDS, "position", "whole_size")}
        self.ids = Strings(index, "id")
        self._names, self._roots = Strings(index, "name"), Strings(index, "root")
        self._pieces = Strings(index, "pieces") if len(index["pieces"]) else None
        self._shard_ends = on_host(index.ends("shard_size"))

    def shards(self, rows: tf.Tensor) -> tf.Tensor:
        return places_in(self._shard_ends, rows, "right")

    def paths(self, rows: tf.Tensor, shards: tf.Tensor | None = None) -> tf.Tensor:
        return tf.strings.join([self._roots(self.shards(rows) if shards is None else shards), self._names(rows)])

    def locate(self, rows: tf.Tensor) -> tuple[tf.Tensor, Record]:
        """The paths and the records of a vector of rows."""
        shards, filled = self.shards(rows), cache(lambda value: tf.fill(tf.shape(rows), value))

        def values(name: str) -> tf.Tensor:
            column = self.columns[name]
            return column(shards if name in _SHARD_FIELDS else rows) if column.only is None else filled(column.only)

        records = {name: values(name) for name in (*_ROW_FIELDS, *_SHARD_FIELDS)}
        records["file_size"] = tf.maximum(records["file_size"], values("whole_size"))
        if self._pieces:
            records["pieces"] = self._pieces(rows)
        return self.paths(rows, shards), records
