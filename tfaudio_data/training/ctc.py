"""CTC training on padded batches.

A Keras loss sees only labels and outputs, so `keras.losses.CTC` takes padding for speech and for text.
Here the lengths travel inside the two: padded labels are 0, and padded frames are certain blanks.
"""

from typing import Any

import keras
from keras import ops

IMPOSSIBLE = -1e4  # as a log-probability; finite, so that gradients are too


@keras.saving.register_keras_serializable("tfaudio_data")
class CTCOutput(keras.layers.Layer):
    """The last layer of a CTC model: logits `[B, frames, labels]` and their lengths to log-probabilities.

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
        return ops.where(inside, ops.log_softmax(logits), blank)

    def compute_output_shape(self, logits_shape: Any, lengths_shape: Any = None) -> Any:
        return logits_shape


@keras.saving.register_keras_serializable("tfaudio_data")
class CTCLoss(keras.losses.Loss):
    """The CTC loss of `CTCOutput`'s outputs, averaged over the rows whose weight is not 0."""

    def __init__(self, name: str = "ctc") -> None:
        super().__init__(name=name, reduction="sum")

    def __call__(self, labels: Any, outputs: Any, sample_weight: Any = None) -> Any:
        # This is Keras's reduction "mean_with_sample_weight", which versions for TensorFlow 2.16 lack.
        rows = ops.shape(outputs)[0] if sample_weight is None else ops.sum(sample_weight)
        return ops.divide_no_nan(super().__call__(labels, outputs, sample_weight), ops.cast(rows, self.dtype))

    def call(self, labels: Any, outputs: Any) -> Any:
        labels = ops.cast(labels, "int32")
        label_lengths = ops.sum(ops.cast(labels > 0, "int32"), axis=1)
        return ops.ctc_loss(labels, outputs, label_lengths, ops.full_like(label_lengths, ops.shape(outputs)[1]), 0)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name}
