"""Keras's BackupAndRestore, exact to the step.

Keras's own restarts the epoch that it was in, and writes its weights and its epoch one after the other. This one
keeps its folder and file names, and stores the pipeline's state inside the weights' file, which it replaces whole.
"""

import json
import os
import tempfile
from typing import Any

import h5py
import keras
import tensorflow as tf

from ..pipeline.pipeline import Pipeline
from .callbacks import FollowEpoch

WEIGHTS, METADATA = "latest.weights.h5", "training_metadata.json"
ATTRIBUTE = "tfaudio_data_state"


class ExactBackup(keras.callbacks.Callback):
    """Stands in for `original`. Unless batches come in order, there is no step to resume at, but only an epoch."""

    def __init__(
        self, original: keras.callbacks.BackupAndRestore, pipeline: Pipeline, follow: FollowEpoch, in_order: bool
    ) -> None:
        super().__init__()
        if not in_order and original.save_freq != "epoch":
            raise ValueError(
                f"BackupAndRestore has save_freq={original.save_freq}, but a service gives an epoch's batches in any "
                'order, so a run cannot go on from a step. Pass save_freq="epoch".'
            )
        self._original, self._pipeline, self._follow = original, pipeline, follow
        self._folder = os.fspath(original.backup_dir)

    def on_train_begin(self, logs: Any = None) -> None:
        place, path = None, tf.io.gfile.join(self._folder, WEIGHTS)
        if tf.io.gfile.exists(path):
            with tempfile.TemporaryDirectory() as scratch:
                tf.io.gfile.copy(path, os.path.join(scratch, WEIGHTS))
                with h5py.File(os.path.join(scratch, WEIGHTS)) as file:
                    state = file.attrs.get(ATTRIBUTE)
            try:
                place = None if state is None else self._pipeline.resume(json.loads(state))
            except ValueError as error:
                raise ValueError(f"{path}: {error}") from None
        self._original.set_model(self.model)
        self._original.on_train_begin(logs)
        if place:
            if place[1] and self.params["steps"] != self._pipeline.steps_per_epoch:
                raise ValueError(
                    "Keras would take the resumed epoch's length for that of all. Call fit without "
                    "steps_per_epoch and class_weight; `select` can weigh the rows."
                )
            self._follow.resume_at, self.model._initial_epoch = place, place[0]
        self._unsaved = 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch, self._step = epoch, self._follow.start_step

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        steps, every = self._pipeline.steps_per_epoch, self._original.save_freq
        self._step = min(self._step + self.model.steps_per_execution, steps)
        self._unsaved += self.model.steps_per_execution
        # The epoch's last step is saved after its validation.
        if every != "epoch" and self._unsaved >= every and self._step < steps:
            self._save(self._step)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        stopped_inside = self.model.stop_training and self._original.save_freq != "epoch"
        self._save(self._step if stopped_inside else self._pipeline.steps_per_epoch)

    def on_train_end(self, logs: Any = None) -> None:
        self._original.on_train_end(logs)

    def _save(self, step: int) -> None:
        state = self._pipeline.state(self._epoch, step)
        tf.io.gfile.makedirs(self._folder)
        with tempfile.TemporaryDirectory() as scratch:
            self.model.save_weights(os.path.join(scratch, WEIGHTS))
            with h5py.File(os.path.join(scratch, WEIGHTS), "r+") as file:
                file.attrs[ATTRIBUTE] = json.dumps(state)
            with open(os.path.join(scratch, METADATA), "w") as file:
                json.dump({"epoch": state["epoch"], "batch": max(state["step"] - 1, 0)}, file)
            for name in (WEIGHTS, METADATA):
                path = tf.io.gfile.join(self._folder, name)
                tf.io.gfile.copy(os.path.join(scratch, name), f"{path}.partial", overwrite=True)
                tf.io.gfile.rename(f"{path}.partial", path, overwrite=True)
        self._unsaved = 0
