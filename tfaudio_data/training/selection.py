"""What a model gets of a batch, unless the user says."""

from typing import Any

import tensorflow as tf

from ..ops.library import traced
from ..pipeline.loader import Batch
from ..pipeline.pipeline import Pipeline, Select
from ..pipeline.settings import lengths_key
from ..targets.decoder_labels import DecoderLabels


def _weight(batch: Batch, name: str, target: Any) -> tf.Tensor:
    """Of the shape of Keras's losses: `[B, T]`, with 0 in the padding, for a target that is scored at each place."""
    values = batch[name]
    if values.dtype.is_floating:
        by_place = values.shape.rank > 2  # a loss takes the last axis whole
    else:
        by_place = isinstance(target, DecoderLabels) or bool(getattr(target, "hop_seconds", None))
    if not by_place:
        return batch["weight"]
    weight = tf.sequence_mask(batch[lengths_key(name)], tf.shape(values)[1], tf.float32) * batch["weight"][:, None]
    weight = tf.ensure_shape(weight, values.shape[:2])
    return weight[:, :, None] * tf.ones_like(values[..., 0]) if values.shape.rank == 4 else weight


def selector(pipeline: Pipeline, select: Select | None, with_lengths: bool = True) -> Select:
    """`select`, or by default `(inputs, labels, weight)`.

    The inputs are a dict if they are more than the audio. The labels are one, if they have names.
    """
    if select is not None and not callable(select):
        raise ValueError(f"select must be a function of a batch, but is {select!r}.")
    targets = pipeline._settings.content.labels
    decoders = [name for name, target in targets.items() if isinstance(target, DecoderLabels)]
    keys = ["inputs", *["input_lengths"] * with_lengths, *(f"{name}_inputs" for name in decoders)]

    @traced
    def default(batch: Batch) -> Any:
        inputs = {key: batch[key] for key in keys} if len(keys) > 1 else batch["inputs"]
        if not targets:
            return (inputs,)
        # Keras's losses fail on a negative label, whatever its weight.
        labels = {name: tf.maximum(batch[name], 0) if name in decoders else batch[name] for name in targets}
        weights = {name: _weight(batch, name, target) for name, target in targets.items()}
        if list(targets) == ["labels"]:
            return inputs, labels["labels"], weights["labels"]
        by_row = all(weight is batch["weight"] for weight in weights.values())
        return inputs, labels, batch["weight"] if by_row else weights

    return select or default
