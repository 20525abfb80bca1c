"""A graph that takes the bytes of a WAV file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from ..ops.library import traced
from ..ops.resample import stock_resample
from ..plan.lengths import resampled_length
from .graph import Graph, Outputs


@dataclass(frozen=True, kw_only=True)
class WavGraph(Graph):
    """One file of 16-bit samples, at any rate. It takes `channel`, or the mean of the channels."""

    channel: int | None = None

    def function(self) -> Any:
        return tf.function(self._serve_file, [tf.TensorSpec(None, tf.string, "wav")])

    def inputs(self, waveforms: np.ndarray, lengths: np.ndarray) -> dict[str, Any]:
        channels = np.repeat(waveforms.T, (self.channel or 0) + 1, axis=1)
        return {"wav": tf.audio.encode_wav(channels, self.sample_rate).numpy()}

    @traced
    def _serve_file(self, wav: tf.Tensor) -> Outputs:
        samples, rate = tf.audio.decode_wav(tf.reshape(wav, []))
        mono = tf.reduce_mean(samples, 1) if self.channel is None else samples[:, self.channel]
        up, down = tf.constant(self.sample_rate, tf.int64), tf.cast(rate, tf.int64)
        mono = stock_resample(mono, up, down, resampled_length(tf.size(mono, tf.int64), up, down))
        return self.serve(tf.reshape(mono, [1, -1]))
