"""Copies shards into the file cache ahead of their turn."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ..corpus.index import Index
from ..ops.record import Record


class Staging:
    """`order_of(epoch)` is a dataset of the epoch and each batch's references. `window` shards are mixed at a time."""

    def __init__(
        self, index: Index, file_cache: Any, order_of: Callable[[int], tf.data.Dataset], locate: Any, window: int
    ) -> None:
        if file_cache:
            raise ValueError(f"file_cache must be None, but is {file_cache!r}.")
        self.uses_python = False

    def ahead(self, order: tf.data.Dataset) -> tf.data.Dataset:
        """Each element is an epoch and a batch's references: -1 for filler, else `reference % len(index)` is a row."""
        return order

    def locate(self, rows: tf.Tensor, paths: tf.Tensor, records: Record) -> tuple[tf.Tensor, Record]:
        """Where to read a batch from. A filler row has a `length` of 0."""
        return paths, records

    def release(self, rows: tf.Tensor, paths: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        """Follows the reading of what `locate` gave. Returns `errors`."""
        return errors
