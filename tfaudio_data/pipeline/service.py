"""Batches from the workers of a tf.data service.

The dispatcher deals out the numbers of the steps, and each worker makes the batch that the trainer would have made.
The service loses what a dying worker holds, so the trainer notes the steps that came and loads the others itself.
"""

import socket
import warnings
from urllib.parse import urlsplit

import numpy as np
import tensorflow as tf

from .datasets import Datasets, plain_options
from .loader import Batch, Loader
from .order import JOB, SCALAR, Order, Task
from .steps import Function

CONNECT_SECONDS = 10


def dispatcher_address(service: str) -> str:
    """Checks that it answers, as TensorFlow would try for an hour in silence."""
    try:
        url = urlsplit(service if "://" in service else f"grpc://{service}")
        host, port = url.hostname, url.port
    except (TypeError, ValueError):
        host = port = None
    if not host or not port:
        raise ValueError(f'service must be the address of a dispatcher, such as "node1:5050", but is {service!r}.')
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except OSError as error:
        raise ConnectionError(
            f"{service}: no dispatcher answers ({error}). Start one with `tfaudio-data serve dispatcher`."
        ) from error
    return url.geturl()


def served(order: Order, loader: Loader, datasets: Datasets, address: str) -> Function:
    """From a job to its batches, in the order in which they arrive."""

    def load(step: tf.Tensor, task: Task) -> tuple[tf.Tensor, Batch]:
        return step, loader(*task)

    def serve(epoch: tf.Tensor, start_step: tf.Tensor, multiple: tf.Tensor) -> tf.data.Dataset:
        tasks = order.at(tf.data.Dataset.range(start_step, order.plan.steps), epoch, multiple, lambda *both: both)
        work = Function(load, *tasks.element_spec).parallel_map(tasks, tf.data.AUTOTUNE).with_options(plain_options())
        dynamic = tf.data.experimental.service.ShardingPolicy.DYNAMIC
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "To make it possible to preserve tf.data options")
            arriving = work.apply(tf.data.experimental.service.distribute(dynamic, address, compression=None))
        arrived = tf.raw_ops.AnonymousMutableHashTable(key_dtype=tf.int64, value_dtype=tf.int64)

        def note(step: tf.Tensor, batch: Batch) -> Batch:
            with tf.control_dependencies(
                [tf.raw_ops.LookupTableInsertV2(table_handle=arrived, keys=step, values=step)]
            ):
                return tf.nest.map_structure(tf.identity, batch)

        def make_up(first: tf.Tensor) -> tf.data.Dataset:
            steps = tf.range(first, order.plan.steps)
            lost = steps[tf.raw_ops.LookupTableFindV2(table_handle=arrived, keys=steps, default_value=np.int64(-1)) < 0]
            return datasets.loaded(order.at(tf.data.Dataset.from_tensor_slices(lost), epoch, multiple))

        batches = Function(note, *arriving.element_spec).map(arriving.take(order.plan.steps - start_step))
        return batches.concatenate(Function(make_up, SCALAR).flat_map(tf.data.Dataset.from_tensors(start_step)))

    return Function(serve, *JOB)
