"""A graph that takes a signal chunk by chunk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from ..frontends.layer import FLOAT_SCOPE
from ..frontends.mel import MelFrontEnd
from ..frontends.waveform import Waveform
from ..ops.library import traced
from ..ops.streaming import Stage, feature_stage, resampling_stage
from .graph import Graph, Outputs

_CHUNK_ENDS = (1, 38, 201, 202, 1500, 4999)  # where the check cuts its signals


@dataclass(frozen=True, kw_only=True)
class StreamingGraph(Graph):
    """The state holds that of each stage, and then the latest frames for a model, which start as silence."""

    def __post_init__(self) -> None:
        front_end, cause = self.front_end, None
        if front_end is None:
            cause = "it needs a front end ahead of the model, not inside it: export(front_end, path, model=model)"
        elif not isinstance(front_end, MelFrontEnd | Waveform) or front_end.is_overridden:
            cause = f"{front_end!r} is code of your own, whose frames may depend on the whole utterance"
        elif isinstance(front_end, Waveform) and front_end.normalize:
            cause = "Waveform normalises by utterance, and so needs all of it"
        elif isinstance(front_end, MelFrontEnd) and (step := front_end.recipe.needs_whole):
            cause = (
                f"{type(front_end).__name__} {step}, and so needs the whole utterance. Train without that step: MFCC "
                "has top_db=None, and Statistics normalise a stream too"
            )
        elif self.model and self.model.shape[1] is None:
            cause = (
                f"{self.model.name} takes whole utterances. Give its keras.Input a fixed number of frames, which is "
                "then slid over the stream, or export the front end alone"
            )
        if cause:
            raise ValueError(f"The graph cannot stream: {cause}.")

    @cached_property
    def _stages(self) -> list[Stage]:
        stages = [feature_stage(self.front_end.recipe)] if isinstance(self.front_end, MelFrontEnd) else []
        if self.input_rate and self.sample_rate and self.input_rate != self.sample_rate:
            stages.insert(0, resampling_stage(self.input_rate, self.sample_rate))
        return stages

    @cached_property
    def _silence(self) -> np.ndarray:
        """The frames that the model sees before the stream begins."""
        assert self.front_end is not None
        with tf.init_scope():
            frame = self.front_end.batch(np.zeros((1, 1)), [0])[0][:, :1].numpy()
        return np.repeat(frame, self.model.shape[1] if self.model else 0, axis=1)

    @cached_property
    def _first_state(self) -> np.ndarray:
        zeros = np.zeros(sum(stage.state_size for stage in self._stages) or 1, np.float32)
        return np.concatenate([zeros, self._silence.ravel()])

    def function(self) -> Any:
        return tf.function(self._step, [tf.TensorSpec([self.rows, None], name=name) for name in ("waveform", "state")])

    def inputs(self, waveforms: np.ndarray, lengths: np.ndarray) -> dict[str, Any]:
        return {"waveform": waveforms, "state": np.tile(self._first_state, (len(waveforms), 1))}

    def run(self, run: Any, waveforms: np.ndarray, lengths: np.ndarray) -> Outputs:
        outputs, features = {"state": waveforms[:, :0]}, []
        for chunk in (*(each for each in np.split(waveforms, _CHUNK_ENDS, axis=1) if each.size), waveforms[:, :0]):
            outputs = run(waveform=chunk, state=outputs["state"])
            features.append(outputs["features"])
        return outputs | {"features": np.concatenate(features, axis=1)}

    def _is_last(self, chunk: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        """An empty chunk ends a stream that has frames left to give, and changes nothing in any other."""
        if not self._stages:
            return tf.constant(False)
        recipe, seen = self._stages[0].recipe, state[0, 0]
        is_due = seen > 0 if recipe.margins[1] else (seen > 0) & (seen < recipe.min_samples)
        return is_due & tf.equal(tf.shape(chunk)[1], 0)

    @traced
    def _step(self, waveform: tf.Tensor, state: tf.Tensor) -> Outputs:
        with tf.name_scope(FLOAT_SCOPE):
            rows, size = tf.shape(waveform)[0], len(self._first_state)
            first = tf.tile(self._first_state[None], [rows, 1])
            state = tf.concat([state, first], 1)[:, :size]
            last, signal, parts, start = self._is_last(waveform, state), waveform, list[tf.Tensor](), 0
            for stage in self._stages:
                signal, part = stage(signal, state[:, start : start + stage.state_size], last)
                parts, start = [*parts, part], start + stage.state_size
            parts = parts or [state[:, :1]]
            if self.model:
                shape = self._silence.shape[1:]
                earlier = tf.reshape(state[:, size - self._silence.size :], [rows, *shape])
                latest = tf.concat([earlier, signal], 1)[:, -shape[0] :]
                parts.append(tf.reshape(latest, [rows, -1]))
            state = tf.where(last, first, tf.concat(parts, 1))
            # TFLite's interpreter cannot hand out an empty slice, but can an empty result of arithmetic.
            signal = tf.maximum(signal, tf.float32.min)
        return (self.outputs(latest, None) if self.model else {}) | {"features": signal, "state": state}

    def as_in_training(self, waveforms: np.ndarray, lengths: np.ndarray) -> Outputs:
        assert self.front_end is not None
        features, outputs = self.front_end.batch(waveforms, lengths)[0].numpy(), {}
        if self.model:
            latest = np.concatenate([np.repeat(self._silence, len(features), axis=0), features], axis=1)
            outputs = self.outputs(tf.constant(latest[:, -self._silence.shape[1] :]), None)
        return {name: np.asarray(values) for name, values in outputs.items()} | {"features": features}
