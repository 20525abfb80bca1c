"""The one way from rows of an index to padded samples. Each stream that a pipeline reads has a Reader."""

import os
from functools import partial

import numpy as np
import tensorflow as tf

from ..cache.files.cache import FileCache
from ..errors import REMEDY
from ..indexing.copies import copies_of
from ..ops.library import fail
from ..ops.load import Features, Request
from ..plan.lengths import SPEED_UNIT
from .decoded_cache import DecodedCache
from .decoders import load_with
from .restoring import Copies
from .staging import Ahead, Staging
from .table import Column, Table


class Reader:
    """Make a `request`, change its records where the rows are to be cut or sped up, `load` it, and `report`.

    Args:
        channel: For rows whose corpus names none. None takes the mean.
    """

    def __init__(
        self,
        table: Table,
        *,
        sample_rate: int,
        decoder: str,
        on_error: str,
        channel: int | None = None,
        cache: DecodedCache | None = None,
        file_cache: FileCache | bool | None = None,
        ahead: Ahead | None = None,
    ) -> None:
        self.table, self.staging = table, Staging(table, file_cache, ahead)
        self._sample_rate, self._skips, self._channel, self._cache = sample_rate, on_error == "skip", channel, cache
        self._cache_offsets = Column(cache.offsets if cache else np.array([-1]))
        self._load = load_with(decoder, table.index, os.fsencode(cache.path) if cache else b"")
        if table.index.copies:
            self._load = partial(Copies(copies_of(table.index)).load, self._load)

    def request(self, rows: tf.Tensor, lengths: tf.Tensor, width: tf.Tensor | None = None) -> Request:
        """For so many samples of each row at this reader's rate, padded to `width` or to the longest. 0 reads none."""
        paths, records = self.table.locate(rows)
        if self._channel is not None:
            records["channel"] = tf.where(records["channel"] < 0, np.int64(self._channel), records["channel"])
        records |= {
            "up": tf.fill(tf.shape(rows), np.int64(self._sample_rate * SPEED_UNIT)),
            "down": records["sample_rate"] * SPEED_UNIT,
            "length": lengths,
            "cache_offset": self._cache_offsets(rows),
        }
        width = tf.maximum(tf.reduce_max(lengths), 1) if width is None else width
        return Request(paths, records, width)

    def load(self, request: Request, features: Features | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        """The padded rows or their features, and for each row what failed, or "". A row that fails is silent."""
        return self.staging.load(self._load, request, features)

    def report(self, rows: tf.Tensor, errors: tf.Tensor, noun: str, consequence: str) -> tf.Tensor:
        """Raises what failed, or prints it with its `consequence`. Gives which rows did, for what has to wait."""
        failed = tf.not_equal(errors, "")

        def tell() -> tf.Tensor:
            ending = f". {consequence if self._skips else REMEDY}"
            lines = tf.strings.join([self.table.paths(rows), f': {noun} "', self.table.ids(rows), '" ', errors, ending])
            message = tf.strings.reduce_join(tf.gather(lines, tf.where(failed)[:, 0]), separator="\n")
            with tf.control_dependencies([tf.raw_ops.PrintV2(input=message) if self._skips else fail(message)]):
                return tf.identity(failed)

        return tf.cond(tf.reduce_any(failed), tell, lambda: failed)
