"""The file cache in the graph: each batch is read from copies that were made ahead of its turn."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from .. import storage
from ..cache.files.cache import FileCache
from ..cache.files.queue import Need
from ..cache.files.reads import Places
from ..cache.files.stager import Planned, Stager
from ..index.index import Index
from ..ops.library import traced
from ..ops.record import Record
from .table import Table

BLOCK = 64  # batches that the scout takes at a time
OrderOf = Callable[[int], tf.data.Dataset]  # gives an epoch's dataset of (epoch, references)


class Ahead(NamedTuple):
    """What is known of the reads to come. Without it, nothing is copied ahead."""

    order_of: OrderOf
    window: int  # the shards that are mixed at a time


def has_remote_files(index: Index) -> bool:
    roots, ends = list(index.raw_strings("root")), index.ends("shard_size")
    for shard, root in enumerate(roots):
        if not root.startswith(b"/"):  # else all of the shard's paths are local
            names = index.raw_strings("name", slice(ends[shard] - index["shard_size"][shard], ends[shard]))
            if storage.is_remote(root) or any(storage.is_remote(root + name) for name in names):
                return True
    return False


def _places(paths: tf.Tensor, records: Record) -> Places:

    absent = {"pieces": tf.zeros_like(paths), "cache_offset": tf.zeros_like(records["size"]) - 1}
    return Places(paths, *((absent | records)[name] for name in Places._fields[1:]))


class Staging:
    """Passes everything through unless `file_cache` is given or the corpus has remote files.

    Attributes:
        uses_python: Whether it puts Python into the graph.
    """

    def __init__(self, table: Table, file_cache: FileCache | bool | None, ahead: Ahead | None) -> None:
        self.uses_python = bool(file_cache) or has_remote_files(table.index)
        if not self.uses_python:
            return
        self._order_of: OrderOf | None = ahead.order_of if ahead else None
        window = ahead.window if ahead else 1
        cache = file_cache if isinstance(file_cache, FileCache) else FileCache()
        self._stager = Stager(
            cache, copies_local=bool(file_cache), copies_remote=file_cache is not False, window=window
        )
        self._num_rows = len(table.index)
        if ahead:
            places_of = tf.function(lambda rows: _places(*table.locate(rows)), autograph=False)
            self._places_of = places_of.get_concrete_function(tf.TensorSpec([None], tf.int64))
        weakref.finalize(self, self._stager.retire).atexit = False

    def ahead(self, order: tf.data.Dataset) -> tf.data.Dataset:
        """Each element is an epoch and a batch's references: -1 for filler, else `reference % len(index)` is a row."""
        if not self.uses_python or not self._order_of:
            return order
        # Older TensorFlow keeps a graph's Python functions for ever, so they must not keep the pipeline.
        stager, staging = self._stager, weakref.ref(self)

        def begin(epoch: np.ndarray, references: np.ndarray) -> np.ndarray:
            if alive := staging():
                stager.follow(alive._plan(int(epoch), _name(references)), int(epoch), _name(references))
            return epoch

        @traced
        def tell_the_first(number: tf.Tensor, batch: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
            epoch, references, *rest = batch
            told = tf.cond(
                number > 0, lambda: epoch, lambda: tf.numpy_function(begin, [epoch, references], epoch.dtype)
            )
            return tf.ensure_shape(told, []), references, *rest

        return order.enumerate().map(tell_the_first)

    def locate(self, paths: tf.Tensor, records: Record) -> tuple[tf.Tensor, Record]:
        """Where to read a batch from. A filler row has a `length` of 0. `release` has to follow in the same graph."""
        if not self.uses_python:
            return paths, records
        stager, places = self._stager, _places(tf.where(records["length"] > 0, paths, ""), records)
        make = type(places)

        def begin(*columns: np.ndarray) -> tuple[Any, ...]:
            ticket, reads = stager.begin(make(*columns))
            return np.int64(ticket), reads.errors, *reads.places

        types = [tf.int64, tf.string, *(column.dtype for column in places)]
        ticket, *columns = tf.numpy_function(begin, list(places), types)
        errors, staged, *fields = (tf.ensure_shape(column, [None]) for column in columns)
        staged._tfaudio_staging = ticket, errors
        moved = dict(zip(places._fields[1:], fields, strict=True))
        return staged, {name: moved.get(name, value) for name, value in records.items()}

    def release(self, paths: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        """Follows the reading of the `paths` that `locate` gave. Returns `errors`, and those of the storage."""
        if not self.uses_python:
            return errors
        stager, (ticket, earlier) = self._stager, paths._tfaudio_staging

        def end(ticket: np.ndarray) -> np.ndarray:
            stager.end(int(ticket))
            return ticket

        with tf.control_dependencies([errors]):
            ended = tf.numpy_function(end, [ticket], tf.int64)
        with tf.control_dependencies([ended]):
            return tf.where(tf.equal(earlier, ""), errors, earlier)

    def _plan(self, first_epoch: int, first: bytes) -> Iterator[Planned]:
        """The batches from the one named `first` on, and later epochs while there is a pipeline."""

        assert self._order_of
        stager, places_of, num_rows, staging = self._stager, self._places_of, self._num_rows, weakref.ref(self)

        def needs_of(block: np.ndarray) -> Iterable[tuple[bytes, list[Need]]]:
            with tf.device("/CPU:0"):
                places = places_of(tf.constant(block[block >= 0] % num_rows))
            needs = stager.needs(places._make(column.numpy() for column in places))
            borders = [0, *np.cumsum((block >= 0).sum(axis=1)).tolist()]
            distinct = (list(filter(None, dict.fromkeys(needs[start:end]))) for start, end in pairwise(borders))
            return zip(map(_name, block), distinct, strict=True)

        def plan(order_of: OrderOf | None) -> Iterator[Planned]:
            epoch = first_epoch
            while order_of:
                blocks, order_of = _blocks(order_of, epoch), None
                blocks = _from(first, blocks) if epoch == first_epoch else blocks
                for batch, following in pairwise(chain(chain.from_iterable(map(needs_of, blocks)), [None])):
                    assert batch
                    yield Planned(epoch, *batch, following is None)
                epoch, order_of = epoch + 1, getattr(staging(), "_order_of", None)

        return plan(self._order_of)


def _name(references: np.ndarray) -> bytes:
    return references[references >= 0].tobytes()


def _blocks(order_of: OrderOf, epoch: int) -> Iterator[np.ndarray]:
    """[batches, rows] of references, padded with -1."""
    with tf.device("/CPU:0"):
        blocks = order_of(epoch).padded_batch(BLOCK, ([], [None]), (np.int64(0), np.int64(-1)))
        return (references for _, references in blocks.as_numpy_iterator())


def _from(first: bytes, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """The blocks from the batch named `first` on."""
    for block in blocks:
        for number, batch in enumerate(block):
            if _name(batch) == first:
                yield block[number:]
                yield from blocks
                return
