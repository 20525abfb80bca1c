"""A front end as a Keras layer.

This may be imported while TensorFlow is still being imported, to register the layer. So it imports
nothing that needs TensorFlow.
"""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from .names import front_end as build


@keras.saving.register_keras_serializable("tfaudio_data")
class FrontEndLayer(keras.layers.Layer):
    """Padded waveforms `[B, samples]` to features `[B, frames, bins]`, in stock ops: for a GPU, XLA and export.

    `layer(waveforms, lengths)` gives the features, padded with zeros, and their lengths.
    `layer(waveforms)` gives the features alone, and takes the lengths from the waveforms' mask if they have one.
    With lengths from either, the features carry a mask `[B, frames]`.

    Args:
        front_end: A front end, or whatever `tad.front_end` takes.
        masking: False attaches no mask, for models that pass the lengths on themselves.
    """

    def __init__(self, front_end: Any = "logmel", *, masking: bool = True, **options: Any) -> None:
        # Half precision cannot hold a power spectrum.
        super().__init__(**{"dtype": "float32", **options, "autocast": False})
        self.front_end, self.masking = build(front_end), masking

    def build(self, waveforms_shape: Any) -> None:
        if isinstance(waveforms_shape, Mapping) or len(waveforms_shape) != 2 or not _is_size(waveforms_shape[0]):
            raise ValueError(
                f"{self.name} takes waveforms [batch, samples], and their lengths as a second argument, but got the "
                f"shape {waveforms_shape}. Its pipeline needs features=None."
            )
        self.built = True

    def call(self, waveforms: Any, lengths: Any = None, mask: Any = None) -> Any:
        waveforms, width, valid = ops.cast(waveforms, "float32"), ops.shape(waveforms)[1], None
        if lengths is not None:
            valid = ops.minimum(ops.cast(ops.reshape(lengths, (-1,)), "int32"), width)
        elif mask is not None:
            # Up to the last sample that counts, as a mask made from zeros has holes.
            valid = ops.max(ops.cast(mask, "int32") * (ops.arange(width, dtype="int32") + 1), axis=1)
        features = self.front_end.stock_batch(waveforms, valid)
        if valid is None:
            return features
        frames = self.front_end.num_frames(valid)
        if self.masking:
            # `compute_mask` is not shown the lengths.
            features._keras_mask = ops.arange(ops.shape(features)[1], dtype="int32")[None, :] < frames[:, None]
        return features if lengths is None else (features, frames)

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        return None

    def compute_output_spec(self, waveforms: Any, lengths: Any = None, mask: Any = None) -> Any:
        rows, width = waveforms.shape
        frames = None if width is None else int(self.front_end.num_frames(width))
        features = keras.KerasTensor((rows, frames, self.front_end.num_bins), "float32")
        return features if lengths is None else (features, keras.KerasTensor((rows,), "int32"))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"front_end": self.front_end.get_config(), "masking": self.masking}


def _is_size(value: Any) -> bool:
    return value is None or isinstance(value, int)
