"""How to call a user's Keras model, and what to name its outputs."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from ..frontends.base import FrontEnd
from ..frontends.layer import FrontEndLayer
from ..training.ctc import CTCOutput

_HALF_EPSILONS = {"float16": 2**-10, "bfloat16": 2**-7}


def _placeholders(shapes: Any) -> Any:
    """For a model without `keras.Input`s, from the shapes that it was first called with."""
    if isinstance(shapes, Mapping):
        return {name: _placeholders(shape) for name, shape in shapes.items()}
    if any(isinstance(size, list | tuple) for size in shapes):
        return [_placeholders(shape) for shape in shapes]
    return keras.KerasTensor((None,) * len(shapes), "int32" if len(shapes) == 1 else "float32")


def _holds_lengths(placeholder: Any) -> bool:
    return tuple(placeholder.shape[1:]) in ((), (1,))


class Model:
    """A built Keras model whose inputs are waveforms or features, and perhaps their lengths.

    Attributes:
        shape: Of the waveforms or features, with None where any size will do.
        front_end: That of its `FrontEndLayer`, if it has one.
        half_epsilon: The rounding step of its layers in half precision; 0 if it has none.
        ctc_layers: The names of its `CTCOutput`s, which mark padding with a value far below all others.
    """

    def __init__(self, model: Any) -> None:
        if not isinstance(model, keras.Model):
            raise ValueError(f"model must be a Keras model, but is {model!r}.")
        if (backend := keras.backend.backend()) != "tensorflow":
            raise ValueError(
                f"A model is exported in TensorFlow's ops, but Keras runs on {backend}. Save it as a .keras file, and "
                "export that with KERAS_BACKEND=tensorflow."
            )
        if getattr(model, "inputs", None):
            self._inputs = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
        elif model.built and (shapes := (model.get_build_config() or {}).get("input_shape")):
            self._inputs = _placeholders(shapes)
        else:
            raise ValueError(f"The inputs of {model.name} are not known. Call it on a batch, as its one argument.")
        placeholders = keras.tree.flatten(self._inputs)
        signals = [placeholder for placeholder in placeholders if not _holds_lengths(placeholder)]
        if len(signals) != 1 or len(placeholders) > 2 or len(signals[0].shape) > 5:
            raise ValueError(
                f"{model.name} must take waveforms [batch, samples] or features [batch, frames, bins], and at most "
                f"their lengths [batch] besides, but takes {', '.join(str(each.shape) for each in placeholders)}."
            )
        self._model, self.name, self.shape = model, model.name, tuple(signals[0].shape)
        self.takes_lengths = len(placeholders) == 2
        layers = model._flatten_layers()
        front_ends = (layer.front_end for layer in layers if isinstance(layer, FrontEndLayer))
        self.front_end: FrontEnd | None = next(front_ends, None)
        self.ctc_layers = [layer.name for layer in layers if isinstance(layer, CTCOutput)]
        self.half_epsilon = max(_HALF_EPSILONS.get(layer.compute_dtype, 0) for layer in layers)

    def takes(self, frame_shape: tuple[int, ...]) -> bool:
        """Whether its input fits frames of this shape, as they are or with an axis of one channel."""
        own = self.shape[2:]
        wanted = (*frame_shape, 1)[: max(len(own), len(frame_shape))]
        if own == (None,) and not frame_shape:  # more likely features than a waveform's one channel
            return False
        return len(own) == len(wanted) and all(size in (None, given) for size, given in zip(own, wanted, strict=True))

    def __call__(self, signal: tf.Tensor, lengths: tf.Tensor | None) -> dict[str, tf.Tensor]:
        """A lone output is `logits`, a dict keeps its names, and a list gives `logits`, `output_1` and so on."""
        if lengths is None:
            lengths = tf.fill(tf.shape(signal)[:1], tf.shape(signal)[1])

        def fill(placeholder: Any) -> tf.Tensor:
            if _holds_lengths(placeholder):
                return tf.cast(tf.reshape(lengths, [-1, *placeholder.shape[1:]]), placeholder.dtype)
            given = signal if len(signal.shape) == len(self.shape) else tf.expand_dims(signal, -1)
            # TFLite lacks `ensure_shape`. This fails on other sizes as well.
            sizes = [size or given.shape[axis] or tf.shape(given)[axis] for axis, size in enumerate(self.shape)]
            return tf.cast(tf.reshape(given, sizes) if self.shape[1] else given, placeholder.dtype)

        outputs = self._model(keras.tree.map_structure(fill, self._inputs), training=False)
        if isinstance(outputs, Mapping) and all(map(tf.is_tensor, outputs.values())):
            return dict(outputs)
        return {f"output_{i}" if i else "logits": output for i, output in enumerate(keras.tree.flatten(outputs))}
