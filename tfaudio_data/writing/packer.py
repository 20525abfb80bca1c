"""One utterance, from its source's audio to what a shard stores."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ..audio.decoding import decode
from ..audio.limits import AudioError
from ..errors import Problem, warn
from . import codecs
from .item import Item
from .packed import Features, Packed

_CHANGES = {
    "floats": "were too loud or too quiet for FLAC's integers, and were stored as WAV of floats",
    "recoded": "had no file of their own to copy, and were stored as FLAC",
    "opus": "had a rate that Opus lacks, and were resampled to the next that it has",
}


def _extractor(front_end: Any) -> Callable[[np.ndarray, int], Features]:
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32)], autograph=False)
    def graph(waveform: tf.Tensor) -> tf.Tensor:
        with tf.device("/CPU:0"):
            return front_end.batch(waveform[None], [tf.size(waveform)])[0][0]

    traced, name = graph.get_concrete_function(), front_end.get_config().get("name", type(front_end).__name__)
    hop = round(front_end.frame_grid[1])

    def extract(samples: np.ndarray, rate: int) -> Features:
        waveform = samples.mean(axis=1, keepdims=True)
        if rate != front_end.sample_rate:
            waveform = codecs.resampled(waveform, rate, front_end.sample_rate)
        return Features(traced(tf.constant(waveform[:, 0])).numpy(), name, hop / front_end.sample_rate)

    return extract


class Packer:
    """Called from many threads. `features` is None, "stored" or a front end."""

    def __init__(self, codec: str, allow_24_bits: bool, sample_rate: int | None, features: Any) -> None:
        self.codec, self._allow_24_bits, self._rate, self._features = codec, allow_24_bits, sample_rate, features
        self.has_features = features is not None
        self._extract = None if features in (None, "stored") else _extractor(features)
        self._changes: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._lock = threading.Lock()

    def __call__(self, item: Item) -> Packed | Problem:
        try:
            further = {name: self._pack(each, None) for name, each in item.audio_fields.items()}
            return self._pack(item, self._features)._replace(audio_fields=further)
        except AudioError as error:
            return Problem(item.id, item.place, str(error))

    def report(self) -> None:
        """Warns of each kind of change to the audio that was not asked for."""
        for change, count in self._changes.items():
            warn(f'{count} utterance(s), such as "{self._examples[change]}", {_CHANGES[change]}.')

    def _note(self, change: str, item: Item) -> None:
        with self._lock:
            self._changes[change] += 1
            self._examples.setdefault(change, item.id)

    def _pack(self, item: Item, wanted_features: Any) -> Packed:
        # Also what is only copied gets decoded, so that no damage moves into a shard.
        samples, rate_in = item.load()
        codec, rate = self.codec, self._rate or round(rate_in / item.speed)
        data = item.encoded() if codec == "copy" and rate == rate_in else None
        if not (data and (suffix := codecs.suffix_of(data))):
            if codec == "copy":
                codec = "flac" if samples.shape[1] <= 8 else "wav"
                self._note("recoded", item)
            if codec == "opus" and rate not in codecs.OPUS_RATES:
                rate = codecs.opus_rate(rate)
                self._note("opus", item)
            if rate != rate_in:
                samples = codecs.resampled(samples, rate_in, rate)
            data, suffix = codecs.encode(samples, rate, codec, self._allow_24_bits)
            if suffix != codec:
                self._note("floats", item)
        features = self._features_of(item, data, len(samples) / rate) if wanted_features else None
        return Packed(item.id, item.text, item.fields, data, suffix, len(samples), rate, samples.shape[1], features)

    def _features_of(self, item: Item, data: bytes, seconds: float) -> Features:
        if not self._extract:
            if (values := item.features()) is None:
                raise AudioError("has no stored features")
            values = np.ascontiguousarray(values, np.float32)
            return Features(values, "stored", item.frame_shift or round(seconds / max(1, len(values)), 3))
        # Of the audio as it is stored, so that they are the features that a pipeline would compute from the shard.
        return self._extract(*decode(data))
