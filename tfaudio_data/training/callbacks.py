"""Keras callbacks."""

import time
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.config import is_op_determinism_enabled

from ..ops.library import traced
from ..ops.steps import Step
from .caller import replicas_of
from .job import Job, host_variable


class FollowEpoch(keras.callbacks.Callback):
    """Keeps `job` at the epoch that Keras is in. On JAX each use of `self.model` costs time, so steps go without.

    Attributes:
        resume_at: An epoch, and the step that it starts at.
        epoch, start_step: Of the current epoch.
        step: How many of its steps are done once the current execution is.
        stops_epoch_only: Whether `stop_training` was set just to end the current epoch.
    """

    def __init__(self, job: Job, steps: int) -> None:
        super().__init__()
        self._job, self.steps, self.resume_at, self.stops_epoch_only = job, steps, (0, 0), False
        self.epoch = self.start_step = self.step = 0

    def on_train_begin(self, logs: Any = None) -> None:
        self.resume_at, self._stride = (0, 0), self.model.steps_per_execution
        self._job.divide_among(replicas_of(self.model))

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch = epoch
        self.start_step = self.step = self.resume_at[1] if epoch == self.resume_at[0] else 0
        self._job.start_at(epoch, self.start_step)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.step = min(self.start_step + batch + self._stride, self.steps)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.stops_epoch_only:
            self.model.stop_training = self.stops_epoch_only = False


class EndResumedEpoch(keras.callbacks.Callback):
    """Keeps Keras from beginning a step after a resumed epoch's last, which older versions count as taken.

    It comes after all other callbacks and `follow` before them, so that they see and keep their own `stop_training`.
    """

    def __init__(self, follow: FollowEpoch) -> None:
        super().__init__()
        self._follow = follow

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._follow.start_step and self._follow.step == self._follow.steps and not self.model.stop_training:
            self.model.stop_training = self._follow.stops_epoch_only = True


def _now() -> tf.Tensor:
    """TensorFlow refuses its own clock under `enable_op_determinism()`. Python's has to wait for the interpreter."""
    return tf.numpy_function(time.time, [], tf.float64) if is_op_determinism_enabled() else tf.timestamp()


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
        ready = self._ready = host_variable(np.zeros(steps + 1))

        @traced
        def stamp(place: Any, element: Any) -> Any:
            with tf.control_dependencies([ready.scatter_nd_update([[place]], _now()[None])]):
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
