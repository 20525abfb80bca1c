"""`cache="features"`: each utterance's finished features, in the slots of the decoded cache."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ..ops.library import native
from .decoded_cache import DecodedCache
from .table import Column, Table


def _variables(front_end: Any) -> list[tf.Variable]:
    """Those that it reads. They may be trained or loaded anew while the cache is in use."""
    specs = tf.TensorSpec([None, None], tf.float32), tf.TensorSpec([None], tf.int32)
    traced = tf.function(front_end.batch, autograph=False)
    return [] if front_end.kernel_inputs() else list(traced.get_concrete_function(*specs).variables)


class FeatureCache:
    """A slot counts while its source's size and time, and the front end's variables, are as they were.

    Args:
        samples: Of each row, as the front end gets it.
        identity: What else the features depend on, as JSON can hold it.
    """

    def __init__(
        self, table: Table, front_end: Any, samples: np.ndarray, identity: object, limit_bytes: float | None
    ) -> None:
        self._table, self._front_end, library = table, front_end, native()
        assert library is not None
        self._ops, self._variables = library.ops, _variables(front_end)
        counts = np.asarray(front_end.num_frames(samples), np.int64) * front_end.num_bins
        self._slots = DecodedCache(table.index, ["features", front_end.digest(), identity], limit_bytes, counts)
        self._offsets = Column(self._slots.offsets)

    def _stamps(self, rows: tf.Tensor) -> tf.Tensor:
        paths, records = self._table.locate(rows)
        salts = records["file_mtime_ns"]
        for variable in self._variables:
            salts = salts * 31 + tf.bitcast(tf.fingerprint(tf.reshape(variable, [1, -1])), tf.int64)
        return self._ops.tfaudio_stamps(paths, salts)

    def __call__(
        self,
        rows: tf.Tensor,
        lengths: tf.Tensor,
        width: tf.Tensor,
        compute: Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]],
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The features of rows of these `lengths`, which are padded to `width` samples, and what failed, or "".

        `compute` gives the same from the lengths, with 0 for the rows that are in the cache.
        """
        shape = self._front_end.frame_shape
        bins, frames = self._front_end.num_bins, tf.cast(self._front_end.num_frames(width), tf.int64)
        counts = tf.where(lengths > 0, tf.cast(self._front_end.num_frames(lengths), tf.int64) * bins, 0)
        path, offsets, stamps = os.fsencode(self._slots.path), self._offsets(rows), self._stamps(rows)
        values, missed = self._ops.tfaudio_cache_read(path, offsets, counts, stamps, frames * bins)
        cached, missed = tf.reshape(values, [-1, frames, *shape]), tf.ensure_shape(missed, [None]) > 0

        def filled_in() -> tuple[tf.Tensor, tf.Tensor]:
            features, errors = compute(tf.where(missed, lengths, 0))
            new = tf.where(missed & tf.equal(errors, ""), counts, 0)
            with tf.control_dependencies([self._ops.tfaudio_cache_write(path, offsets, new, stamps, features)]):
                features = tf.identity(features)
            if_missed = tf.reshape(missed, [-1, 1, *[1] * len(shape)])
            return tf.cond(
                tf.reduce_all(missed), lambda: features, lambda: tf.where(if_missed, features, cached)
            ), errors

        return tf.cond(tf.reduce_any(missed), filled_in, lambda: (cached, tf.fill(tf.shape(rows), "")))
