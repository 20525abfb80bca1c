"""Jobs to datasets of batches."""

from functools import cached_property

import tensorflow as tf

from ..ops.steps import Function, Step, exact_options, unbatch
from ..order.tasks import TASK, Tasks
from .devices import PREFETCH
from .loader import Batch, Loader
from .service import dispatcher_address, served

LOOKAHEAD = 2  # batches leave in order, so without spare calls a thread idles behind a slower one


def split_rows(batches: tf.data.Dataset, replicas: int) -> tf.data.Dataset:
    """Each batch as `replicas` smaller ones."""

    def stack(values: tf.Tensor) -> tf.Tensor:
        stacked = tf.reshape(values, tf.concat([[replicas, -1], tf.shape(values)[1:]], 0))
        return tf.ensure_shape(stacked, [replicas, *values.shape])

    return unbatch(Function(lambda batch: tf.nest.map_structure(stack, batch), batches.element_spec).map(batches))


class Datasets:
    def __init__(self, tasks: Tasks, loader: Loader, threads: int) -> None:
        self._tasks, self._loader, self._threads = tasks, loader, threads
        self._load, self._services = Function(loader, *TASK), dict[str, Function]()

    @cached_property
    def _load_with_epoch(self) -> Function:
        def load(epoch: tf.Tensor, references: tf.Tensor) -> Batch:
            return self._loader(epoch, references) | {"epoch": tf.fill(tf.shape(references), epoch)}

        return Function(load, *TASK)

    def _loaded(self, tasks: tf.data.Dataset, with_epoch: bool = False) -> tf.data.Dataset:
        tasks = self._loader.inputs.reader.staging.ahead(tasks).prefetch(4 * self._threads)
        return (self._load_with_epoch if with_epoch else self._load).parallel_map(tasks, self._threads + LOOKAHEAD)

    def _served(self, service: str) -> Function:
        if self._loader.python:
            raise ValueError(
                "The workers of a tf.data service run graphs without Python, so they cannot run "
                f"{' or '.join(self._loader.python)}. Leave that out, or load the batches in the trainer."
            )
        address = dispatcher_address(service)
        if address not in self._services:
            self._services[address] = served(self._tasks, self._loader, self._loaded, address)
        return self._services[address]

    def of(
        self,
        jobs: tf.data.Dataset,
        order: Function,
        steps: int | None,
        *,
        last: Step | None = None,
        service: str | None = None,
        with_epoch: bool = False,
    ) -> tf.data.Dataset:
        """`order` gives a job's tasks. `last` is applied ahead of the prefetch, and `steps` elements then come."""
        self._loader.inputs.restore()
        with tf.device("/CPU:0"):
            if service is None:
                dataset = self._loaded(order.flat_map(jobs), with_epoch)
            else:
                dataset = self._served(service).flat_map(jobs)
            dataset = last(dataset) if last else dataset
            if steps is not None:
                dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
            dataset = dataset.prefetch(PREFETCH).with_options(exact_options(self._threads))
        dataset._tfaudio_source = self  # keeps the caches marked as in use
        return dataset
