"""A function of one's own as a front end.

Batches are planned before any audio is read, so the number of frames has to follow from the number of samples. The
rule is found by trying the function on noise of several lengths, and each utterance is then checked against it.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from .. import arguments
from ..audio.limits import MAX_RATE
from ..ops.stock_features import has_all_ops
from .base import FrontEnd, checked, on_any_device

_LONGEST_SECONDS = 60  # that is tried
_SIGNATURE = [tf.TensorSpec([None], tf.float32)]
_REMEDY = "Subclass tad.FrontEnd, and define num_frames."


class Rule(NamedTuple):
    """`n` samples give `(n + offset) // hop` frames, within `[fewest, most]`. It takes no fewer than `shortest`."""

    shortest: int
    hop: int
    offset: int
    fewest: int
    most: int

    def frames(self, num_samples: Any, ops: Any) -> Any:
        return ops.minimum(ops.maximum((num_samples + self.offset) // self.hop, self.fewest), self.most)


def _first_above(count: Callable[[int], int], start: int, stop: int) -> int:
    """The first length after `start` that gives more frames, or `stop`. Short lengths are cheap, so they come first."""
    step = 1
    while start + step < stop and count(start + step) <= count(start):
        step *= 2
    return bisect_left(range(stop), count(start) + 1, start + step // 2, min(start + step, stop), key=count)


def _find_rule(count: Callable[[int], int], longest: int) -> Rule:
    shortest = longest // 6
    while shortest > 1 and count(shortest // 2):
        shortest //= 2
    shortest = bisect_left(range(shortest), 1, shortest // 2 + 1, key=lambda size: min(count(size), 1))
    step = _first_above(count, shortest, longest)
    if step == longest:
        return Rule(shortest, 1, 0, count(shortest), count(shortest))
    hop = _first_above(count, step, longest) - step
    rule = Rule(shortest, hop, count(step) * hop - step, count(shortest), 2**31 - 1)
    return rule._replace(most=count(longest)) if count(longest) == count(longest // 10 * 9) > count(step) else rule


class FunctionFrontEnd(FrontEnd):
    """Applies a function to each utterance without its padding. One too short for a frame is filled up with silence.

    Args:
        function: A TensorFlow function or Keras layer from `[samples]` to `[frames, ...]`. A Keras model with a
            `keras.Input` is given a batch of one row.
    """

    def __init__(self, function: Callable[..., Any], *, sample_rate: int = 16000) -> None:
        self.function, self.sample_rate = function, arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
        self._name = getattr(function, "__name__", type(function).__name__)
        longest = _LONGEST_SECONDS * self.sample_rate
        noise = np.random.default_rng(0).uniform(-0.5, 0.5, longest).astype(np.float32)
        with tf.init_scope():
            self._apply(tf.constant(noise[: 10 * self.sample_rate]))  # builds a layer, and shows its own errors
            self._frame_shape = self._shape_of_frames(noise)
            count = cache(lambda size: self._count(noise[:size]))
            self._rule = _find_rule(count, longest)
            sizes = np.geomspace(self._rule.shortest, longest, 12).astype(int).clip(self._rule.shortest).tolist()
            if wrong := [size for size in sizes if count(size) != self._rule.frames(size, np)]:
                raise ValueError(
                    f"The frames of {self._name} do not come at a fixed hop: {wrong[0]} samples give "
                    f"{count(wrong[0])}, where {self._rule.frames(wrong[0], np)} were expected. {_REMEDY}"
                )
        self.num_bins = math.prod(self._frame_shape)
        self.padded_samples = self._rule.shortest

    def _apply(self, waveform: tf.Tensor) -> tf.Tensor:
        if inputs := getattr(self.function, "inputs", None):
            features = self.function(tf.reshape(waveform, [1, -1, 1][: len(inputs[0].shape)]))[0]
        else:
            features = self.function(waveform)
        if not tf.is_tensor(features) or features.shape.rank == 0 or features.dtype.is_complex:
            raise ValueError(
                f"{self._name} has to give one real TensorFlow tensor [frames, ...], but gives {features!r:.200}."
            )
        return tf.cast(features, tf.float32)

    @cached_property
    def _traced(self) -> Callable[..., tf.Tensor]:
        return tf.function(self._apply, _SIGNATURE)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_traced"}

    def _shape_of_frames(self, noise: np.ndarray) -> tuple[int, ...]:
        short, long = (tuple(self._traced(noise[: seconds * self.sample_rate]).shape) for seconds in (7, 10))
        if short[1:] != long[1:]:
            raise ValueError(
                f"{self._name} has to give [frames, ...], but gives the shape {short} for 7 seconds and {long} for 10. "
                "Transpose it, so that time comes first."
            )
        return long[1:]

    def _count(self, waveform: np.ndarray) -> int:
        """0 where the waveform is too short, which ops answer with an error or with any shape."""
        try:
            shape = tuple(self._traced(waveform).shape)
        except tf.errors.InvalidArgumentError:
            return 0
        return shape[0] if shape[1:] == self._frame_shape else 0

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self._frame_shape

    def num_frames(self, num_samples: Any) -> tf.Tensor:
        return self._rule.frames(tf.convert_to_tensor(num_samples), tf)

    def frames_for(self, num_samples: int) -> int:
        return int(self._rule.frames(num_samples, np))

    def _row(self, waveform: tf.Tensor, frames: tf.Tensor) -> tf.Tensor:
        size = tf.size(waveform)
        features = self._traced(tf.pad(waveform, [[0, tf.maximum(self._rule.shortest - size, 0)]]))
        given, expected = tf.shape(features)[0], self.num_frames(size)
        message = f"{self._name} gives another number of frames than for noise of that length. {_REMEDY}"
        with checked(tf.equal(given, expected), message):
            features = tf.reshape(features, [-1, *self._frame_shape])
        return tf.pad(features, [[0, frames - expected]] + [[0, 0]] * len(self._frame_shape))

    def stock_batch(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        frames = self.num_frames(width := tf.shape(waveforms)[1])
        if not has_all_ops.get():  # such a graph has one row, and no loop
            return tf.expand_dims(self._row(waveforms[0, : width if lengths is None else lengths[0]], frames), 0)

        def row(pair: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
            waveform, length = pair
            filler = tf.zeros([frames, *self._frame_shape])
            return tf.cond(length > 0, lambda: self._row(waveform[:length], frames), lambda: filler)

        lengths = tf.fill(tf.shape(waveforms)[:1], width) if lengths is None else lengths
        return tf.map_fn(row, (waveforms, lengths), fn_output_signature=tf.float32, parallel_iterations=1)

    def clean_batch(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        return on_any_device(self.stock_batch, waveforms, lengths)

    def get_config(self) -> dict[str, Any]:
        shape = {"frame_shape": list(self._frame_shape), "frames": list(self._rule)}
        return {"name": "function", "class": self._name, "sample_rate": self.sample_rate, **shape}

    def __repr__(self) -> str:
        return f"front_end({self._name}, sample_rate={self.sample_rate})"
