"""Jobs to datasets of batches."""

from functools import cached_property

import numpy as np
import tensorflow as tf

from . import settings
from .loader import Batch, Loader
from .order import TASK
from .staging import Staging
from .steps import Function, Step, unbatch

PREFETCH = 2
LOOKAHEAD = 2  # batches leave in order, so without spare calls a thread idles behind a slower one


def job(epoch: int, start_step: int = 0, multiple: int = 1) -> tf.data.Dataset:
    with tf.device("/CPU:0"):
        return tf.data.Dataset.from_tensors(tuple(np.array([epoch, start_step, multiple], np.int64)))


def plain_options() -> tf.data.Options:
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    # The ranks have divided the data already.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return options


def split_rows(batches: tf.data.Dataset, replicas: int) -> tf.data.Dataset:
    """Each batch as `replicas` smaller ones."""

    def stack(values: tf.Tensor) -> tf.Tensor:
        stacked = tf.reshape(values, tf.concat([[replicas, -1], tf.shape(values)[1:]], 0))
        return tf.ensure_shape(stacked, [replicas, *values.shape])

    return unbatch(Function(lambda batch: tf.nest.map_structure(stack, batch), batches.element_spec).map(batches))


def prefetched(dataset: tf.data.Dataset, device: str | None) -> tf.data.Dataset:
    if device is None:
        return dataset
    steps = dataset.cardinality()
    on_device = dataset.apply(tf.data.experimental.prefetch_to_device(settings.existing_device(device), PREFETCH))
    # The prefetch hides the length, and no op may follow it to state it again.
    on_device.cardinality = lambda: steps
    on_device._tfaudio_source = dataset
    return on_device


class Datasets:
    def __init__(self, loader: Loader, staging: Staging, threads: int) -> None:
        self._loader, self._staging, self._threads = loader, staging, threads
        self.load = Function(loader, *TASK)

    @cached_property
    def _load_with_epoch(self) -> Function:
        def load(epoch: tf.Tensor, references: tf.Tensor) -> Batch:
            return self._loader(epoch, references) | {"epoch": tf.fill(tf.shape(references), epoch)}

        return Function(load, *TASK)

    def options(self) -> tf.data.Options:
        options = plain_options()
        options.deterministic = True
        # With autotuning, an iterator often idles for most of a second after its last element.
        options.autotune.enabled = False
        options.threading.private_threadpool_size = self._threads
        options.threading.max_intra_op_parallelism = 1
        return options

    def loaded(self, tasks: tf.data.Dataset, with_epoch: bool = False) -> tf.data.Dataset:
        tasks = self._staging.ahead(tasks).prefetch(4 * self._threads)
        return (self._load_with_epoch if with_epoch else self.load).parallel_map(tasks, self._threads + LOOKAHEAD)

    def finished(self, batches: tf.data.Dataset, steps: int | None, last: Step | None = None) -> tf.data.Dataset:
        """`last` is applied to the batches, ahead of the prefetch. `steps` is how many elements then come."""
        dataset = last(batches) if last else batches
        if steps is not None:
            dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
        dataset = dataset.prefetch(PREFETCH).with_options(self.options())
        dataset._tfaudio_source = self  # keeps the caches marked as in use
        return dataset
