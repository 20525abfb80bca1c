"""One stored label a frame, on the time line of the delivered row."""

import dataclasses

import numpy as np
import tensorflow as tf

from ..corpus.corpus import Corpus
from ..frontends.base import FrontEnd
from ..index.index import Index
from ..reader.table import Column
from .encoder import Encoder
from .frame_labels import Frames, Hops
from .lookup import EncoderLookup
from .target import Lookup, Rows, Setup

SLACK_FRAMES, SLACK_SECONDS = 3, 0.064  # either is what a front end's window and padding may add or take


def _once_each(index: Index, field: str) -> tuple[Index, np.ndarray]:
    """One of all the rows that share their fields, as windows do, and for each row which that is."""
    is_first = np.ones(len(index), bool)
    if field not in ("id", "text"):
        is_first[1:] = (np.diff(index.string_ends("fields")) != 0) | (np.diff(index["fields_sizes"]) != 0)
    if is_first.all():
        return index, np.arange(len(index))
    version = index.version and f"{index.version}/once"
    return dataclasses.replace(index.take(is_first), version=version), np.cumsum(is_first) - 1


def _are_its_frames(features: FrontEnd, hop_seconds: float, seconds: np.ndarray, counts: np.ndarray) -> bool:
    samples = np.round(seconds * features.sample_rate).astype(np.int64)
    has_hop = abs(features.frame_grid[1] - hop_seconds * features.sample_rate) < 1e-3
    return has_hop and bool((np.asarray(features.num_frames(samples)) == counts).all())


class AlignmentLookup(Lookup):
    """The frames are those of `Hops`, or the features' own where the corpus has a label for each of these."""

    follows_audio = True

    def __init__(self, encoder: Encoder, hop_seconds: float, setup: Setup) -> None:
        index, self._hop = setup.index, hop_seconds
        distinct, owners = _once_each(index, encoder.field)
        everything = np.ones(len(distinct), bool)
        self._labels = EncoderLookup(encoder, dataclasses.replace(setup, corpus=Corpus(distinct), keep=everything))
        assert self._labels.longest is not None
        counts, slack = self._labels.longest[owners].astype(np.int64), max(SLACK_FRAMES * hop_seconds, SLACK_SECONDS)
        seconds, starts = index["num_samples"] / index["sample_rate"], index["window_start"]
        # A window has the labels of its whole utterance, unless it was given its own.
        is_part = (starts >= 0) & (counts * hop_seconds >= starts + seconds - slack)
        fits = is_part | (np.abs(counts * hop_seconds - seconds) <= slack)
        self.failures = {
            row: self._labels.failures.get(owners[row])
            or f"lasts {seconds[row]:g} s, but has {counts[row]} labels of {hop_seconds:g} s in its {encoder.field}"
            for row in np.flatnonzero(setup.keep & ~(fits & (counts > 0))).tolist()
        }
        self._frames: Frames = Hops(hop_seconds, setup.sample_rate)
        self._first_centre, whole = hop_seconds / 2, setup.keep & fits & (counts > 0) & ~is_part
        if (
            setup.features
            and whole.any()
            and _are_its_frames(setup.features, hop_seconds, seconds[whole], counts[whole])
        ):
            self._frames, self._first_centre = setup.features, setup.features.frame_grid[0] / setup.sample_rate
        self._owners, self._counts = Column(owners), Column(counts)
        self._start_ns = Column(np.round(np.where(is_part, starts, 0) * 1e9).astype(np.int64))

    def lengths(self, index: tf.Tensor, keys: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        return tf.cast(self._frames.num_frames(samples), tf.int64)

    def __call__(self, rows: Rows) -> tf.Tensor:
        """Added silence has the label 0."""
        last = tf.cast(rows.timeline.samples, tf.float64)[:, None] - 1e-3
        # The first and the last of a front end's frames may have their centres just outside the row.
        centres = tf.maximum(self._frames.frame_seconds(rows.width), 0)
        seconds = rows.timeline.source(tf.minimum(centres, last / rows.timeline.sample_rate))
        seconds += tf.cast(self._start_ns(rows.index), tf.float64)[:, None] * 1e-9
        inside = (tf.range(rows.width) < rows.lengths[:, None]) & ~tf.math.is_nan(seconds)
        places = tf.cast(tf.where(inside, (seconds - self._first_centre) / self._hop + (0.5 + 1e-6), 0), tf.int64)
        places = tf.minimum(tf.maximum(places, 0), self._counts(rows.index)[:, None] - 1)
        return self._labels.at(dataclasses.replace(rows, index=self._owners(rows.index)), places, inside)

    def digest(self) -> str:
        return self._labels.digest()
