"""The file cache in the graph: each batch is read from copies that were made ahead of its turn."""

import json
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import script_ops

from .. import storage
from ..cache.files.background import begun_early, in_background
from ..cache.files.cache import FileCache
from ..cache.files.reads import Need, Places, Range
from ..cache.files.stager import Planned, Stager
from ..corpus.downloads import has_remote_files
from ..ops.library import fail, traced
from ..ops.load import Features, Load, Request
from ..ops.record import Record
from .table import Table

BLOCK = 64  # batches that the scout takes at a time
OrderOf = Callable[[int], tf.data.Dataset]  # gives an epoch's dataset of (epoch, references)

_STAGERS: "weakref.WeakValueDictionary[bytes, Stager]" = weakref.WeakValueDictionary()  # by their names in graphs


class Ahead(NamedTuple):
    """What is known of the reads to come. Without it, nothing is copied ahead."""

    order_of: OrderOf
    window: int  # the shards that are mixed at a time


def _places(paths: tf.Tensor, records: Record) -> Places:
    absent = {"pieces": tf.zeros_like(paths), "cache_offset": tf.zeros_like(records["size"]) - 1}
    return Places(paths, *((absent | records)[name] for name in Places._fields[1:]))


@lru_cache(8)
def _foreign_stager(name: bytes) -> Stager:
    """For a graph from another process, as in a worker of the tf.data service. It knows no batch before its turn."""
    storage.expect(json.loads(name)["unchecked"])
    return Stager(FileCache(), copies_local=False, copies_remote=False, window=1, is_remote=True)


def _stager(name: bytes) -> Stager:
    return _STAGERS.get(name) or _foreign_stager(name)


def _begin(name: bytes, is_repeat: np.ndarray, *columns: np.ndarray) -> tuple[Any, ...]:
    """A ticket, what stops the run, the rows' errors, and their places."""
    try:
        ticket, reads = _stager(name).begin(Places(*columns), is_repeat=bool(is_repeat))
    except storage.StorageError as error:
        return np.int64(-1), str(error).encode(errors="replace"), columns[0], *columns
    return np.int64(ticket), b"", reads.errors, *reads.places


def _end(name: bytes, ticket: np.ndarray, failed: np.ndarray) -> np.bool_:
    return np.bool_(_stager(name).end(int(ticket), failed))


# `tf.numpy_function` would number them. Under these names, any process that has imported this file can run the graph.
script_ops._py_funcs._funcs.update(tfaudio_begin_load=_begin, tfaudio_end_load=_end)


def _prepare(url: str) -> None:
    with suppress(storage.StorageError, OSError):  # the first read tells it
        if storage.serves_ranges(url):
            storage.prepare(url, None)


class Staging:
    """Passes everything through unless `file_cache` is given or the corpus has remote files.

    Attributes:
        uses_python: Whether the graph can run in this process alone.
    """

    def __init__(self, table: Table, file_cache: FileCache | bool | None, ahead: Ahead | None) -> None:
        is_remote, self.uses_python = has_remote_files(table.index), bool(file_cache)
        self._is_active = is_remote or self.uses_python
        if not self._is_active:
            return
        self._order_of: OrderOf | None = ahead.order_of if ahead else None
        self._stager = Stager(
            file_cache if isinstance(file_cache, FileCache) else FileCache(),
            copies_local=bool(file_cache),
            copies_remote=file_cache is not False,
            window=ahead.window if ahead else 1,
            is_remote=is_remote,
        )
        self._is_remote = is_remote
        self._first_blocks: dict[int, Iterator[np.ndarray]] | None = None  # by epoch, if they were begun early
        self._name = json.dumps({"id": uuid.uuid4().hex, "unchecked": table.index.unchecked}).encode()
        _STAGERS[self._name], self._num_rows = self._stager, len(table.index)
        if len(table.index.unchecked) <= storage.REQUESTS:  # while the graph is traced, and not before the first batch
            for url in table.index.unchecked:
                in_background(partial(_prepare, url))
        if ahead:
            places_of = tf.function(lambda rows: _places(*table.locate(rows)), autograph=False)
            self._places_of = places_of.get_concrete_function(tf.TensorSpec([None], tf.int64))
        weakref.finalize(self, self._stager.retire).atexit = False

    def ahead(self, order: tf.data.Dataset) -> tf.data.Dataset:
        """Each element is an epoch and a batch's references: -1 for filler, else `reference % len(index)` is a row."""
        if not self._is_active or not self._order_of:
            return order
        if self._is_remote and self._first_blocks is None:
            # The scout's dataset starts beside the real one and not after it, so that requests go out with the first.
            self._first_blocks = {0: begun_early(_blocks(self._order_of, 0))}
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

    def load(self, load: Load, request: Request, features: Features | None) -> tuple[tf.Tensor, tf.Tensor]:
        """`load` from where the batch is staged, and once more from its sources if a copy may have been at fault."""
        if not self._is_active:
            return load(request, features)
        places = _places(tf.where(request.records["length"] > 0, request.paths, ""), request.records)
        types = [tf.int64, tf.string, tf.string, *(column.dtype for column in places)]

        def attempt(number: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, ...]:
            inputs = [tf.constant(self._name), number > 0, *places]
            ticket, failure, *columns = tf.raw_ops.PyFunc(input=inputs, token="tfaudio_begin_load", Tout=types)
            earlier, staged, *fields = (tf.ensure_shape(column, [None]) for column in columns)

            def stop() -> tf.Tensor:
                with tf.control_dependencies([fail(tf.ensure_shape(failure, []))]):
                    return tf.identity(staged)

            paths = tf.cond(tf.ensure_shape(ticket, []) < 0, stop, lambda: staged)
            moved = dict(zip(places._fields[1:], fields, strict=True))
            records = {name: moved.get(name, value) for name, value in request.records.items()}
            values, errors = load(request._replace(paths=paths, records=records), features)
            inputs = [inputs[0], ticket, tf.not_equal(errors, "")]
            (again,) = tf.raw_ops.PyFunc(input=inputs, token="tfaudio_end_load", Tout=[tf.bool])
            shapes.append(values.shape)
            return number + 1, tf.ensure_shape(again, []), values, tf.where(tf.equal(earlier, ""), errors, earlier)

        shapes: list[tf.TensorShape] = []
        values, errors = tf.while_loop(
            lambda _, again, *__: again,
            attempt,
            (0, True, tf.zeros([0]), tf.zeros([0], tf.string)),
            tuple(map(tf.TensorShape, ([], [], None, [None]))),
            parallel_iterations=1,
            maximum_iterations=2,
        )[2:]
        return tf.ensure_shape(values, shapes[-1]), errors

    def _plan(self, first_epoch: int, first: bytes) -> Iterator[Planned]:
        """The batches from the one named `first` on, and later epochs while there is a pipeline."""
        assert self._order_of
        stager, places_of, num_rows, staging = self._stager, self._places_of, self._num_rows, weakref.ref(self)
        early, self._first_blocks = self._first_blocks or {}, {}

        def needs_of(block: np.ndarray) -> Iterable[tuple[bytes, list[tuple[Need, list[Range]]]]]:
            with tf.device("/CPU:0"):
                places = places_of(tf.constant(block[block >= 0] % num_rows))
            places = Places(*(column.numpy() for column in places))
            rows = list(zip(stager.needs(places), places.ranges(), strict=True))
            borders = [0, *np.cumsum((block >= 0).sum(axis=1)).tolist()]
            batches = ([(need, at) for need, at in rows[start:end] if need] for start, end in pairwise(borders))
            return zip(map(_name, block), batches, strict=True)

        def plan(order_of: OrderOf | None) -> Iterator[Planned]:
            epoch = first_epoch
            while order_of:
                blocks, order_of = early.pop(epoch, None) or _blocks(order_of, epoch), None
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
        iterator = blocks.as_numpy_iterator()
    del order_of  # which would keep the pipeline's order alive
    yield from (references for _, references in iterator)


def _from(first: bytes, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """The blocks from the batch named `first` on."""
    for block in blocks:
        for number, batch in enumerate(block):
            if _name(batch) == first:
                yield block[number:]
                yield from blocks
                return
