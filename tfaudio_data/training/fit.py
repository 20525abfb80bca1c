"""A Pipeline in Keras's `fit`, `evaluate` and `predict`."""

from collections.abc import Iterable
from typing import Any

import keras
import tensorflow as tf

from ..errors import CorpusError
from ..ops.library import traced
from ..ops.steps import Step
from ..pipeline.devices import prefetched
from ..pipeline.loader import Batch
from ..pipeline.pipeline import Pipeline, Select
from .backup import ExactBackup
from .callbacks import DataWait, EndResumedEpoch, FollowEpoch


class KerasDataset(tf.data.Dataset):
    """`dataset`, said to have `steps` elements, and prefetched to `device` when it is iterated as it is.

    A strategy builds on the dataset instead, and so gets it without that prefetch, which it could not take.
    """

    def __init__(self, dataset: tf.data.Dataset, steps: int, device: str | None, follow: FollowEpoch | None) -> None:
        gpus = tf.config.list_logical_devices("GPU")
        self._dataset, self._steps, self._follow = dataset, steps, follow
        self._on_device = prefetched(dataset, device or (gpus[0].name if gpus else None))
        super().__init__(tf.data.experimental.to_variant(dataset))

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._dataset]

    @property
    def element_spec(self) -> Any:
        return self._dataset.element_spec

    def cardinality(self) -> tf.Tensor:
        return tf.constant(self._steps, tf.int64)

    def __iter__(self) -> Any:
        if self._follow:
            self._follow.use_one_replica()
        return iter(self._on_device)


def _selector(pipeline: Pipeline, select: Select | None) -> Select:
    names = list(pipeline._settings.content.labels)

    @traced
    def default(batch: Batch) -> Any:
        inputs = {name: batch[name] for name in ("inputs", "input_lengths")}
        if not names:
            return (inputs,)
        labels = batch["labels"] if names == ["labels"] else {name: batch[name] for name in names}
        return inputs, labels, batch["weight"]

    if select is not None and not callable(select):
        raise ValueError(f"select must be a function of a batch, but is {select!r}.")
    return select or default


def _selecting(pipeline: Pipeline, select: Select | None) -> Step:
    selector = _selector(pipeline, select)
    return lambda batches: batches.map(selector)


def for_keras(pipeline: Pipeline, jobs: tf.data.Dataset, select: Select | None, device: str | None) -> KerasDataset:
    steps = pipeline.steps_per_epoch
    dataset = pipeline._datasets.of(jobs, pipeline._schedule.tasks.whole, steps, last=_selecting(pipeline, select))
    return KerasDataset(dataset, steps, device, None)


def fit_args(
    pipeline: Pipeline,
    callbacks: Iterable[Any],
    select: Select | None,
    validation: Pipeline | None,
    device: str | None,
    service: str | None,
    allow_changes: bool = False,
) -> dict[str, Any]:
    """The dataset is one epoch long. Keras starts it anew after `on_epoch_begin`, and it then reads its job."""
    if validation is not None and not isinstance(validation, Pipeline):
        raise ValueError(f"validation must be a Pipeline, but is {validation!r}.")
    follow, steps = FollowEpoch(), pipeline.steps_per_epoch
    callbacks = [
        ExactBackup(callback, pipeline, follow, in_order=service is None)
        if type(callback) is keras.callbacks.BackupAndRestore
        else callback
        for callback in ([callbacks] if isinstance(callbacks, keras.callbacks.Callback) else callbacks or ())
    ]
    jobs, last = follow.jobs(), _selecting(pipeline, select)
    for callback in callbacks:
        if isinstance(callback, DataWait):
            jobs, last = callback.watch(jobs, last, steps)
    resumes = any(isinstance(callback, ExactBackup) for callback in callbacks)
    order, length = (pipeline._schedule.tasks.either, None) if resumes else (pipeline._schedule.tasks.whole, steps)
    args = {
        "x": KerasDataset(
            pipeline._datasets.of(jobs, order, length, last=last, service=service), steps, device, follow
        ),
        "callbacks": [follow, *callbacks, *[EndResumedEpoch(follow, steps)] * resumes],
        "shuffle": False,
    }
    if validation is not None:
        args["validation_data"] = for_keras(validation, follow.jobs(validation=True), select, device)
    return args


def predict(pipeline: Pipeline, model: keras.Model, select: Select | None) -> dict[str, Any]:
    selector, ids, outputs = _selector(pipeline, select), pipeline.corpus.ids, {}
    for batch in pipeline.epoch(0):
        predicted = model.predict_on_batch(keras.utils.unpack_x_y_sample_weight(selector(batch))[0])
        for row, (index, weight) in enumerate(zip(batch["index"].numpy(), batch["weight"].numpy(), strict=True)):
            if weight and ids[index] in outputs:
                problem = pipeline.corpus._index.problem(index, "has the id of another")
                raise CorpusError(f"{problem} Make the ids unique, or match predictions with batch_indices().")
            if weight:
                outputs[ids[index]] = tf.nest.map_structure(lambda output, row=row: output[row], predicted)
    return {name: outputs[name] for name in ids if name in outputs}
