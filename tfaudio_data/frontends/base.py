"""What the pipeline knows of a front end."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from ..ops.library import native_here, traced
from ..ops.resample import as_waveform
from ..ops.stock_features import has_all_ops

_MANY = 2**16  # frames, over which the hop is measured


def on_any_device(function: Callable[..., tf.Tensor], *inputs: Any) -> tf.Tensor:
    """Runs code of one's own. A pipeline's graph is on one device; a nested function reaches variables on others."""
    return function(*inputs) if tf.executing_eagerly() else tf.function(function, autograph=False)(*inputs)


def checked(condition: tf.Tensor, message: str) -> Any:
    """A context whose ops wait for the check. TFLite and ONNX have no such op."""
    return tf.control_dependencies([tf.debugging.Assert(condition, [message])] if has_all_ops.get() else [])


class FrontEnd(ABC):
    """Waveforms to features. An utterance's features never depend on what it is batched with.

    A front end of your own sets the first two attributes and defines `num_frames`, `stock_batch` and `get_config`.

    Attributes:
        sample_rate: Of the waveforms that it takes.
        num_bins: The values in each frame.
        padded_samples: It gives as many frames for any shorter waveform as for one of this length.
    """

    sample_rate: int
    num_bins: int
    padded_samples: int = 0

    def __new__(cls, *_args: Any, **_options: Any) -> Any:
        if replaced := [name for name in ("__call__", "batch") if getattr(cls, name) is not getattr(FrontEnd, name)]:
            raise TypeError(
                f"{cls.__name__} overrides {replaced[0]}, which pipelines, layers and exports do not all go through. "
                "Override stock_batch instead, or pass a function as features."
            )
        return super().__new__(cls)

    @abstractmethod
    def num_frames(self, num_samples: Any) -> tf.Tensor:
        """At least 1, also for 0 samples."""

    @abstractmethod
    def stock_batch(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        """float32 `[B, samples]` to `[B, frames, num_bins]`, in stock ops.

        `lengths` is int32 `[B]`, or None where every row is full.
        """

    @abstractmethod
    def get_config(self) -> dict[str, Any]:
        """Every setting, as JSON can hold it."""

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "FrontEnd":
        return cls(**{key: value for key, value in config.items() if key not in ("name", "class")})

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """A batch is `[B, frames, *frame_shape]`."""
        return (self.num_bins,)

    def real_frames(self, num_samples: Any) -> tf.Tensor:
        """Those of `num_frames` that hold the audio, and not the silence that fills it up to `padded_samples`."""
        return self.num_frames(num_samples)

    def frame_seconds(self, num_frames: Any) -> tf.Tensor:
        """The time at the centre of each of the first frames, float64 `[num_frames]`."""
        centre, hop = self.frame_grid
        return (centre + hop * tf.cast(tf.range(num_frames), tf.float64)) / self.sample_rate

    @cached_property
    def frame_grid(self) -> tuple[float, float]:
        """The first frame's centre and the hop, in samples. Sample `i` covers the time from `i` to `i + 1`.

        By default they follow from `num_frames`: a frame lies in the middle of the samples that it waits for.
        """
        start = self.frames_for(2**22)
        first, last = self.samples_for(start), self.samples_for(start + (many := min(_MANY, start)))
        if last is None or first is None:
            raise ValueError(f"{self!r} gives no more frames for longer audio, so its frames have no times.")
        hop = (last - first) / many
        return (first - (start - 1) * hop) / 2, hop

    def frames_for(self, num_samples: int) -> int:
        """`num_frames` as a number, also while a graph is traced."""
        with tf.init_scope():
            return int(self.num_frames(tf.constant(num_samples, tf.int32)))

    def samples_for(self, num_frames: int) -> int | None:
        """The fewest samples that give so many frames, if any do."""
        low, high = -1, 2**30
        if self.frames_for(high) < num_frames:
            return None
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.frames_for(middle) < num_frames else (low, middle)
        return high

    def kernel_inputs(self) -> tuple[np.ndarray, ...]:
        """What the native ops need to compute it; nothing if they cannot."""
        return ()

    def digest(self) -> str:
        """Changes with the settings, and with what code or weights of one's own make of a test signal."""
        content = json.dumps(self.get_config(), sort_keys=True, default=str).encode()
        parts = self.kernel_inputs() or [self.on_test_signal()]
        return hashlib.sha256(b"".join([content, *(part.tobytes() for part in parts)])).hexdigest()[:32]

    def on_test_signal(self) -> np.ndarray:
        """The features of two seconds of noise that swells from silence to full scale."""
        size = 2 * self.sample_rate
        with tf.init_scope(), tf.device("/CPU:0"):
            return self(np.random.default_rng(0).uniform(-1, 1, size) * np.linspace(0, 1, size) ** 4).numpy()

    def backend_batch(self, ops: Any, waveforms: Any, lengths: Any) -> tuple[Any, Any]:
        """The features and their lengths in `keras.ops`, for a model on JAX or torch."""
        raise ValueError(
            f"{type(self).__name__} is written in TensorFlow's ops, which this Keras back end cannot run. "
            "Give it to the pipeline as features, and feed the model with those."
        )

    def clean_batch(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        """`stock_batch` with the frames that `num_frames` promises, and zeros after each row's own."""
        width = tf.shape(waveforms)[1]
        frames = tf.cast(self.num_frames(width), tf.int32)
        waveforms = tf.pad(waveforms, [[0, 0], [0, tf.maximum(self._first_frame_samples - width, 0)]])
        features = tf.cast(on_any_device(self.stock_batch, waveforms, lengths), tf.float32)
        if features.shape.rank not in (None, 2 + len(self.frame_shape)):
            raise ValueError(f"{type(self).__name__} has to give [batch, frames, bins], but gives {features.shape}.")
        message = f"{type(self).__name__}.num_frames promises more frames than stock_batch gives. Make them agree."
        with checked(tf.shape(features)[1] >= frames, message):
            features = features[:, :frames]
        if lengths is None:
            return features
        real = tf.range(frames)[None, :] < tf.cast(self.num_frames(lengths), tf.int32)[:, None]
        for _ in self.frame_shape:
            real = tf.expand_dims(real, -1)
        return tf.where(real, features, 0.0)

    @cached_property
    def _first_frame_samples(self) -> int:
        second, third = self.samples_for(2), self.samples_for(3)
        return 2 * second - third if second and third else 0

    @traced
    def __call__(self, waveform: Any) -> tf.Tensor:
        """`[samples]` to `[frames, num_bins]`, in stock ops, which run on any device and in any saved graph."""
        return self.clean_batch(as_waveform(waveform)[None], None)[0]

    @traced
    def batch(self, waveforms: Any, lengths: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Padded `[B, samples]` and their lengths to `[B, frames, num_bins]`, padded with zeros, and theirs.

        This takes the native kernel where there is one.
        """
        waveforms = tf.ensure_shape(tf.convert_to_tensor(waveforms, tf.float32), [None, None])
        lengths = tf.cast(lengths, tf.int32)
        if (library := native_here()) and (inputs := self.kernel_inputs()):

            @tf.custom_gradient
            def natively(waveforms: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
                features = library.ops.tfaudio_features(waveforms, lengths, *inputs)
                return features, lambda upstream: self._gradient(waveforms, lengths, upstream)

            features = natively(waveforms)
        else:
            features = self.clean_batch(waveforms, lengths)
        return tf.ensure_shape(features, [None, None, *self.frame_shape]), self.num_frames(lengths)

    def _gradient(self, waveforms: tf.Tensor, lengths: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
        """The kernel has none, so it is that of its twin."""
        with tf.GradientTape() as tape:
            tape.watch(waveforms)
            features = self.stock_batch(waveforms, lengths)
        return tape.gradient(features, waveforms, upstream)
