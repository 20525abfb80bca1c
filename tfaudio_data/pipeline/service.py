"""Batches from the workers of a tf.data service.

The dispatcher deals out the numbers of the steps, and each worker makes the batch that the trainer would have made.
The service loses what a dying worker holds, and would wait for that worker for ever. So the numbers go on past the
epoch's end, as empty batches. When only those come, the trainer loads the steps that are missing itself.
"""

import socket
import warnings
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import tensorflow as tf

from ..ops.library import traced
from ..ops.steps import Function, Step, plain_options
from ..order.tasks import JOB, SCALAR, Task, Tasks
from .loader import Batch, Loader

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 5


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


def served(order: Tasks, loader: Loader, locally: Step, address: str) -> Function:
    """From a job to its batches, in the order in which they arrive. `locally` loads tasks in the trainer."""
    end = order.plan.steps

    def load(step: tf.Tensor, task: Task) -> tuple[tf.Tensor, Batch]:
        return step, loader(*task)

    def serve(epoch: tf.Tensor, start_step: tf.Tensor, multiple: tf.Tensor) -> tf.data.Dataset:
        tasks = order.at(tf.data.Dataset.range(start_step, 2**62), epoch, multiple, lambda *both: both)
        work = Function(load, *tasks.element_spec).parallel_map(tasks, tf.data.AUTOTUNE).with_options(plain_options())
        dynamic = tf.data.experimental.service.ShardingPolicy.DYNAMIC
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "To make it possible to preserve tf.data options")
            arriving = work.apply(tf.data.experimental.service.distribute(dynamic, address, compression=None))
        arrived = tf.raw_ops.AnonymousMutableHashTable(key_dtype=tf.int64, value_dtype=tf.int64)

        def note(state: tuple[tf.Tensor, tf.Tensor], element: tuple[tf.Tensor, Batch]) -> tuple[Any, Any]:
            (due, deadline), (step, batch), now = state, element, tf.timestamp()
            real = step < end
            noted = tf.raw_ops.LookupTableInsertV2(table_handle=arrived, keys=tf.minimum(step, end), values=step)
            with tf.control_dependencies([noted]):
                goes_on = real | ((due > 0) & (now < deadline))
            deadline = tf.where(real, np.float64(np.inf), tf.minimum(deadline, now + PATIENCE_SECONDS))
            return (due - tf.cast(real, tf.int64), deadline), (goes_on, real, batch)

        def make_up(first: tf.Tensor) -> tf.data.Dataset:
            steps = tf.range(first, end)
            found = tf.raw_ops.LookupTableFindV2(table_handle=arrived, keys=steps, default_value=np.int64(-1))
            return locally(order.at(tf.data.Dataset.from_tensor_slices(steps[found < 0]), epoch, multiple))

        batches = (
            Function(note, (SCALAR, tf.TensorSpec([], tf.float64)), arriving.element_spec)
            .scan(arriving, (end - start_step, tf.constant(np.inf, tf.float64)))
            .take_while(traced(lambda goes_on, *_: goes_on))
            .filter(traced(lambda _, real, __: real))
            .map(traced(lambda *element: element[2]))
        )
        return batches.concatenate(Function(make_up, SCALAR).flat_map(tf.data.Dataset.from_tensors(start_step)))

    return Function(serve, *JOB)
