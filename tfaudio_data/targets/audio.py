"""Audio as a target: the utterance's own without what corrupts it, or an audio field."""

from typing import Any

import numpy as np
import tensorflow as tf

from ..frontends.base import FrontEnd
from ..frontends.names import front_end
from ..index.pages import content_digest
from .target import Lookup, Rows, Setup, Target


class Audio(Target):
    """float32 `[B, samples]`, or features. It follows all that changes the input's time, pitch or level.

    Args:
        field: An audio field. With None it is the utterance's own audio, which under `Noise` is the clean speech.
        features: As in `Pipeline`.
    """

    type_name = "Audio"
    timed = True

    def __init__(self, field: str | None = None, features: Any = None) -> None:
        if not (field is None or isinstance(field, str)):
            raise ValueError(f"field must be None or the name of an audio field, but is {field!r}.")
        if not (features is None or isinstance(features, str) or callable(features)) or isinstance(features, type):
            raise ValueError(f"features must be None or a front end such as LogMel(80), but is {features!r}.")
        self.field, self.features, self.audio_fields = field, features, (field,)

    def get_config(self) -> dict[str, Any]:
        features = self.features.get_config() if isinstance(self.features, FrontEnd) else self.features
        features = getattr(features, "__name__", type(features).__name__) if callable(features) else features
        return super().get_config() | {"field": self.field, "features": features}

    def bind(self, setup: Setup) -> Lookup:
        features, rate = self.features, setup.sample_rate
        if not (features is None or isinstance(features, FrontEnd)):
            features = front_end(features, sample_rate=rate)
        if features is not None and features.sample_rate != rate:
            raise ValueError(
                f"Audio's features are made for {features.sample_rate} Hz, but the pipeline's sample_rate is {rate}. "
                "Give both the same."
            )
        return _AudioLookup(self.field, features, setup)


class _AudioLookup(Lookup):
    follows_audio = True

    def __init__(self, field: str | None, features: FrontEnd | None, setup: Setup) -> None:
        self._field, self._features = field, features
        self._stream = setup.index if field is None else setup.index.audio_stream(field)

    def lengths(self, index: tf.Tensor, keys: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        return tf.cast(self._features.num_frames(samples), tf.int64) if self._features else samples

    def __call__(self, rows: Rows) -> tf.Tensor:
        audio, features = rows.audio[self._field], self._features
        if features is None:
            return audio
        samples = tf.where(rows.usable, rows.timeline.samples, 0)
        if audio.shape.rank == 2:
            return features.batch(audio, samples)[0]
        return tf.stack([features.batch(channel, samples)[0] for channel in tf.unstack(audio, axis=2)], axis=-1)

    def digest(self) -> str:
        """Of what tells the field's files apart without their paths."""
        columns = (self._stream[name] for name in ("num_samples", "sample_rate", "start", "channel"))
        return content_digest(*columns, dtype=np.int64)[:12]
