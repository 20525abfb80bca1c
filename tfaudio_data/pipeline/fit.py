"""A Pipeline in Keras's `fit`, `evaluate` and `predict`."""

from collections.abc import Iterable
from typing import Any

import keras
import tensorflow as tf

from ..errors import CorpusError
from ..ops.library import traced
from .callbacks import DataWait, FollowEpoch
from .loader import Batch
from .pipeline import Pipeline, Select
from .steps import Step


def default_device() -> str | None:
    """The first GPU, unless a strategy is in scope, which prefetches by itself."""
    gpus = tf.config.list_logical_devices("GPU")
    return gpus[0].name if gpus and not tf.distribute.has_strategy() else None


def _selector(pipeline: Pipeline, select: Select | None) -> Select:
    names = pipeline._label_names

    @traced
    def default(batch: Batch) -> Any:
        inputs = {name: batch[name] for name in ("inputs", "input_lengths")}
        if not names:
            return (inputs,)
        return (
            inputs,
            batch["labels"] if names == ["labels"] else {name: batch[name] for name in names},
            batch["weight"],
        )

    if select is not None and not callable(select):
        raise ValueError(f"select must be a function of a batch, but is {select!r}.")
    return select or default


def selecting(pipeline: Pipeline, select: Select | None) -> Step:
    selector = _selector(pipeline, select)
    return lambda batches: batches.map(selector)


def fit_args(
    pipeline: Pipeline, callbacks: Iterable[Any], select: Select | None, validation: Pipeline | None, device: str | None
) -> dict[str, Any]:
    """The dataset is one epoch long. Keras starts it anew after `on_epoch_begin`, and it then reads its number."""
    if validation is not None and not isinstance(validation, Pipeline):
        raise ValueError(f"validation must be a Pipeline, but is {validation!r}.")
    follow = FollowEpoch()
    callbacks = [follow, *([callbacks] if isinstance(callbacks, keras.callbacks.Callback) else callbacks or ())]
    number, last = follow.dataset(), selecting(pipeline, select)
    for callback in callbacks:
        if isinstance(callback, DataWait):
            number, last = callback.watch(number, last, pipeline.steps_per_epoch)
    args = {
        "x": pipeline._dataset(number, last=last, device=device or default_device()),
        "callbacks": callbacks,
        "shuffle": False,
    }
    if validation is not None:
        args["validation_data"] = validation.keras_dataset(select, device=device)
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
