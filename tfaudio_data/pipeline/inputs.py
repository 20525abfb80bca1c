"""The `inputs` of a batch, from audio or from stored features.

Each kind is called with rows, which of them are no filler, their keys, and with fixed shapes their bucket. Its
`restore` makes again what it reads from the cache, if that was deleted.
"""

from functools import partial
from typing import NamedTuple

import tensorflow as tf

from ..augment.chain import Chain
from ..frontends.base import FrontEnd
from ..indexing.sources import restore_copies
from ..order.schedule import Schedule
from ..reader.reader import Reader
from ..reader.stored_features import StoredFeatures
from ..reader.table import Column

SILENCE_SECONDS = 0.025  # in a row of weight 0


class Loaded(NamedTuple):
    inputs: tf.Tensor
    lengths: tf.Tensor  # in a filler row or one that failed, that of a frame
    errors: tf.Tensor  # for each row what failed, or ""


class AudioInputs:
    def __init__(self, reader: Reader, schedule: Schedule, chain: Chain, features: FrontEnd | None) -> None:
        self.reader, self._schedule, self._chain, self._features = reader, schedule, chain, features

    def restore(self) -> None:
        restore_copies(self.reader.table.index)

    def __call__(self, rows: tf.Tensor, real: tf.Tensor, draws: tf.Tensor, bucket: tf.Tensor | None) -> Loaded:
        reader, schedule = self.reader, self._schedule
        lengths = tf.where(real, schedule.references.lengths(rows, draws), 0)
        request = reader.request(
            rows, lengths, None if bucket is None else tf.gather(schedule.buckets.boundaries, bucket)
        )
        inputs, errors = self._chain.load(reader.load, request, draws, partial(reader.table.ids, rows))
        usable = real & tf.equal(errors, "")
        if self._features:
            inputs = tf.ensure_shape(inputs, [None, None, self._features.num_bins])
            return Loaded(inputs, self._features.num_frames(tf.where(usable, lengths, 0)), errors)
        silence = tf.minimum(request.width, max(1, round(SILENCE_SECONDS * schedule.lengths.sample_rate)))
        return Loaded(tf.ensure_shape(inputs, [None, None]), tf.where(usable, lengths, silence), errors)


class StoredInputs:
    def __init__(self, reader: Reader, schedule: Schedule, chain: Chain, stored: StoredFeatures) -> None:
        self.reader, self._chain, self._stored = reader, chain, stored
        self._frames, self._widths = Column(stored.num_frames), schedule.tasks.widest(stored.num_frames)

    def restore(self) -> None:
        self._stored.restore()

    def __call__(self, rows: tf.Tensor, real: tf.Tensor, draws: tf.Tensor, bucket: tf.Tensor | None) -> Loaded:
        frames, bins = tf.where(real, self._frames(rows), 0), self._stored.num_bins
        width = tf.maximum(tf.reduce_max(frames) if bucket is None else tf.gather(self._widths, bucket), 1)
        values, errors = self.reader.load(self.reader.request(rows, frames * bins, width * bins))
        frames = tf.where(tf.equal(errors, ""), frames, 0)
        inputs = self._chain.augment_stored(tf.reshape(values, [tf.size(rows, tf.int64), width, bins]), frames, draws)
        errors = tf.strings.regex_replace(errors, "^holds samples", "has features")
        return Loaded(tf.ensure_shape(inputs, [None, None, bins]), tf.maximum(frames, 1), errors)


Inputs = AudioInputs | StoredInputs
