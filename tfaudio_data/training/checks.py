"""Refuses what would train or score a model on the wrong thing."""

from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

from ..corpus.mixing import Mixture
from ..order.description import differences
from ..pipeline.pipeline import Pipeline, Select
from ..targets.encoder import Encoder
from ..targets.encoding import encoded
from .ctc import LABEL_ZERO, CTCLoss

# Settings of a target that leave the meaning of each label as it is.
_FREE = ("field", "nbest", "alpha", "lower", "unknown", "pad", "num_labels", "type")


def _numbering(config: Any) -> Any:
    if not isinstance(config, Mapping):
        return config
    return {key: _numbering(value) for key, value in config.items() if key not in _FREE}


def _label_differences(name: str, trained: Any, validated: Any) -> Iterator[str]:
    ours, theirs = _numbering(trained.get_config()), _numbering(validated.get_config())
    if isinstance(validated, Encoder):  # the first of the same names have the same numbers
        for key in {"names", "alphabet"} & ours.keys() & theirs.keys():
            if ours[key][: len(theirs[key])] == theirs[key]:
                del ours[key], theirs[key]
    return (line for _, line in differences(name, ours, theirs))


def _input_config(pipeline: Pipeline) -> dict[str, Any]:
    features: Any = pipeline.features
    config = features.get_config() if hasattr(features, "get_config") else features
    return {"sample_rate": pipeline.sample_rate, "features": config}


def check_validation(training: Pipeline, validation: Any) -> None:
    if not isinstance(validation, Pipeline):
        raise ValueError(f"validation must be a Pipeline, but is {validation!r}.")
    lines = []
    if "stored" not in (training.features, validation.features):  # nothing tells how those were made
        lines += [line for _, line in differences("", _input_config(training), _input_config(validation))]
        ours, theirs = training._settings.content.front_end, validation._settings.content.front_end
        if not lines and ours and theirs and ours is not theirs and ours.digest() != theirs.digest():
            lines.append("its features come from other code or weights")
    trained, validated = training._settings.content.labels, validation._settings.content.labels
    for name in trained.keys() & validated.keys():
        lines += _label_differences(name, trained[name], validated[name])
    if lines:
        clauses = "; ".join(line.lstrip(".").replace(", and is ", " in training, and is ", 1) for line in sorted(lines))
        raise ValueError(
            f"The validation pipeline would not score what the model learns: {clauses}. "
            "Give it the very `features` and `labels` of the training pipeline."
        )


def check_epochs_are_alike(pipeline: Pipeline) -> None:
    """So that one of them can stand for all."""
    content = pipeline._settings.content
    samples = any(getattr(getattr(each, "encoder", each), "nbest", 1) > 1 for each in content.labels.values())
    causes = {
        "speeds": len(set(content.speeds)) > 1,
        "augment": any(augmentation.is_random for augmentation in content.augment),
        "nbest": samples,
        "sub_epochs": pipeline.sub_epochs > 1,
        "the mixture": isinstance(pipeline.corpus, Mixture),
    }
    if any(causes.values()):
        raise ValueError(
            f"keras_dataset() is always the same epoch, but this pipeline's differ, through "
            f"{' and '.join(cause for cause, applies in causes.items() if applies)}. Train on fit_args() or "
            "dataset(). If that one epoch is meant, name it: keras_dataset(epoch=0)."
        )


def _pairs(losses: Any, labels: Any) -> Iterator[tuple[Any, Any]]:
    """Each loss with its labels, as Keras matches them."""
    if isinstance(losses, Mapping) and isinstance(labels, Mapping):
        return ((loss, labels.get(name)) for name, loss in losses.items())
    losses, labels = keras.tree.flatten(losses), keras.tree.flatten(labels)
    return zip(losses * len(labels) if len(losses) == 1 else losses, labels, strict=False)


def _unfit_for_ctc(pipeline: Pipeline, target: Any) -> str | None:
    if not isinstance(target, Encoder) or target.type_name in ("Characters", "Subwords"):
        return None
    if target.pad > 0:
        return f"are padded with {target.pad}, which CTCLoss would take for text. Pass pad=0."
    labels = encoded(pipeline.corpus._index, target)["labels"][1:]
    return f"hold a 0. {LABEL_ZERO}" if np.count_nonzero(labels) < len(labels) else None


def check_ctc_labels(pipeline: Pipeline, select: Select, model: keras.Model) -> None:
    """Labels that `select` computes are the user's own."""
    if not any(isinstance(loss, CTCLoss) for loss in keras.tree.flatten(model.loss)):
        return
    faults = {name: _unfit_for_ctc(pipeline, target) for name, target in pipeline._settings.content.labels.items()}
    if any(faults.values()):
        batch = next(iter(pipeline.epoch(0)))
        for loss, labels in _pairs(model.loss, keras.utils.unpack_x_y_sample_weight(select(batch))[1]):
            for name, fault in faults.items():
                if fault and isinstance(loss, CTCLoss) and labels is batch[name]:
                    raise ValueError(f'The batch\'s "{name}" {fault}')


def check_weight_is_used(model: keras.Model, element: Any) -> None:
    """A model with a step of its own may take the weight in any way."""
    has_own_step = not type(model).train_step.__module__.startswith("keras.")
    if isinstance(element, tuple) and len(element) == 2 and not has_own_step:
        raise ValueError(
            "This pipeline's batches may hold rows of weight 0, which are silence with the label 0, and the model "
            'would learn and score them. Let `select` give the weight too: (inputs, labels, batch["weight"]).'
        )
