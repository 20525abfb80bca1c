"""Which classes are active in each frame, and the frames that alignments have too."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..corpus.corpus import Corpus
from ..frontends.base import FrontEnd
from .events import TICKS, Events, events_of
from .names import checked_names, in_order
from .target import Lookup, Rows, Setup, Target


def checked_hop(hop_seconds: float | None) -> float | None:
    return None if hop_seconds is None else arguments.number("hop_seconds", hop_seconds, 1e-6, 3600)


class Hops:
    """A frame for each time `(t + 1/2) * hop_seconds` inside the row. Its methods are those of a front end."""

    def __init__(self, hop_seconds: float, sample_rate: int) -> None:
        self._seconds, self._samples = hop_seconds, round(hop_seconds * sample_rate, 6)

    def num_frames(self, num_samples: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.math.ceil(tf.cast(num_samples, tf.float64) / self._samples - (0.5 + 1e-9)), tf.int64)

    def frame_seconds(self, num_frames: tf.Tensor) -> tf.Tensor:
        return (tf.cast(tf.range(num_frames), tf.float64) + 0.5) * np.float64(self._seconds)


Frames = Hops | FrontEnd


class FrameLabels(Target):
    """float32 `[B, frames, classes]`, with 1 where an event of the class covers the frame's time.

    Args:
        hop_seconds: There is a frame for each time `(t + 1/2) * hop_seconds` inside the row as it is delivered.
            With None, there is one for each frame of the pipeline's features, at its centre.
    """

    type_name = "FrameLabels"
    timed = True

    def __init__(self, names: Iterable[Any], hop_seconds: float | None = None) -> None:
        self.names, self.hop_seconds, self.field = checked_names(names), checked_hop(hop_seconds), "events"

    @classmethod
    def from_corpus(cls, corpus: Corpus, hop_seconds: float | None = None) -> "FrameLabels":
        """The labels of the corpus's events, sorted; as numbers if they all are."""
        return cls(in_order(events_of(corpus).names), hop_seconds)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"names": self.names, "hop_seconds": self.hop_seconds}

    def __len__(self) -> int:
        return len(self.names)

    def bind(self, setup: Setup) -> Lookup:
        frames = Hops(self.hop_seconds, setup.sample_rate) if self.hop_seconds else setup.features
        if frames is None:
            raise ValueError("FrameLabels needs hop_seconds, unless features is a front end such as LogMel(80).")
        return _FrameLookup(len(self), Events(self.names, setup), frames)


class _FrameLookup(Lookup):
    follows_audio = True

    def __init__(self, count: int, events: Events, frames: Frames) -> None:
        self._count, self._events, self._frames, self.failures = count, events, frames, events.failures

    def lengths(self, index: tf.Tensor, keys: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        return tf.cast(self._frames.num_frames(samples), tf.int64)

    def __call__(self, rows: Rows) -> tf.Tensor:
        """The rows lie one after another on one axis. Each frame takes the state after the last border before it."""
        held, size = self._events.held(rows), tf.size(rows.index, tf.int64)
        origins = tf.cast(tf.range(size), tf.float64) * self._events.reach
        borders = tf.concat([held.starts, held.ends], 0) + tf.tile(tf.gather(origins, held.rows), [2])
        negated, order = tf.math.top_k(-borders, tf.size(borders))
        starting = tf.one_hot(held.classes, self._count)
        states = tf.cumsum(tf.pad(tf.gather(tf.concat([starting, -starting], 0), order), [[1, 0], [0, 0]]))
        ticks = rows.timeline.source(self._frames.frame_seconds(rows.width)) * TICKS + (origins[:, None] + 0.5)
        inside = (tf.range(rows.width) < rows.lengths[:, None]) & tf.equal(ticks, ticks)
        ticks = tf.reshape(tf.where(inside, ticks, np.float64(-1)), [1, -1])
        passed = tf.raw_ops.UpperBound(sorted_inputs=tf.concat([-negated, [np.inf]], 0)[None], values=ticks)
        labels = tf.raw_ops.Gather(params=tf.minimum(states, 1), indices=tf.reshape(passed, [size, rows.width]))
        return tf.ensure_shape(labels, [None, None, self._count])

    def digest(self) -> str:
        return self._events.digest()
