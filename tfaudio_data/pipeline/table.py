"""The index as tensors. Graphs capture them once, and look rows up in them."""

from itertools import pairwise

import numpy as np
import tensorflow as tf

from ..corpus.index import COLUMNS, SHARD_COLUMNS, Index
from ..ops.record import FIELDS, Record

_SHARD_FIELDS = [name for name in FIELDS if name in SHARD_COLUMNS]
_ROW_FIELDS = [name for name in dict.fromkeys((*FIELDS, "codec")) if name in COLUMNS]


def on_host(value: np.ndarray) -> tf.Tensor:
    with tf.init_scope(), tf.device("/CPU:0"):
        return tf.constant(value)


class Column:
    """Integers, held in the narrowest type that fits them, or as one number if they are all the same."""

    def __init__(self, values: np.ndarray) -> None:
        low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
        dtype = next(
            t for t in (np.int8, np.int16, np.int32, np.int64) if np.iinfo(t).min <= low and high <= np.iinfo(t).max
        )
        self._only = np.int64(low)
        self._values = None if low == high else on_host(values.astype(dtype, copy=False))

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        """int64, in the shape of `rows`."""
        if self._values is None:
            return tf.fill(tf.shape(rows), self._only)
        return tf.cast(tf.raw_ops.Gather(params=self._values, indices=rows), tf.int64)


class Strings:
    """One of the index's columns of strings, joined in groups.

    A string for each row would double the memory, and a single one would be copied into every graph.
    """

    GROUP = 16

    def __init__(self, index: Index, name: str) -> None:
        data, sizes = index[name].data, index[f"{name}_sizes"]
        starts = np.cumsum(sizes, dtype=np.int64) - sizes
        borders = [*starts[:: self.GROUP].tolist(), len(data)]
        self._groups = on_host(np.array([bytes(data[start:end]) for start, end in pairwise(borders)], object))
        self._starts = Column(starts - np.repeat(starts[:: self.GROUP], self.GROUP)[: len(starts)])
        self._sizes = Column(sizes)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        groups = tf.raw_ops.Gather(params=self._groups, indices=rows // self.GROUP)
        return tf.strings.substr(groups, self._starts(rows), self._sizes(rows))


class Table:
    """All that is needed to read and name the utterance in a row."""

    def __init__(self, index: Index) -> None:
        self.columns = {name: Column(index[name]) for name in (*_ROW_FIELDS, *_SHARD_FIELDS, "position")}
        self.ids = Strings(index, "id")
        self._names, self._roots = Strings(index, "name"), Strings(index, "root")
        self._pieces = Strings(index, "pieces") if len(index.arrays.get("pieces", ())) else None
        self._shard_ends = on_host(index.ends("shard_size"))

    def shards(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.searchsorted(self._shard_ends, rows, "right")

    def locate(self, rows: tf.Tensor) -> tuple[tf.Tensor, Record]:
        """The paths and the records of a vector of rows."""
        shards = self.shards(rows)
        records = {name: self.columns[name](rows) for name in _ROW_FIELDS}
        records |= {name: self.columns[name](shards) for name in _SHARD_FIELDS}
        if self._pieces:
            records["pieces"] = self._pieces(rows)
        return tf.strings.join([self._roots(shards), self._names(rows)]), records
