"""A second corpus, of noise or of impulse responses, at the pipeline's sample rate."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..corpus import selection
from ..corpus.corpus import Corpus
from ..corpus.opening import open_corpus
from ..index.index import Index
from ..index.pages import content_digest
from ..ops.library import native, traced
from ..ops.resample import FILTER
from ..plan.lengths import resampled_length
from ..reader.mapped import mapped
from ..reader.reader import Reader
from ..reader.table import Column, Table, on_host
from .base import Augmentation, Context, below

MEMORY_BYTES = 256 << 20
CHUNK_SAMPLES = 1 << 22  # decoded at a time, padding included


def identities(index: Index) -> np.ndarray:
    """[2, clips]: each clip's position, and its shard's fingerprint. They do not depend on paths or on their order."""
    return np.stack([index["position"], np.repeat(index["fingerprint"].view(np.int64), index["shard_size"])])


def _held(samples: np.ndarray) -> Callable[[], tf.Tensor]:
    """Where it can, as a mapped file: a graph then holds only its name, and processes share its memory."""
    if (library := native()) and (path := mapped(samples, np.float32)):
        return lambda: tf.ensure_shape(library.ops.tfaudio_mapped_floats(path), [None])
    tensor = on_host(samples)
    return lambda: tensor


class Sounds:
    """Held in memory if it fits, and else read for each batch. The samples differ by rounding at most.

    Attributes:
        uses_python: Whether the graph needs Python to read it.
    """

    def __init__(self, index: Index, channel: int | None, memory_bytes: int, context: Context) -> None:
        selection.refuse_or_report(index.problems, context.on_error)
        selection.check_channel(index, np.ones(len(index), bool), channel)
        self._index, self._context, self._order = index, context, Column(np.lexsort(identities(index)))
        self._reader = Reader(
            Table(index),
            sample_rate=context.sample_rate,
            decoder="native" if context.native else "soundfile",
            on_error=context.on_error,
            channel=channel,
        )
        rates = index["sample_rate"].astype(np.int64)
        lengths = np.maximum(resampled_length(index["num_samples"].astype(np.int64), context.sample_rate, rates), 1)
        self._lengths, self._common_rates = Column(lengths), Column(np.gcd(rates, context.sample_rate))
        self._samples: Callable[[], tf.Tensor] | None = None
        if 4 * int(lengths.sum()) <= memory_bytes:
            self._starts = Column(np.cumsum(lengths) - lengths)
            with tf.init_scope(), tf.device("/CPU:0"):
                self._samples = _held(self._decode_all(lengths))
        self.uses_python = self._samples is None and self._reader.staging.uses_python

    @traced
    def _decode_all(self, lengths: np.ndarray) -> np.ndarray:
        samples, ends, problems = np.empty(lengths.sum(), np.float32), np.cumsum(lengths), []
        pending = np.argsort(-lengths)
        while len(pending):
            clips, pending = np.split(pending, [max(1, CHUNK_SAMPLES // lengths[pending[0]])])
            waveforms, errors = self._reader.load(self._reader.request(tf.constant(clips), tf.constant(lengths[clips])))
            for clip, waveform, error in zip(clips, waveforms.numpy(), errors.numpy(), strict=True):
                samples[ends[clip] - lengths[clip] : ends[clip]] = waveform[: lengths[clip]]
                if error:
                    problems.append(self._index.problem(clip, error.decode(errors="replace")))
        selection.refuse_or_report(problems, self._context.on_error)
        return samples

    def choose(self, uniform: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Equally likely clips, and their lengths."""
        clips = self._order(below(uniform, len(self._index)))
        return clips, self._lengths(clips)

    def ids(self, clips: tf.Tensor) -> tf.Tensor:
        return self._reader.table.ids(clips)

    def excerpts(
        self, clips: tf.Tensor, offsets: tf.Tensor, counts: tf.Tensor, wanted: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """A vector of samples, and where in it each wanted excerpt starts. A clip that fails is silent."""
        if self._samples is not None:
            return self._samples(), self._starts(clips) + offsets
        rates, sizes, starts = (
            self._reader.table.columns[name](clips) for name in ("sample_rate", "num_samples", "start")
        )
        # The span starts where samples of both rates coincide, and takes in all that the filter reaches.
        common = self._common_rates(clips)
        up, down = self._context.sample_rate // common, rates // common
        reach = int(FILTER[0] / FILTER[1] + 2) * ((up + down - 1) // down) * tf.cast(tf.not_equal(up, down), tf.int64)
        periods = tf.maximum(offsets - reach, 0) // up
        needed = tf.minimum(((offsets + counts + reach) * down + up - 1) // up, sizes) - periods * down
        offsets -= periods * up
        request = self._reader.request(clips, tf.where(wanted, offsets + counts, 0))
        span = {
            "start": tf.where(needed < sizes, tf.maximum(starts, 0) + periods * down, starts),
            "num_samples": needed,
        }
        waveforms, errors = self._reader.load(request._replace(records=request.records | span))
        rows, width = tf.unstack(tf.shape(waveforms, tf.int64), 2)
        with tf.control_dependencies([self._reader.report(clips, errors, "clip", "Nothing is mixed in for it.")]):
            return tf.reshape(waveforms, [-1]), tf.range(rows) * width + offsets


class FromCorpus(Augmentation):
    """An augmentation that draws from a corpus of its own. Pipelines with the same settings share its memory."""

    has_sounds = True

    def __init__(
        self, corpus: Any, channel: int | None, memory_bytes: int, probability: float, **settings: Any
    ) -> None:
        self._channel = None if channel is None else arguments.integer("channel", channel, 0)
        self._memory_bytes = int(arguments.number("memory_bytes", memory_bytes, 0))
        self.corpus = corpus if isinstance(corpus, Corpus) else open_corpus(corpus)
        self._sounds: dict[Context, Sounds] = {}
        known = identities(self.corpus._index)
        described = f"{len(self.corpus)} clips, {content_digest(known.T[np.lexsort(known)].ravel())[:12]}"
        super().__init__(probability, corpus=described, **settings, channel=self._channel)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sounds": {}}

    def prepare(self, context: Context) -> None:
        if context not in self._sounds:
            self._sounds[context] = Sounds(self.corpus._index, self._channel, self._memory_bytes, context)

    def reads_with_python(self, context: Context) -> bool:
        return self._sounds[context].uses_python
