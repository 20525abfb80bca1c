"""Which references each step of an epoch holds."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..ops.keys import Purpose
from ..ops.steps import Function, exact_options
from ..processes import refuse_in_fork
from ..reader.table import Column
from .batching import Batcher
from .bucketing import Bucketing
from .dealing import Dealer
from .layout import LAYOUT, Layout, empty_layout, filled, gathered, joined
from .parts import Opened, Part, Parts
from .references import References
from .settings import Batching

SCALAR = tf.TensorSpec([], tf.int64)
# A job is an epoch, the step to start at, and the number that a batch's rows must be a multiple of.
JOB = (SCALAR, SCALAR, SCALAR)
# A task is an epoch, the references of one batch with -1 for filler, and its bucket.
TASK = (SCALAR, tf.TensorSpec([None], tf.int64), tf.TensorSpec([], tf.int32))
Task = tuple[tf.Tensor, tf.Tensor, tf.Tensor]
ALL_RANKS = -1


def job(epoch: int, start_step: int = 0, multiple: int = 1) -> tf.data.Dataset:
    refuse_in_fork()
    with tf.device("/CPU:0"):
        return tf.data.Dataset.from_tensors(tuple(np.array([epoch, start_step, multiple], np.int64)))


class GivenPass(NamedTuple):
    """All of this rank's steps in one pass, in place of those that it would have."""

    number: int
    references: Column
    borders: Column
    buckets: Column

    @staticmethod
    def of(number: int, layout: Layout) -> "GivenPass":
        return GivenPass(
            number, *map(Column, (layout.references, np.append(0, np.cumsum(layout.sizes)), layout.buckets))
        )

    def steps(self, first: tf.Tensor, count: int) -> Layout:
        steps = first + np.arange(count + 1)
        borders = self.borders(steps)
        sizes, buckets = tf.cast(borders[1:] - borders[:-1], tf.int32), tf.cast(self.buckets(steps[:-1]), tf.int32)
        return Layout(self.references(tf.range(borders[0], borders[-1])), sizes, buckets)


class Tasks:
    def __init__(
        self,
        references: References,
        parts: Parts,
        bucketing: Bucketing,
        batching: Batching,
        given: GivenPass | None = None,
    ) -> None:
        self._references, self._parts, self._bucketing, self._batching = references, parts, bucketing, batching
        self.plan, self._given = bucketing.plan, given

    def widest(self, widths: np.ndarray) -> np.ndarray | None:
        """With fixed shapes, for each bucket the largest of the rows' `widths` that it can hold."""
        return self._bucketing.widest(widths) if self._batching.fixed_shapes else None

    def _order_key(self, part: Part) -> tf.Tensor | None:
        return part.keys[Purpose.BATCH_ORDER] if self._references.shuffle else None

    def open_all(self, part: Part) -> tuple[Opened, tf.Tensor]:
        """The part's references, and their buckets."""
        opened = self._parts.open(part, tf.range(tf.size(part.visits, tf.int64)))
        return opened, self._bucketing(opened.references, self._references.bucket_lengths(opened.references, part.keys))

    def deal(self, part: Part, opened: Opened, buckets: tf.Tensor, steps: int, rank: tf.Tensor) -> Layout:
        batching, key = self._batching, self._order_key(part)
        key = key if key is None else key + tf.cast(part.epoch % batching.sub_epochs, tf.uint64)
        dealer = Dealer(self.plan, batching.num_ranks, batching.lanes, self._parts.window, key)
        return dealer.deal(opened, buckets, tf.maximum(tf.size(part.visits, tf.int64), 1), steps, rank)

    def _lay_out(self, epoch: tf.Tensor, rank: tf.Tensor) -> tf.data.Dataset:
        if self._batching.lanes > 1:
            part = self._parts.of(epoch, 0)
            return tf.data.Dataset.from_tensors(self.deal(part, *self.open_all(part), self.plan.steps, rank))
        part = self._parts.of(epoch, rank)
        batcher = Batcher(self.plan, self._parts.size(part), self._order_key(part))
        return batcher.layouts(self._parts.windows(part), self._bucketing)

    @cached_property
    def _layouts(self) -> Function:
        """An epoch and a rank to Layouts without filler. They come as the windows are opened, in bounded memory."""
        return Function(self._lay_out, SCALAR, SCALAR)

    def with_filler(self, layout: Layout, multiple: Any) -> Layout:
        sizes = tf.maximum(layout.sizes, 1)
        if self._batching.fixed_shapes:
            sizes = tf.gather(self.plan.most_rows.astype(np.int32), layout.buckets)
        own = self._batching.rows_multiple_of
        multiples = tf.cast(multiple, tf.int32) * tf.range(1, own + 1)
        common = tf.reduce_min(tf.where(tf.equal(multiples % own, 0), multiples, multiples[-1]))
        return filled(layout, sizes + -sizes % common)

    def _own_layouts(self, epoch: tf.Tensor, _: tf.Tensor, multiple: tf.Tensor) -> tf.data.Dataset:
        wanted = tf.data.Dataset.from_tensors((epoch, np.int64(self._batching.rank)))
        if (given := self._given) is None:
            layouts = self._layouts.flat_map(wanted)
        else:
            steps, sub_epochs = self.plan.steps, self._batching.sub_epochs
            is_given = tf.cast(tf.equal(epoch // sub_epochs, given.number), tf.int64)
            look_up = Function(lambda epoch, _: given.steps(epoch % sub_epochs * steps, steps), SCALAR, SCALAR)
            layouts = self._layouts.flat_map(wanted.take(1 - is_given)).concatenate(look_up.map(wanted.take(is_given)))
        return Function(lambda layout: self.with_filler(layout, multiple), LAYOUT).map(layouts)

    @cached_property
    def _filled(self) -> Function:
        """A job to the Layouts of its whole epoch, with filler."""
        return Function(self._own_layouts, *JOB)

    def _whole(self, epoch: tf.Tensor, start_step: tf.Tensor, multiple: tf.Tensor) -> tf.data.Dataset:
        def take_apart(layout: Layout) -> tf.data.Dataset:
            def task(start: tf.Tensor, size: tf.Tensor, bucket: tf.Tensor) -> Task:
                return epoch, tf.slice(layout.references, start, size), bucket

            starts = tf.cumsum(layout.sizes, exclusive=True)
            places = tf.data.Dataset.from_tensor_slices((starts[:, None], layout.sizes[:, None], layout.buckets))
            return Function(task, *places.element_spec).map(places)

        layouts = self._filled.flat_map(tf.data.Dataset.from_tensors((epoch, start_step, multiple))).prefetch(1)
        return Function(take_apart, LAYOUT).flat_map(layouts).skip(start_step)

    @cached_property
    def whole(self) -> Function:
        """A job to its tasks."""
        return Function(self._whole, *JOB)

    def at(
        self, steps: tf.data.Dataset, epoch: tf.Tensor, multiple: tf.Tensor, then: Callable[..., object] | None = None
    ) -> tf.data.Dataset:
        """The tasks of any steps, or what `then` makes of a step and its task. Those past the end are filler.

        The first step lays out the whole epoch. So `steps` is the one source, which the tf.data service can split.
        """

        def lay_out() -> tuple[tf.Tensor, ...]:
            layouts = self._filled.flat_map(tf.data.Dataset.from_tensors((epoch, np.int64(0), multiple)))
            whole = Layout(*Function(joined, LAYOUT, LAYOUT).reduce(layouts, empty_layout()))
            references, sizes, buckets = joined(whole, Layout([-1], [1], [0]))
            return references, tf.cumsum(tf.pad(sizes, [[1, 0]])), buckets

        def look_up(state: tuple[tf.Tensor, ...], step: tf.Tensor) -> tuple[object, object]:
            references, borders, buckets = state = tf.cond(tf.size(state[1]) > 0, lambda: state, lay_out)
            place = tf.minimum(step, self.plan.steps)
            own = references[tf.gather(borders, place) : tf.gather(borders, place + 1)]
            task = epoch, tf.ensure_shape(own, [None]), tf.ensure_shape(tf.gather(buckets, place), [])
            return state, then(step, task) if then else task

        return Function(look_up, tuple(LAYOUT), SCALAR).scan(steps, empty_layout())

    def of_epoch(self, epoch: int, multiple: int = 1) -> Layout:
        """This rank's, with filler, in NumPy."""
        refuse_in_fork()
        with tf.device("/CPU:0"):
            return _run(self._filled.flat_map(job(epoch, 0, multiple)))

    def of_all_ranks(self, epoch: int) -> Layout:
        """Those of each rank one after another, without filler, in NumPy."""
        ranks = np.array([ALL_RANKS] if self._batching.lanes > 1 else range(self._batching.num_ranks), np.int64)
        with tf.device("/CPU:0"):
            return _run(self._layouts.flat_map(tf.data.Dataset.from_tensor_slices((np.full_like(ranks, epoch), ranks))))


def _run(layouts: tf.data.Dataset) -> Layout:
    return gathered(layouts.with_options(exact_options(0)).as_numpy_iterator())
