"""A job that can be changed after its datasets were made."""

import numpy as np
import tensorflow as tf
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from ..ops.library import traced


def host_variable(value: np.ndarray) -> tf.Variable:
    """An ordinary variable, also in a strategy's scope, where a tf.Variable would be mirrored."""
    with tf.device("/CPU:0"):
        return ResourceVariable(value, trainable=False)


class Job:
    """What the next iterator gives: an epoch, from a step, in batches whose rows can be divided among replicas."""

    def __init__(self, epoch: int, strategy: tf.distribute.Strategy | None = None) -> None:
        self.replicas = (strategy or tf.distribute.get_strategy()).num_replicas_in_sync
        self._values = host_variable(np.array([epoch, 0, self.replicas], np.int64))

    def start_at(self, epoch: int | tf.Tensor, step: int = 0) -> tf.Operation:
        """Also in a graph."""
        return self._values.scatter_nd_update([[0], [1]], tf.stack([tf.cast(epoch, tf.int64), np.int64(step)]))

    def divide_among(self, replicas: int) -> None:
        self.replicas = replicas
        self._values.scatter_nd_update([[2]], [replicas])

    def dataset(self) -> tf.data.Dataset:
        """One element: the job at the time when it is taken."""
        with tf.device("/CPU:0"):
            return tf.data.Dataset.range(1).map(traced(lambda _: tuple(tf.unstack(self._values.read_value()))))
