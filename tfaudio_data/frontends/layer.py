"""A front end as a Keras layer.

This may be imported while TensorFlow is still being imported, to register the layer. So it imports
nothing that needs TensorFlow.
"""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from .names import front_end as build

FLOAT_SCOPE = "tfaudio_float32"  # in the names of the ops that an int8 export leaves as they are


@keras.saving.register_keras_serializable("tfaudio_data")
class FrontEndLayer(keras.layers.Layer):
    """Padded waveforms `[B, samples]` to features `[B, frames, bins]`, in the back end's stock ops.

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
        self._inner = _function_of(self.front_end)  # so that Keras finds the weights of a layer

    def build(self, waveforms_shape: Any) -> None:
        if isinstance(waveforms_shape, Mapping) or len(waveforms_shape) != 2 or not _is_size(waveforms_shape[0]):
            raise ValueError(
                f"{self.name} takes waveforms [batch, samples], and their lengths as a second argument, but got the "
                f"shape {waveforms_shape}. Its pipeline needs features=None."
            )
        self.built = True

    def call(self, waveforms: Any, lengths: Any = None, mask: Any = None) -> Any:
        self._refuse_rounded(waveforms)
        waveforms, width, valid = ops.cast(waveforms, "float32"), ops.shape(waveforms)[1], None
        if lengths is not None:
            valid = ops.minimum(ops.cast(ops.reshape(lengths, (-1,)), "int32"), width)
        elif mask is not None:
            # Up to the last sample that counts, as a mask made from zeros has holes.
            valid = ops.max(ops.cast(mask, "int32") * (ops.arange(width, dtype="int32") + 1), axis=1)
        features, frames = self._features(waveforms, valid)
        if valid is not None and self.masking:
            real = ops.arange(ops.shape(features)[1], dtype="int32")[None, :] < frames[:, None]
            features = _WithMask(name="mask", dtype="float32")([features, real])
        return features if lengths is None else (features, frames)

    def _features(self, waveforms: Any, lengths: Any) -> tuple[Any, Any]:
        if keras.backend.backend() != "tensorflow":
            return self.front_end.backend_batch(ops, waveforms, lengths)
        with keras.name_scope(FLOAT_SCOPE):
            frames = None if lengths is None else self.front_end.num_frames(lengths)
            return self.front_end.clean_batch(waveforms, lengths), frames

    def _refuse_rounded(self, waveforms: Any) -> None:
        if (dtype := keras.backend.standardize_dtype(waveforms.dtype)) in ("float16", "bfloat16"):
            raise ValueError(
                f"{self.name} got waveforms that were rounded to {dtype}, which buries the quiet bands in noise. Under "
                "mixed precision Keras rounds the inputs of each layer, and of a subclassed model. Pass "
                "autocast=False to `super().__init__` in each model or layer that the waveforms go through."
            )

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        return None

    def compute_output_spec(self, waveforms: Any, lengths: Any = None, mask: Any = None) -> Any:
        rows, width = waveforms.shape
        frames = None if width is None else self.front_end.frames_for(width)
        features = keras.KerasTensor((rows, frames, *self.front_end.frame_shape), "float32")
        return features if lengths is None else (features, keras.KerasTensor((rows,), "int32"))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"front_end": _serialized(self.front_end), "masking": self.masking}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "FrontEndLayer":
        stored = config["front_end"]
        if "function" in stored:
            stored = build(keras.saving.deserialize_keras_object(stored["function"]), sample_rate=stored["sample_rate"])
        elif "class_name" in stored:
            stored = keras.saving.deserialize_keras_object(stored)
        return cls(**config | {"front_end": stored})


def _function_of(front_end: Any) -> Any:
    return front_end.function if type(front_end).__module__ == f"{__package__}.function" else None


def _serialized(front_end: Any) -> dict[str, Any]:
    """A ready front end is its config. Code of one's own is stored by name, and Keras looks it up on loading."""
    if function := _function_of(front_end):
        return {"function": keras.saving.serialize_keras_object(function), "sample_rate": front_end.sample_rate}
    config, features = front_end.get_config(), None
    if type(front_end).__module__.startswith(f"{__package__}.") and "class" not in config:
        return config
    for rebuild in (build, type(front_end).from_config):
        try:
            again = rebuild(config)
        except (TypeError, ValueError):
            continue
        features = front_end.on_test_signal() if features is None else features
        if np.array_equal(again.on_test_signal(), features, equal_nan=True):
            return config if rebuild is build else keras.saving.serialize_keras_object(front_end)
    raise ValueError(
        f"A model with {type(front_end).__name__} would not load as it is saved: from_config(get_config()) does not "
        "give the same features. Put each argument of its constructor into get_config."
    )


class _WithMask(keras.layers.Layer):
    """Attaches its second input to the first as a mask. `FrontEndLayer.compute_mask` is not shown the lengths."""

    def call(self, inputs: Any) -> Any:
        return inputs[0]

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> Any:
        return inputs[1]


def _is_size(value: Any) -> bool:
    return value is None or isinstance(value, int)
