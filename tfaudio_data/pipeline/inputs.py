"""The `inputs` of a batch, from audio or from stored features.

Each kind gives the padded rows, and for each row what failed, or "". A row of weight 0 has the length of a frame.
"""

import tensorflow as tf

from ..augment.chain import Drawn
from ..frontends.base import FrontEnd
from ..order.schedule import Rows, Schedule
from ..reader.feature_cache import FeatureCache
from ..reader.reader import Reader
from ..reader.stored_features import StoredFeatures
from ..reader.table import Column
from .channels import Signal

SILENCE_SECONDS = 0.025  # in a row of weight 0


class AudioInputs:
    """With channels, the `guide` is their mean. It chooses the splices for all of them."""

    def __init__(
        self, signal: Signal, guide: Signal | None, features: FrontEnd | None, cache: FeatureCache | None, rate: int
    ) -> None:
        self._signal, self._guide, self._features, self._cache = signal, guide, features, cache
        self.reader, self._silence = signal.reader, max(1, round(SILENCE_SECONDS * rate))

    def __call__(self, step: Rows, drawn: Drawn) -> tuple[tf.Tensor, tf.Tensor]:
        if self._guide:
            self._guide.load(drawn)
        if not (self._cache and (features := self._features)):
            return self._signal.load(drawn, self._features)

        def missing(lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return self._signal.load(drawn.only(lengths), features, masks=False)

        values, errors = self._cache(step.rows, step.lengths, drawn.width, missing)
        values = tf.ensure_shape(values, [None, None, *features.frame_shape])
        return drawn.masked(values, drawn.real_frames(features), tf.equal(errors, "")), errors

    def lengths(self, step: Rows, usable: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
        if self._features:
            return self._features.num_frames(tf.where(usable, step.lengths, 0))
        return tf.where(usable, step.lengths, tf.minimum(width, self._silence))

    def frames_and_bins(self, step: Rows, drawn: Drawn) -> tuple[tf.Tensor, int] | None:
        """What SpecAugment works on."""
        return (drawn.real_frames(self._features), self._features.num_bins) if self._features else None


class StoredInputs:
    def __init__(self, reader: Reader, schedule: Schedule, stored: StoredFeatures) -> None:
        self.reader, self._bins = reader, stored.num_bins
        self._frames, self._widths = Column(stored.num_frames), schedule.tasks.widest(stored.num_frames)

    def __call__(self, step: Rows, drawn: Drawn) -> tuple[tf.Tensor, tf.Tensor]:
        frames, bins = self.frames_and_bins(step, drawn)
        width = tf.maximum(tf.reduce_max(frames) if step.bucket is None else tf.gather(self._widths, step.bucket), 1)
        values, errors = self.reader.load(self.reader.request(step.rows, frames * bins, width * bins))
        values = tf.ensure_shape(tf.reshape(values, [tf.size(step.rows, tf.int64), width, bins]), [None, None, bins])
        inputs = drawn.masked(values, frames, tf.equal(errors, ""))
        return inputs, tf.strings.regex_replace(errors, "^holds samples", "has features")

    def lengths(self, step: Rows, usable: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.where(usable, self._frames(step.rows), 0), 1)

    def frames_and_bins(self, step: Rows, drawn: Drawn) -> tuple[tf.Tensor, int]:
        return tf.where(step.wanted, self._frames(step.rows), 0), self._bins
