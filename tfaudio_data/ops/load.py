"""Records to a padded batch: read, decode, mix down, resample and take features.

A row that fails holds silence, and its cause comes out beside the batch. A filler row has `length` 0.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from .library import native
from .record import Record, op_inputs
from .resample import FILTER, resample_by

_NO_FEATURES: tuple[object, ...] = ([], [], [], [], [0])

RowDecoder = Callable[[tf.Tensor, Record], tuple[tf.Tensor, tf.Tensor]]
"""From a path and a record of scalars to the mono waveform at its own rate, and the cause of failure or ""."""


class Features(Protocol):
    """What loading needs of a front end."""

    def kernel_inputs(self) -> tuple[np.ndarray, ...]: ...

    def batch(self, waveforms: Any, lengths: Any) -> tuple[tf.Tensor, tf.Tensor]: ...


class Request(NamedTuple):
    paths: tf.Tensor  # [B]
    records: Record  # int64 [B] each
    width: tf.Tensor  # samples in a padded row
    op: Callable[..., tuple[tf.Tensor, tf.Tensor]] | None = None  # stands in for TfaudioLoadFeatures, with its inputs


Load = Callable[[Request, Features | None], tuple[tf.Tensor, tf.Tensor]]
"""Gives the padded rows, and for each what failed, or ""."""


def _finish(waveforms: tf.Tensor, errors: tf.Tensor, request: Request, features: Features | None) -> tf.Tensor:
    lengths = tf.where(tf.equal(errors, ""), request.records["length"], 0)
    return features.batch(waveforms, lengths)[0] if features else waveforms


def load_natively(request: Request, features: Features | None, cache_path: bytes) -> tuple[tf.Tensor, tf.Tensor]:
    library = native()
    assert library is not None
    paths, records = op_inputs(request.paths, request.records)
    fused = features.kernel_inputs() if features else ()
    load = request.op or library.ops.tfaudio_load_features
    inputs, errors = load(paths, records, request.width, FILTER, cache_path, *(fused or _NO_FEATURES))
    errors.set_shape([None])
    return inputs if fused else _finish(inputs, errors, request, features), errors


def load_by_rows(request: Request, features: Features | None, decode: RowDecoder) -> tuple[tf.Tensor, tf.Tensor]:
    def load_row(row: tuple[tf.Tensor, Record]) -> tuple[tf.Tensor, tf.Tensor]:
        path, record = row
        nothing = tf.zeros([0])
        mono, error = tf.cond(record["length"] > 0, lambda: decode(path, record), lambda: (nothing, tf.constant("")))
        waveform = tf.cond(
            tf.size(mono) > 0,
            lambda: resample_by(mono, record["up"], record["down"], record["length"])[: record["length"]],
            lambda: nothing,
        )
        return tf.pad(waveform, [[0, request.width - tf.size(waveform, tf.int64)]]), error

    signature = (tf.TensorSpec([None], tf.float32), tf.TensorSpec([], tf.string))
    rows = (request.paths, request.records)
    waveforms, errors = tf.map_fn(load_row, rows, fn_output_signature=signature, parallel_iterations=1)
    return _finish(waveforms, errors, request, features), errors
