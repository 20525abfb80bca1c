"""A Pipeline in Keras's `fit`."""

from collections.abc import Iterable
from typing import Any

import keras

from ..pipeline.pipeline import Pipeline, Select
from .backup import exact, resumed
from .callbacks import DataWait, EndResumedEpoch, FollowEpoch
from .checks import check_validation
from .datasets import KerasDataset, for_keras, one_epoch, selecting
from .error_rate import ErrorRate
from .job import Job
from .selection import selector


def _backup_among(callbacks: list[Any], service: str | None) -> keras.callbacks.BackupAndRestore | None:
    backups = [callback for callback in callbacks if isinstance(callback, keras.callbacks.BackupAndRestore)]
    for backup in backups:
        if service is not None and backup.save_freq != "epoch":
            raise ValueError(
                f"BackupAndRestore has save_freq={backup.save_freq}, but a service gives an epoch's batches in any "
                'order, so a run cannot go on from a step. Pass save_freq="epoch".'
            )
    return backups[-1] if backups else None


def _add_validation(training: KerasDataset, validation: Pipeline, select: Select | None, device: str | None) -> Any:
    """All of a pass. Keras would show it the model only after the first epoch, which is late for a refusal."""
    dataset = one_epoch(validation._with(sub_epochs=1) if validation.sub_epochs > 1 else validation, select, 0, device)
    prepare_training = training.prepare

    def prepare(model: keras.Model, element: Any) -> None:
        prepare_training(model, element)
        dataset.prepare(model, dataset.element_spec)

    training.prepare = prepare
    return dataset


def fit_args(
    pipeline: Pipeline,
    callbacks: Iterable[Any],
    select: Select | None,
    validation: Pipeline | None,
    device: str | None,
    service: str | None,
    allow_changes: bool,
) -> dict[str, Any]:
    """The dataset is one epoch long. Keras starts it anew after `on_epoch_begin`, and it then reads its job."""
    if validation is not None:
        check_validation(pipeline, validation)
    callbacks = [callbacks] if isinstance(callbacks, keras.callbacks.Callback) else list(callbacks or ())
    if backup := _backup_among(callbacks, service):
        pipeline = resumed(pipeline, backup, allow_changes)
    elif allow_changes:
        raise ValueError("allow_changes is for going on from a backup, but there is no BackupAndRestore in callbacks.")
    job, steps, selected = Job(0), pipeline.steps_per_epoch, selector(pipeline, select)
    follow, jobs, last = FollowEpoch(job, steps), job.dataset(), selecting(selected)
    for number, callback in enumerate(callbacks):
        if isinstance(callback, keras.callbacks.BackupAndRestore):
            callbacks[number] = exact(callback, pipeline, follow)
        elif isinstance(callback, DataWait):
            jobs, last = callback.watch(jobs, last, steps)
        elif isinstance(callback, ErrorRate):
            callback.select = callback.select or select
    dataset = pipeline._datasets.of_jobs(jobs, None if backup else steps, last=last, service=service)
    args: dict[str, Any] = {
        "x": for_keras(pipeline, job, selected, dataset, device),
        "callbacks": [follow, *callbacks, *([EndResumedEpoch(follow)] if backup else [])],
        "shuffle": False,
    }
    if validation is not None:
        args["validation_data"] = _add_validation(args["x"], validation, select, device)
    return args
