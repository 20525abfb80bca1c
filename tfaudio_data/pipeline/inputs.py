"""The `inputs` of a batch, from audio or from stored features."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..frontends.base import FrontEnd
from ..ops.load import Request, load_by_rows, load_natively
from ..ops.row_decoders import decode_with_soundfile, tfio_decoder
from .order import Order
from .references import References
from .staging import Staging
from .stored_features import StoredFeatures
from .table import Column, Table

if TYPE_CHECKING:
    from .decoded_cache import DecodedCache

SILENCE_SECONDS = 0.025  # in a row of weight 0


class Loaded(NamedTuple):
    inputs: tf.Tensor
    lengths: tf.Tensor  # in a filler row or one that failed, that of a frame
    errors: tf.Tensor  # for each row what failed, or ""
    paths: tf.Tensor


# From rows, which of them are no filler, their keys, and with fixed shapes their bucket.
Inputs = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor | None], Loaded]


class AudioInputs:
    def __init__(
        self,
        references: References,
        table: Table,
        order: Order,
        staging: Staging,
        *,
        decoder: str,
        cache: "DecodedCache | None",
        channel: int | None,
        features: FrontEnd | None,
    ) -> None:
        self._references, self._table, self._boundaries, self._staging = (
            references,
            table,
            order.plan.boundaries,
            staging,
        )
        self._cache, self._channel, self._features = cache, channel, features
        self._cache_offsets = Column(cache.offsets if cache else np.array([-1]))
        if decoder == "native":
            self._load: Any = partial(load_natively, cache_path=os.fsencode(cache.path) if cache else b"")
        elif decoder == "tfio":
            self._load = partial(load_by_rows, decode=tfio_decoder(np.unique(references.index["codec"]).tolist()))
        else:
            self._load = partial(load_by_rows, decode=decode_with_soundfile)

    def __call__(self, rows: tf.Tensor, real: tf.Tensor, draws: tf.Tensor, bucket: tf.Tensor | None) -> Loaded:
        lengths = tf.where(real, self._references.lengths(rows, draws), 0)
        width = tf.maximum(tf.reduce_max(lengths), 1) if bucket is None else tf.gather(self._boundaries, bucket)
        paths, records = self._table.locate(rows)
        if self._channel is not None:
            records["channel"] = tf.where(records["channel"] < 0, np.int64(self._channel), records["channel"])
        records |= {"length": lengths, "cache_offset": self._cache_offsets(rows)}
        staged, records = self._staging.locate(rows, paths, records)
        request = Request(staged, records, width)
        inputs, errors = self._references.chain.load(self._load, request, draws, partial(self._table.ids, rows))
        errors = self._staging.release(rows, staged, errors)
        usable = real & tf.equal(errors, "")
        if self._features:
            inputs = tf.ensure_shape(inputs, [None, None, self._features.num_bins])
            return Loaded(inputs, self._features.num_frames(tf.where(usable, lengths, 0)), errors, paths)
        silence = tf.minimum(width, max(1, round(SILENCE_SECONDS * self._references.sample_rate)))
        return Loaded(tf.ensure_shape(inputs, [None, None]), tf.where(usable, lengths, silence), errors, paths)


class StoredInputs:
    def __init__(self, references: References, stored: StoredFeatures, order: Order, staging: Staging) -> None:
        self._chain, self._stored, self._staging = references.chain, stored, staging
        self._frames, self._widths = Column(stored.num_frames), order.widest(stored.num_frames)

    def __call__(self, rows: tf.Tensor, real: tf.Tensor, draws: tf.Tensor, bucket: tf.Tensor | None) -> Loaded:
        frames = tf.where(real, self._frames(rows), 0)
        width = tf.maximum(tf.reduce_max(frames) if bucket is None else tf.gather(self._widths, bucket), 1)
        inputs, errors = self._stored(rows, real, width, self._staging)
        frames = tf.where(tf.equal(errors, ""), frames, 0)
        inputs = tf.ensure_shape(self._chain.augment_stored(inputs, frames, draws), [None, None, self._stored.num_bins])
        return Loaded(inputs, tf.maximum(frames, 1), errors, self._stored.table.locate(rows)[0])
