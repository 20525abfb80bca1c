"""A vector of references to a batch."""

import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from ..corpus.index import Index
from ..errors import REMEDY
from ..frontends.base import FrontEnd
from ..ops.keys import Purpose
from ..ops.library import fail
from ..ops.load import Request, load_by_rows, load_natively
from ..ops.row_decoders import decode_with_soundfile, tfio_decoder
from ..plan.lengths import SPEED_UNIT
from .mapped import chunks
from .order import Order
from .references import References
from .staging import Staging
from .table import Column, Table
from .targets import Targets

if TYPE_CHECKING:
    from .decoded_cache import DecodedCache

Batch = dict[str, tf.Tensor]
KEYS = ("inputs", "input_lengths", "index", "speed", "weight")
SILENCE_SECONDS = 0.025  # in a row of weight 0


def lengths_key(name: str) -> str:
    return "label_lengths" if name == "labels" else f"{name}_lengths"


class Loader:
    def __init__(
        self,
        index: Index,
        table: Table,
        references: References,
        order: Order,
        targets: Mapping[str, Targets],
        *,
        decoder: str,
        cache: "DecodedCache | None",
        channel: int | None,
        staging: Staging,
        features: FrontEnd | None,
        fixed_shapes: bool,
        on_error: str,
    ) -> None:
        self._table, self._references, self._plan, self._targets = table, references, order.plan, targets
        self._channel, self._features, self._fixed_shapes, self._on_error = channel, features, fixed_shapes, on_error
        self._order, self._staging, self._cache = order, staging, cache
        self._cache_offsets = Column(cache.offsets if cache else np.array([-1]))
        if decoder == "native":
            self._load: Any = partial(load_natively, cache_path=os.fsencode(cache.path) if cache else b"")
        else:
            decode = tfio_decoder(np.unique(index["codec"]).tolist()) if decoder == "tfio" else decode_with_soundfile
            self._load = partial(load_by_rows, decode=decode)
        self._label_widths = self._widest_labels(index) if fixed_shapes else {}

    def _widest_labels(self, index: Index) -> dict[str, np.ndarray]:
        """For each bucket, over all that can land in it or be moved up to it."""
        pieces = zip(
            chunks(index["num_samples"], size=1 << 16), chunks(index["sample_rate"], size=1 << 16), strict=True
        )
        shortest = np.concatenate([self._references.possible_lengths(*piece).min(axis=0) for piece in pieces])
        buckets = np.searchsorted(self._plan.boundaries[:-1], shortest)
        widths = {name: np.zeros(len(self._plan.boundaries), np.int64) for name in self._targets}
        for name, targets in self._targets.items():
            np.maximum.at(widths[name], buckets, targets.lengths)
        return {name: np.maximum.accumulate(values) for name, values in widths.items()}

    def _report(self, failed: tf.Tensor, paths: tf.Tensor, rows: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        """Raises or prints what failed. Returns `failed`, for what has to wait for that."""

        def tell() -> tf.Tensor:
            ending = f". {REMEDY}" if self._on_error == "raise" else ". It is skipped, with weight 0."
            lines = tf.strings.join([paths, ': utterance "', self._table.ids(rows), '" ', errors, ending])
            message = tf.strings.reduce_join(tf.gather(lines, tf.where(failed)[:, 0]), separator="\n")
            if self._on_error == "skip":
                told = tf.raw_ops.PrintV2(input=message, output_stream="stderr")
            else:
                told = fail(message)
            with tf.control_dependencies([told]):
                return tf.identity(failed)

        return tf.cond(tf.reduce_any(failed), tell, lambda: failed)

    def __call__(self, epoch: tf.Tensor, references: tf.Tensor) -> Batch:
        keys, chain = self._references.keys(epoch), self._references.chain
        real = references >= 0
        filled = tf.maximum(references, 0)
        rows = self._references.rows(filled)
        draws = self._references.draw(filled, keys[Purpose.SPEED])
        lengths = tf.where(real, self._references.lengths(rows, draws), 0)
        bucket = self._order.bucket(references, keys) if self._fixed_shapes else None
        width = tf.maximum(tf.reduce_max(lengths), 1) if bucket is None else tf.gather(self._plan.boundaries, bucket)

        paths, records = self._table.locate(rows)
        if self._channel is not None:
            records["channel"] = tf.where(records["channel"] < 0, np.int64(self._channel), records["channel"])
        records |= {"length": lengths, "cache_offset": self._cache_offsets(rows)}
        staged, records = self._staging.locate(rows, paths, records)
        inputs, errors = chain.load(self._load, Request(staged, records, width), draws, partial(self._table.ids, rows))
        errors = self._staging.release(rows, staged, errors)
        usable = real & ~self._report(tf.not_equal(errors, ""), paths, rows, errors)

        if self._features:
            lengths = self._features.num_frames(tf.where(usable, lengths, 0))
        else:
            silence = max(1, round(SILENCE_SECONDS * self._references.sample_rate))
            lengths = tf.where(usable, lengths, tf.minimum(width, silence))
        batch = {
            "inputs": tf.ensure_shape(
                inputs, [None, None, self._features.num_bins] if self._features else [None, None]
            ),
            "input_lengths": tf.cast(lengths, tf.int32),
            "index": tf.where(real, rows, -1),
            "speed": tf.where(real, tf.cast(chain.speeds(draws) / SPEED_UNIT, tf.float32), 1),
            "weight": tf.cast(usable, tf.float32),
        }
        for name, targets in self._targets.items():
            label_width = None if bucket is None else tf.gather(self._label_widths[name], bucket)
            batch[name], batch[lengths_key(name)] = targets(
                rows, self._references.draw(filled, keys[Purpose.LABELS]), usable, label_width
            )
        return batch
