"""Which references each step of an epoch holds."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import tensorflow as tf

from ..ops.keys import Purpose
from ..ops.steps import Function
from ..plan.buckets import Buckets
from .batching import Batcher
from .parts import Parts
from .references import References

_CHUNK = 1 << 16
SCALAR = tf.TensorSpec([], tf.int64)
# A job is an epoch, the step to start at, and the number that a batch's rows must be a multiple of.
JOB = (SCALAR, SCALAR, SCALAR)
# A task is an epoch and the references of one batch, with -1 for filler.
TASK = (SCALAR, tf.TensorSpec([None], tf.int64))
Task = tuple[tf.Tensor, tf.Tensor]


def job(epoch: int, start_step: int = 0, multiple: int = 1) -> tf.data.Dataset:
    with tf.device("/CPU:0"):
        return tf.data.Dataset.from_tensors(tuple(np.array([epoch, start_step, multiple], np.int64)))


class Tasks:
    def __init__(self, references: References, parts: Parts, plan: Buckets, fixed_shapes: bool) -> None:
        self.plan, self._references, self._parts, self.fixed_shapes = plan, references, parts, fixed_shapes

    def bucket(self, references: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        lengths = tf.where(references >= 0, self._references.bucket_lengths(tf.maximum(references, 0), keys), 0)
        return tf.searchsorted(self.plan.boundaries, tf.reduce_max(lengths, keepdims=True))[0]

    def widest(self, widths: np.ndarray) -> np.ndarray | None:
        """With fixed shapes, for each bucket the largest of the rows' `widths` that can land in it or move up to it."""
        if not self.fixed_shapes:
            return None
        index, widest = self._references.index, np.zeros(len(self.plan.boundaries), np.int64)
        for start in range(0, len(index), _CHUNK):
            rows = slice(start, start + _CHUNK)
            lengths = self._references.possible_lengths(index["num_samples"][rows], index["sample_rate"][rows])
            np.maximum.at(widest, np.searchsorted(self.plan.boundaries[:-1], lengths.min(axis=0)), widths[rows])
        return np.maximum.accumulate(widest)

    def _task(self, epoch: tf.Tensor, multiple: tf.Tensor, references: tf.Tensor) -> Task:
        count = tf.math.count_nonzero(references >= 0)
        rows = tf.maximum(count, 1)
        if self.fixed_shapes:
            rows = tf.gather(self.plan.most_rows, self.bucket(references, self._references.keys(epoch)))
        filler = rows + -rows % multiple - count
        return epoch, tf.ensure_shape(tf.pad(references[:count], [[0, filler]], constant_values=-1), [None])

    def _batcher(self, epoch: tf.Tensor) -> tuple[Batcher, tf.data.Dataset]:
        part = self._parts.of(epoch)
        key = part.keys[Purpose.BATCH_ORDER] if self._references.shuffle else None
        lengths_of = partial(self._references.bucket_lengths, keys=part.keys)
        return Batcher(self.plan, self._parts.size(part), lengths_of, key), self._parts.windows(part)

    def _whole(self, epoch: tf.Tensor, _: tf.Tensor, multiple: tf.Tensor) -> tf.data.Dataset:
        batcher, windows = self._batcher(epoch)
        batches = batcher.stream(windows)
        return Function(partial(self._task, epoch, multiple), batches.element_spec).map(batches)

    def at(
        self, steps: tf.data.Dataset, epoch: tf.Tensor, multiple: tf.Tensor, then: Callable[..., object] | None = None
    ) -> tf.data.Dataset:
        """The tasks of any steps, or what `then` makes of a step and its task. Those past the end are filler.

        The first step lays out the whole epoch. So `steps` is the one source, which the tf.data service can split.
        """

        def lay_out() -> tuple[tf.Tensor, tf.Tensor]:
            batcher, windows = self._batcher(epoch)
            return batcher.at_once(windows)

        def look_up(layout: tuple[tf.Tensor, tf.Tensor], step: tf.Tensor) -> tuple[object, object]:
            references, borders = tf.cond(tf.size(layout[1]) > 0, lambda: layout, lay_out)
            start, stop = tf.unstack(tf.gather(borders, tf.minimum(step + np.arange(2), self.plan.steps)))
            task = self._task(epoch, multiple, references[start:stop])
            return (references, borders), then(step, task) if then else task

        specs = (tf.TensorSpec([None], tf.int64), tf.TensorSpec([None], tf.int32))
        return Function(look_up, specs, SCALAR).scan(steps, tuple(tf.zeros([0], spec.dtype) for spec in specs))

    def _rest(self, epoch: tf.Tensor, start_step: tf.Tensor, multiple: tf.Tensor) -> tf.data.Dataset:
        return self.at(tf.data.Dataset.range(start_step, self.plan.steps), epoch, multiple)

    def _either(self, epoch: tf.Tensor, start_step: tf.Tensor, multiple: tf.Tensor) -> tf.data.Dataset:
        job, resumes = tf.data.Dataset.from_tensors((epoch, start_step, multiple)), tf.sign(start_step)
        return self.whole.flat_map(job.take(1 - resumes)).concatenate(self.rest.flat_map(job.take(resumes)))

    @cached_property
    def whole(self) -> Function:
        """A job that starts at step 0 to its tasks. They come as the windows are opened, in bounded memory."""
        return Function(self._whole, *JOB)

    @cached_property
    def rest(self) -> Function:
        """Any job to its tasks."""
        return Function(self._rest, *JOB)

    @cached_property
    def either(self) -> Function:
        """For jobs whose start is not known yet."""
        return Function(self._either, *JOB)
