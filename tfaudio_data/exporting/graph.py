"""What is exported: resampling, a fixed length, a front end, a model and its classes' names, each of them optional."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..frontends.base import FrontEnd
from ..frontends.layer import FLOAT_SCOPE
from ..ops.library import traced
from ..ops.resample import resample, stock_resample_batch
from ..ops.stock_features import without_padding
from .models import Model

Outputs = dict[str, Any]


class Clip(NamedTuple):
    """The lengths that a model takes. Other waveforms are cut, or filled up with silence or in a loop."""

    shortest: int
    longest: int
    centred: bool = False
    loops: bool = False

    def __call__(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        rows, width = tf.shape(waveforms)[0], tf.shape(waveforms)[1]
        size = tf.minimum(tf.maximum(width, self.shortest), self.longest)
        padded = tf.pad(without_padding(waveforms, lengths), [[0, 0], [0, size]])
        if not (self.centred or self.loops):
            return padded[:, :size]
        own = tf.fill([rows, 1], width) if lengths is None else lengths[:, None]
        places = tf.range(size)[None, :] + tf.maximum(own - size, 0) // 2 * int(self.centred)
        places = places % tf.maximum(own, 1) if self.loops else places
        return tf.gather(tf.reshape(padded, [-1]), places + tf.range(rows)[:, None] * (width + size))


@dataclass(frozen=True, kw_only=True)
class Graph:
    """The graph from waveforms, and what training computes in its place.

    Attributes:
        front_end: The one ahead of the model. A model may hold its own instead.
        sample_rate: What the front end or the model takes. It is unknown for a bare model of waveforms.
        rows: The batch size, if it is fixed.
        num_samples: The length of `waveform`, if it is fixed.
        names: Of the model's classes.
    """

    front_end: FrontEnd | None
    model: Model | None
    sample_rate: int | None
    input_rate: int | None
    lengths: bool
    rows: int | None
    num_samples: int | None = None
    clip: Clip | None = None
    names: tuple[str, ...] = ()

    def function(self) -> Any:
        """The `tf.function` to export, in stock ops."""
        specs = [tf.TensorSpec([self.rows, self.num_samples], tf.float32, "waveform")]
        specs += [tf.TensorSpec([self.rows], tf.int32, "lengths")] * self.lengths
        return tf.function(self.serve, specs)

    def run(self, run: Any, waveforms: np.ndarray, lengths: np.ndarray) -> Outputs:
        """What the written graph gives for whole waveforms."""
        return run(**self.inputs(waveforms, lengths))

    def inputs(self, waveforms: np.ndarray, lengths: np.ndarray) -> dict[str, Any]:
        return {"waveform": waveforms} | ({"lengths": lengths} if self.lengths else {})

    @traced
    def serve(self, waveform: tf.Tensor, lengths: tf.Tensor | None = None) -> Outputs:
        with tf.name_scope(FLOAT_SCOPE):
            if lengths is not None:
                lengths = tf.minimum(tf.maximum(lengths, 0), tf.shape(waveform)[1])
            if self.input_rate and self.sample_rate:
                waveform, lengths = stock_resample_batch(waveform, lengths, self.input_rate, self.sample_rate)
            signal, lengths = self._clipped(waveform, lengths)
            if self.front_end:
                signal = self.front_end.clean_batch(signal, lengths)
                lengths = None if lengths is None else self.front_end.num_frames(lengths)
        return self.outputs(signal, lengths)

    def _clipped(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor | None]:
        """What fills a waveform up counts as audio, as it does in training."""
        if self.clip is None:
            return waveforms, lengths
        waveforms = self.clip(waveforms, lengths)
        return waveforms, None if lengths is None else tf.zeros_like(lengths) + tf.shape(waveforms)[1]

    def outputs(self, signal: tf.Tensor, lengths: tf.Tensor | None) -> Outputs:
        """From what the model takes."""
        outputs = self.model(signal, lengths) if self.model else {"features": signal}
        if self.names:
            outputs["class_name"] = self._best_names(outputs)
        return {"feature_lengths": lengths} | outputs if self.lengths and self.front_end else outputs

    def _best_names(self, outputs: Outputs) -> tf.Tensor:
        scores = [each for each in outputs.values() if each.shape.rank > 1 and each.shape[-1] == len(self.names)]
        if len(scores) != 1:
            shapes = ", ".join(str(each.shape) for each in outputs.values())
            raise ValueError(f"names needs one output with a score for each of its {len(self.names)}, not {shapes}.")
        return tf.gather(self.names, tf.argmax(scores[0], -1))

    def loaded(self, waveforms: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The padded batch that a pipeline makes of these waveforms: it resamples each on its own."""
        rows = [row[:length] for row, length in zip(waveforms, lengths, strict=True)]
        if self.input_rate != self.sample_rate:
            rows = [resample(row, self.input_rate, self.sample_rate).numpy() for row in rows]
        lengths = np.array([len(row) for row in rows], np.int32)
        return np.stack([np.pad(row, (0, lengths.max() - len(row))) for row in rows]), lengths

    def as_in_training(self, waveforms: np.ndarray, lengths: np.ndarray) -> Outputs:
        """The outputs for a `loaded` batch, with the native kernel as in a pipeline, and the model run by Keras."""
        signal, sizes = self._clipped(tf.constant(waveforms), tf.constant(lengths))
        if self.front_end:
            signal, sizes = self.front_end.batch(signal, sizes)
        return {name: np.asarray(values) for name, values in self.outputs(signal, sizes).items()}
