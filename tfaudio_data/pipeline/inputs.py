"""The `inputs` of a batch, from audio or from stored features.

Each kind's `restore` makes again what it reads from the cache, if that was deleted.
"""

from functools import partial
from typing import NamedTuple

import tensorflow as tf

from ..augment.chain import Chain
from ..frontends.base import FrontEnd
from ..indexing.sources import restore_copies
from ..order.schedule import Rows, Schedule
from ..reader.decoded_cache import DecodedCache
from ..reader.reader import Reader
from ..reader.staging import Ahead
from ..reader.stored_features import StoredFeatures
from ..reader.table import Column, Table
from .settings import Settings

SILENCE_SECONDS = 0.025  # in a row of weight 0


class Loaded(NamedTuple):
    inputs: tf.Tensor
    errors: tf.Tensor  # for each row what failed, or ""


class AudioInputs:
    def __init__(self, reader: Reader, schedule: Schedule, chain: Chain, features: FrontEnd | None) -> None:
        self.reader, self._schedule, self._chain, self._features = reader, schedule, chain, features

    def restore(self) -> None:
        restore_copies(self.reader.table.index)

    def __call__(self, step: Rows) -> Loaded:
        rows, draws, bucket = step.rows, step.keys, step.bucket
        reader, schedule = self.reader, self._schedule
        lengths = step.lengths
        request = reader.request(
            rows, lengths, None if bucket is None else tf.gather(schedule.buckets.boundaries, bucket)
        )
        inputs, errors = self._chain.load(reader.load, request, draws, partial(reader.table.ids, rows))
        return Loaded(
            tf.ensure_shape(inputs, [None, None, *([self._features.num_bins] if self._features else [])]), errors
        )

    def lengths(self, step: Rows, usable: tf.Tensor) -> tf.Tensor:
        if self._features:
            return self._features.num_frames(tf.where(usable, step.lengths, 0))
        boundaries = self._schedule.buckets.boundaries
        width = (
            tf.maximum(tf.reduce_max(step.lengths), 1) if step.bucket is None else tf.gather(boundaries, step.bucket)
        )
        silence = tf.minimum(width, max(1, round(SILENCE_SECONDS * self._schedule.lengths.sample_rate)))
        return tf.where(usable, step.lengths, silence)


class StoredInputs:
    def __init__(self, reader: Reader, schedule: Schedule, chain: Chain, stored: StoredFeatures) -> None:
        self.reader, self._chain, self._stored = reader, chain, stored
        self._frames, self._widths = Column(stored.num_frames), schedule.tasks.widest(stored.num_frames)

    def restore(self) -> None:
        self._stored.restore()

    def __call__(self, step: Rows) -> Loaded:
        rows, real, draws, bucket = step.rows, step.wanted, step.keys, step.bucket
        frames, bins = tf.where(real, self._frames(rows), 0), self._stored.num_bins
        width = tf.maximum(tf.reduce_max(frames) if bucket is None else tf.gather(self._widths, bucket), 1)
        values, errors = self.reader.load(self.reader.request(rows, frames * bins, width * bins))
        frames = tf.where(tf.equal(errors, ""), frames, 0)
        inputs = self._chain.augment_stored(tf.reshape(values, [tf.size(rows, tf.int64), width, bins]), frames, draws)
        errors = tf.strings.regex_replace(errors, "^holds samples", "has features")
        return Loaded(tf.ensure_shape(inputs, [None, None, bins]), errors)

    def lengths(self, step: Rows, usable: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.where(usable, self._frames(step.rows), 0), 1)


def inputs_for(
    table: Table, stored: StoredFeatures | None, schedule: Schedule, chain: Chain, settings: Settings
) -> AudioInputs | StoredInputs:
    wanted, _, content, runtime = settings
    reader = partial(Reader, decoder=runtime.decoder, on_error=wanted.on_error, file_cache=runtime.file_cache)
    reader = partial(reader, ahead=Ahead(schedule.tasks_of, schedule.window))
    if stored:
        return StoredInputs(reader(Table(stored.index), sample_rate=1), schedule, chain, stored)
    is_cached = runtime.cache and runtime.decoder == "native"
    cache = DecodedCache(table.index, content.channel, runtime.cache_bytes) if is_cached else None
    audio = reader(table, sample_rate=content.sample_rate, channel=content.channel, cache=cache)
    return AudioInputs(audio, schedule, chain, content.front_end)
