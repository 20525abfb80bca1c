"""CTC training on padded batches.

A Keras loss sees only labels and outputs, so `keras.losses.CTC` takes padding for speech and for text.
Here the lengths travel inside the two: padded labels are 0, and padded frames are certain blanks.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

IMPOSSIBLE = -1e4  # as a log-probability; finite, so that gradients are too
UNALIGNABLE = 1e3  # the loss of a row with too few frames for its labels
LABEL_ZERO = (
    "CTCLoss takes the label 0 for the blank and the padding, so no text may hold it. Count the labels from 1: in "
    "`select`, add 1 to those within their length and set the others to 0, and give the model one more output."
)


def _as_logits(outputs: Any, inside: Any) -> Any:
    """The logarithm, if a softmax has been applied already: no logits are positive with the sum 1 in every frame."""
    sums_to_one = ops.abs(ops.sum(outputs, axis=-1, keepdims=True) - 1) < 0.01  # bfloat16 is no finer
    is_probability = ops.logical_and(sums_to_one, ops.min(outputs, axis=-1, keepdims=True) >= 0)
    logarithm = ops.log(ops.maximum(outputs, 1e-30))
    return ops.where(ops.all(ops.logical_or(is_probability, ops.logical_not(inside))), logarithm, outputs)


@keras.saving.register_keras_serializable("tfaudio_data")
class CTCOutput(keras.layers.Layer):
    """The last layer of a CTC model: logits or a softmax `[B, frames, labels]` and their lengths to log-probabilities.

    Frames past a length become certain blanks, which change neither the loss nor a decoded text.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"dtype": "float32", **options})

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        """A mask over the frames ends here, as the lengths have done its work."""

    def call(self, logits: Any, lengths: Any) -> Any:
        frames = ops.arange(ops.shape(logits)[1], dtype="int32")
        inside = frames[None, :, None] < ops.reshape(ops.cast(lengths, "int32"), (-1, 1, 1))
        blank = ops.cast(ops.arange(logits.shape[-1]) > 0, self.compute_dtype) * IMPOSSIBLE
        return ops.where(inside, ops.log_softmax(_as_logits(logits, inside)), blank)

    def compute_output_shape(self, logits_shape: Any, lengths_shape: Any = None) -> Any:
        return logits_shape


def _count(flags: Any) -> Any:
    return ops.sum(ops.cast(flags, "int32"), axis=1)


def _refuse_label_zero(labels: Any) -> None:
    """Where it shows, before another label, and the step can raise. A pipeline's labels are checked beforehand."""
    is_inside = ops.any(ops.logical_and(labels[:, :-1] == 0, labels[:, 1:] > 0))
    if tf.is_symbolic_tensor(is_inside):
        if not tf.__internal__.get_enclosing_xla_context():
            tf.debugging.Assert(~is_inside, [LABEL_ZERO])
        return
    try:
        is_inside = bool(is_inside)
    except (TypeError, RuntimeError):  # JAX is tracing, or torch is working out shapes
        return
    if is_inside:
        raise ValueError(LABEL_ZERO)


@keras.saving.register_keras_serializable("tfaudio_data")
class CTCLoss(keras.losses.Loss):
    """The CTC loss of `CTCOutput`'s outputs, averaged over the rows whose weight is not 0.

    A row with too few frames for its labels has the loss 1000, and no gradient.
    """

    def __init__(self, name: str = "ctc") -> None:
        super().__init__(name=name)

    def __call__(self, labels: Any, outputs: Any, sample_weight: Any = None) -> Any:
        if sample_weight is not None:
            # This makes Keras's reduction "mean_with_sample_weight", which versions for TensorFlow 2.16 lack.
            sample_weight = ops.convert_to_tensor(sample_weight, self.dtype)
            sample_weight = sample_weight / ops.maximum(ops.mean(sample_weight), 1e-30)
        return super().__call__(labels, outputs, sample_weight)

    def call(self, labels: Any, outputs: Any) -> Any:
        labels = ops.maximum(ops.cast(labels, "int32"), 0)
        _refuse_label_zero(labels)
        inside = ops.not_equal(outputs[:, :, -1], IMPOSSIBLE)
        frames = ops.max(ops.cast(inside, "int32") * (ops.arange(ops.shape(outputs)[1], dtype="int32") + 1), axis=1)
        lengths = _count(labels > 0)
        # A blank has to part equal labels. Without a path, the back ends give anything from 700 to infinity.
        fits = lengths + _count(ops.logical_and(labels[:, 1:] == labels[:, :-1], labels[:, 1:] > 0)) <= frames
        logits = _as_logits(outputs, inside[:, :, None])
        losses = ops.ctc_loss(labels, logits, ops.where(fits, lengths, 0), ops.maximum(frames, 1), 0)
        return ops.where(fits, losses, UNALIGNABLE)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name}
