"""What the pipeline knows of a front end."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import tensorflow as tf

from ..ops.library import native_here, traced
from ..ops.resample import as_waveform


class FrontEnd(ABC):
    """Waveforms to features. An utterance's features never depend on what it is batched with.

    A front end of your own sets the two attributes and defines `num_frames`, `stock_batch` and `get_config`.

    Attributes:
        sample_rate: Of the waveforms that it takes.
        num_bins: The values in each frame.
    """

    sample_rate: int
    num_bins: int

    @abstractmethod
    def num_frames(self, num_samples: Any) -> tf.Tensor:
        """At least 1, also for 0 samples."""

    @abstractmethod
    def stock_batch(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        """float32 `[B, samples]` to `[B, frames, num_bins]`, padded with zeros, in stock ops.

        `lengths` is int32 `[B]`, or None where every row is full.
        """

    @abstractmethod
    def get_config(self) -> dict[str, Any]:
        """Every setting, as JSON can hold it."""

    def kernel_inputs(self) -> tuple[np.ndarray, ...]:
        """What the native ops need to compute it; nothing if they cannot."""
        return ()

    @traced
    def __call__(self, waveform: Any) -> tf.Tensor:
        """`[samples]` to `[frames, num_bins]`, in stock ops, which run on any device and in any saved graph."""
        return self.stock_batch(as_waveform(waveform)[None], None)[0]

    @traced
    def batch(self, waveforms: Any, lengths: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Padded `[B, samples]` and their lengths to `[B, frames, num_bins]`, padded with zeros, and theirs.

        This takes the native kernel where there is one.
        """
        waveforms = tf.ensure_shape(tf.convert_to_tensor(waveforms, tf.float32), [None, None])
        lengths = tf.cast(lengths, tf.int32)
        if (library := native_here()) and (inputs := self.kernel_inputs()):
            features = library.ops.tfaudio_features(waveforms, lengths, *inputs)
        else:
            features = self.stock_batch(waveforms, lengths)
        return tf.ensure_shape(features, [None, None, self.num_bins]), self.num_frames(lengths)
