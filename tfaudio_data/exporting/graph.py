"""What is exported: resampling, a front end and a model, in a row, each of them optional."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from ..frontends.base import FrontEnd
from ..ops.resample import resample, stock_resample_batch
from ..plan.lengths import resampled_length
from .models import Model

Outputs = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Graph:
    """The graph, and what training computes in its place.

    Attributes:
        front_end: The one ahead of the model. A model may hold its own instead.
        sample_rate: What the front end or the model takes. It is unknown for a bare model of waveforms.
    """

    front_end: FrontEnd | None
    model: Model | None
    sample_rate: int | None
    input_rate: int | None
    lengths: bool

    @property
    def rows(self) -> int | None:
        """The batch size, if the model fixes it."""
        return self.model.shape[0] if self.model else None

    @property
    def num_samples(self) -> int | None:
        """An input length that fits a model which fixes its own."""
        size, front_end = self.model.shape[1] if self.model else None, self.front_end
        if size is None:
            return None

        def model_size(count: int) -> int:
            count = resampled_length(count, self.sample_rate or 1, self.input_rate or 1)
            return int(front_end.num_frames(np.int64(count))) if front_end else count

        return bisect_left(range(2**31), size, key=model_size)

    def function(self) -> Any:
        """The `tf.function` to export, in stock ops."""
        fixed = self.front_end is None and self.input_rate == self.sample_rate
        specs = [tf.TensorSpec([self.rows, self.num_samples if fixed else None], tf.float32, "waveform")]
        specs += [tf.TensorSpec([self.rows], tf.int32, "lengths")] * self.lengths
        return tf.function(self._serve, specs)

    @tf.autograph.experimental.do_not_convert
    def _serve(self, waveform: tf.Tensor, lengths: tf.Tensor | None = None) -> Outputs:
        if lengths is not None:
            lengths = tf.minimum(tf.maximum(lengths, 0), tf.shape(waveform)[1])
        if self.input_rate and self.sample_rate:
            waveform, lengths = stock_resample_batch(waveform, lengths, self.input_rate, self.sample_rate)
        if self.front_end is None:
            return self._outputs(waveform, lengths)
        frames = None if lengths is None else self.front_end.num_frames(lengths)
        return self._outputs(self.front_end.clean_batch(waveform, lengths), frames)

    def _outputs(self, signal: tf.Tensor, lengths: tf.Tensor | None) -> Outputs:
        outputs = self.model(signal, lengths) if self.model else {"features": signal}
        return {"feature_lengths": lengths} | outputs if self.lengths and self.front_end else outputs

    def loaded(self, waveforms: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The padded batch that a pipeline makes of these waveforms: it resamples each on its own."""
        rows = [row[:length] for row, length in zip(waveforms, lengths, strict=True)]
        if self.input_rate != self.sample_rate:
            rows = [resample(row, self.input_rate, self.sample_rate).numpy() for row in rows]
        lengths = np.array([len(row) for row in rows], np.int32)
        return np.stack([np.pad(row, (0, lengths.max() - len(row))) for row in rows]), lengths

    def as_in_training(self, waveforms: np.ndarray, lengths: np.ndarray) -> Outputs:
        """The outputs for a `loaded` batch, with the native kernel as in a pipeline, and the model run by Keras."""
        if self.front_end:
            waveforms, lengths = self.front_end.batch(waveforms, lengths)
        return {name: np.asarray(values) for name, values in self._outputs(waveforms, lengths).items()}
