"""Keras callbacks."""

import time
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from ..ops.library import traced
from ..ops.steps import Step


def _host_variable(value: np.ndarray) -> tf.Variable:
    """An ordinary variable, also in a strategy's scope, where a tf.Variable would be mirrored."""
    with tf.device("/CPU:0"):
        return ResourceVariable(value, trainable=False)


class FollowEpoch(keras.callbacks.Callback):
    """Tells datasets which epoch Keras is in, and among how many replicas the model divides a batch.

    Attributes:
        resume_at: An epoch, and the step that it starts at.
        start_step: That of the current epoch.
        stops_epoch_only: Whether `stop_training` was set just to end the current epoch.
    """

    def __init__(self) -> None:
        super().__init__()
        self.resume_at, self.start_step, self.stops_epoch_only = (0, 0), 0, False
        # Under a strategy, Keras peeks at the data before it tells of the model, and needs equal pieces even then.
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        replicas = tf.distribute.get_strategy().num_replicas_in_sync if tf.distribute.has_strategy() else len(devices)
        self._job = _host_variable(np.array([0, 0, replicas], np.int64))

    def use_one_replica(self) -> None:
        self._job.scatter_nd_update([[2]], [1])

    def jobs(self, validation: bool = False) -> tf.data.Dataset:
        """One element: the job at the time when it is taken. Validation always takes epoch 0, whole."""
        mask = np.array([not validation, not validation, 1], np.int64)
        with tf.device("/CPU:0"):
            return tf.data.Dataset.range(1).map(traced(lambda _: tuple(tf.unstack(self._job.read_value() * mask))))

    def on_train_begin(self, logs: Any = None) -> None:
        self.resume_at = (0, 0)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.start_step = self.resume_at[1] if epoch == self.resume_at[0] else 0
        self._job.assign([epoch, self.start_step, self.model.distribute_strategy.num_replicas_in_sync])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.stops_epoch_only:
            self.model.stop_training = self.stops_epoch_only = False


class EndResumedEpoch(keras.callbacks.Callback):
    """Keeps Keras from beginning a step after a resumed epoch's last, which older versions count as taken.

    It comes after all other callbacks and `follow` before them, so that they see and keep their own `stop_training`.
    """

    def __init__(self, follow: FollowEpoch, steps: int) -> None:
        super().__init__()
        self._follow, self._steps = follow, steps

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._reached = self._follow.start_step + batch + self.model.steps_per_execution

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._follow.start_step and self._reached >= self._steps and not self.model.stop_training:
            self.model.stop_training = self._follow.stops_epoch_only = True


class DataWait(keras.callbacks.Callback):
    """Adds `data_wait` to the logs: the share of the epoch's training time that the model waited for batches.

    Pass it to `fit_args(callbacks=[...])`. Keras fetches batches inside its compiled step, so the
    pipeline notes when each was ready, and that is compared with when its step began.
    """

    def __init__(self) -> None:
        super().__init__()
        self._ready: tf.Variable | None = None

    def watch(self, jobs: tf.data.Dataset, last: Step, steps: int) -> tuple[tf.data.Dataset, Step]:
        """Adds the timestamps to a pipeline's two ends. The one after the steps' is when it was first asked."""
        ready = self._ready = _host_variable(np.zeros(steps + 1))

        @traced
        def stamp(place: Any, element: Any) -> Any:
            with tf.control_dependencies([ready.scatter_nd_update([[place]], tf.timestamp()[None])]):
                return tf.nest.map_structure(tf.identity, element)

        return jobs.map(traced(lambda *job: stamp(steps, job))), lambda data: last(data).enumerate().map(stamp)

    def on_train_begin(self, logs: Any = None) -> None:
        if self._ready is None:
            raise ValueError("DataWait has to be passed to Pipeline.fit_args(callbacks=[...]).")

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._began: dict[int, float] = {}
        self._ended: float | None = None

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._began[batch] = time.time()

    def on_test_begin(self, logs: Any = None) -> None:
        self._ended = time.time()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        assert self._ready is not None
        ready = self._ready.numpy()
        steps = np.array(list(self._began))
        # Time before the first request, such as tracing the model, is no waiting for data.
        began = np.maximum(list(self._began.values()), ready[-1])
        # One execution may take several steps. It waited until the last of its batches was ready.
        ends = np.minimum(steps + self.model.steps_per_execution, len(ready) - 1) - 1
        waited = np.maximum(ready[ends] - began, 0).sum()
        logs["data_wait"] = float(min(1, waited / ((self._ended or time.time()) - began[0])))
