"""Jobs to datasets of batches."""

from collections.abc import Sequence
from functools import cached_property, reduce

import tensorflow as tf
from tensorflow.python.framework.config import is_op_determinism_enabled

from ..ops.steps import Function, Step, exact_options, unbatch
from ..order.tasks import JOB, TASK, Tasks
from ..processes import refuse_in_fork
from ..reader.restoring import restore_all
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
        def load(epoch: tf.Tensor, references: tf.Tensor, bucket: tf.Tensor) -> Batch:
            return self._loader(epoch, references, bucket) | {"epoch": tf.fill(tf.shape(references), epoch)}

        return Function(load, *TASK)

    def _loaded(self, tasks: tf.data.Dataset, with_epoch: bool = False) -> tf.data.Dataset:
        tasks = self._loader.ahead(tasks).prefetch(4 * self._threads)
        return (self._load_with_epoch if with_epoch else self._load).parallel_map(tasks, self._threads + LOOKAHEAD)

    def _in_private(self, jobs: tf.data.Dataset, with_epoch: bool) -> tf.data.Dataset:
        """Op determinism takes the threads from each map and prefetch that it sees, although these keep their order.

        It does not look into the function of a job. The price is that the next job starts only when one has ended.
        """

        def load(*job: tf.Tensor) -> tf.data.Dataset:
            tasks = self._tasks.whole.flat_map(tf.data.Dataset.from_tensors(job))
            return self._loaded(tasks, with_epoch).prefetch(PREFETCH)

        return Function(load, *JOB).flat_map(jobs)

    def _served(self, service: str) -> Function:
        if is_op_determinism_enabled():
            raise ValueError(
                "enable_op_determinism() was called, but a tf.data service gives an epoch's batches in an order that "
                "differs from run to run. Leave one of the two out."
            )
        if self._loader.python:
            raise ValueError(
                "The workers of a tf.data service run graphs without Python, so they cannot run "
                f"{' or '.join(self._loader.python)}. Leave that out, or load the batches in the trainer."
            )
        address = dispatcher_address(service)
        restore_all()  # the workers need the converted copies and the mapped columns on disk
        if address not in self._services:
            self._services[address] = served(self._tasks, self._loader, self._loaded, address)
        return self._services[address]

    def of_jobs(
        self,
        jobs: tf.data.Dataset,
        steps: int | None,
        *,
        last: Step | None = None,
        service: str | None = None,
        with_epoch: bool = False,
    ) -> tf.data.Dataset:
        """`last` is applied ahead of the prefetch, and `steps` elements then come."""
        refuse_in_fork()
        with tf.device("/CPU:0"):
            if service is not None:
                dataset = self._served(service).flat_map(jobs)
            elif is_op_determinism_enabled():
                dataset = self._in_private(jobs, with_epoch)
            else:
                dataset = self._loaded(self._tasks.whole.flat_map(jobs), with_epoch)
        return self._finished(dataset, steps, last)

    def of_tasks(self, tasks: Sequence[tf.data.Dataset], last: Step | None = None) -> tf.data.Dataset:
        """The batches of a few tasks that are no epoch's."""
        with tf.device("/CPU:0"):
            return self._finished(self._load.map(reduce(tf.data.Dataset.concatenate, tasks)), None, last)

    def _finished(self, dataset: tf.data.Dataset, steps: int | None, last: Step | None) -> tf.data.Dataset:
        with tf.device("/CPU:0"):
            dataset = last(dataset) if last else dataset
            if steps is not None:
                dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
            dataset = dataset.prefetch(PREFETCH).with_options(exact_options(self._threads))
        dataset._tfaudio_source = self  # keeps the caches marked as in use
        return dataset
