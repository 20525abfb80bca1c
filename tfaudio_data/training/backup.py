"""Keras's BackupAndRestore, exact to the step.

Keras's own restarts the epoch that it was in, and writes its weights and its epoch one after the other. This one
keeps its folder and file names, and stores the pipeline's state inside the weights' file, which it replaces whole.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import keras
import tensorflow as tf

from ..pipeline.pipeline import Pipeline
from .callbacks import FollowEpoch

WEIGHTS, METADATA = "latest.weights.h5", "training_metadata.json"
ATTRIBUTE = "tfaudio_data_state"


def _path(backup: keras.callbacks.BackupAndRestore, name: str) -> str:
    return tf.io.gfile.join(os.fspath(backup.backup_dir), name)


def _stored_state(backup: keras.callbacks.BackupAndRestore) -> dict[str, Any] | None:
    if not tf.io.gfile.exists(_path(backup, WEIGHTS)):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        tf.io.gfile.copy(_path(backup, WEIGHTS), os.path.join(scratch, WEIGHTS))
        with h5py.File(os.path.join(scratch, WEIGHTS)) as file:
            return json.loads(file.attrs.get(ATTRIBUTE, "null"))


@contextmanager
def _naming(backup: keras.callbacks.BackupAndRestore) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{_path(backup, WEIGHTS)}: {error}") from None


def resumed(pipeline: Pipeline, backup: keras.callbacks.BackupAndRestore, allow_changes: bool) -> Pipeline:
    """The pipeline that goes on from the backup, if there is one."""
    if (state := _stored_state(backup)) is None:
        return pipeline
    with _naming(backup):
        # `resume` may lay out the pass anew, which is not to reach the user's own.
        own = pipeline.continued_from(state) if allow_changes else object.__new__(Pipeline)._adopt(pipeline._parts)
        own.resume(state)
    return own


class ExactBackup(keras.callbacks.BackupAndRestore):
    """Made by `exact`."""

    _pipeline: Pipeline
    _follow: FollowEpoch
    _needs_state: bool  # as the pipeline leaves out what the backup's run has had
    _saved_at = (0, 0)

    def _place(self) -> tuple[int, int] | None:
        state, parts = _stored_state(self), self._pipeline._parts
        with _naming(self):
            place = None if state is None else self._pipeline.resume(state)
            if self._pipeline._parts is not parts or (self._needs_state and state is None):
                raise ValueError("This is no longer the backup that fit_args found. Call fit_args again.")
        if place:
            return place
        if not tf.io.gfile.exists(_path(self, METADATA)):
            return None
        # Keras wrote this one, or a subclass that saves in its own way. Its batch is 0 at the end of an epoch.
        with tf.io.gfile.GFile(_path(self, METADATA)) as file:
            saved = json.load(file)
        done = min(saved["batch"] + 1, self._follow.steps) if saved.get("batch") else 0
        return saved["epoch"] + done // self._follow.steps, done % self._follow.steps

    def on_train_begin(self, logs: Any = None) -> None:
        place = self._place()
        super().on_train_begin(logs)
        if place:
            if place[1] and self.params["steps"] != self._follow.steps:
                raise ValueError(
                    "Keras would take the resumed epoch's length for that of all. Call fit without steps_per_epoch, "
                    "and with x as fit_args gives it; `select` can change the batches."
                )
            self._follow.resume_at, self.model._initial_epoch = place, place[0]
        self._saved_at = place or (0, 0)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        follow, (epoch, step) = self._follow, self._saved_at
        unsaved = follow.step - (step if epoch == follow.epoch else 0)
        # The epoch's last step is saved after its validation.
        if self.save_freq != "epoch" and unsaved >= self.save_freq and follow.step < follow.steps:
            self._note_place()
            self._save_model()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.save_freq == "epoch" or not self.model.stop_training:
            self._follow.step = self._follow.steps
        self._note_place()
        self._save_model()

    def _note_place(self) -> None:
        """Also where Keras keeps it, for a subclass that has its own `_save_model`."""
        self._saved_at = divmod(self._follow.epoch * self._follow.steps + self._follow.step, self._follow.steps)
        self._current_epoch, self._last_batch_seen = self._saved_at[0], max(self._saved_at[1] - 1, 0)

    def _save_model(self) -> None:
        self._note_place()  # a subclass may save at any time
        tf.io.gfile.makedirs(os.fspath(self.backup_dir))
        with tempfile.TemporaryDirectory() as scratch:
            self.model.save_weights(os.path.join(scratch, WEIGHTS))
            with h5py.File(os.path.join(scratch, WEIGHTS), "r+") as file:
                file.attrs[ATTRIBUTE] = json.dumps(self._pipeline.state(*self._saved_at))
            with open(os.path.join(scratch, METADATA), "w") as file:
                json.dump({"epoch": self._current_epoch, "batch": self._last_batch_seen}, file)
            for name in (WEIGHTS, METADATA):
                draft = _path(self, f"{name}.{self._pipeline.rank}.partial")  # ranks may share the folder
                tf.io.gfile.copy(os.path.join(scratch, name), draft, overwrite=True)
                tf.io.gfile.rename(draft, _path(self, name), overwrite=True)


def exact(original: keras.callbacks.BackupAndRestore, pipeline: Pipeline, follow: FollowEpoch) -> ExactBackup:
    """Stands in for `original`, with its attributes. A subclass keeps its methods, and its `super()` is ExactBackup."""
    kind = type(original)
    bases = (ExactBackup,) if kind is keras.callbacks.BackupAndRestore else (kind, ExactBackup)
    origin = pipeline._parts.origin
    needs_state = bool(origin and origin.legs) and tf.io.gfile.exists(_path(original, WEIGHTS))
    own = {"_pipeline": pipeline, "_follow": follow, "_needs_state": needs_state}
    backup: ExactBackup = object.__new__(type(kind.__name__, bases, own))
    backup.__dict__ = original.__dict__
    return backup
