"""A corpus's own features, for `Pipeline(features="stored")`."""

import os
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ..corpus.index import Index
from ..corpus.stored_features import features_index
from ..ops.library import native
from ..ops.load import Request, load_by_rows, load_natively
from ..ops.row_decoders import decode_with_soundfile
from .table import Table


class StoredFeatures:
    """`failures` are the rows without usable features, and their `num_frames` is 0.

    `index` describes where the features lie as if they were audio, and `table` holds it as tensors.
    """

    def __init__(self, index: Index, decoder: str = "native") -> None:
        self._corpus_index = index
        self.index, self.num_bins, self.failures = features_index(index)
        self.num_frames = self.index["num_samples"] // self.num_bins
        self.num_frames[list(self.failures)] = 0
        self.frame_shift = (
            float(np.median(index["frame_shift_ns"][self.num_frames > 0]) / 1e9) if self.num_frames.any() else 0.01
        )
        self.table = Table(self.index)
        if decoder == "native" and native():
            self._load: Any = partial(load_natively, cache_path=b"")
        else:
            self._load = partial(load_by_rows, decode=decode_with_soundfile)

    def restore(self) -> None:
        """Converts features again whose copies were deleted from the cache."""
        if self._corpus_index["features_recipe"].size and not all(map(os.path.exists, self.index.copies)):
            features_index(self._corpus_index)

    def __call__(
        self, rows: tf.Tensor, real: tf.Tensor, width: tf.Tensor, staging: Any = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """float32 [rows, width, bins] padded with zeros, and for each row the cause of its failure or "".

        `staging` is a `Staging` of `self.index`.
        """
        paths, records = self.table.locate(rows)
        ones = tf.ones_like(rows)
        records |= {
            "up": ones,
            "down": ones,
            "cache_offset": -ones,
            "length": tf.where(real, records["num_samples"], 0),
        }
        if staging:
            paths, records = staging.locate(rows, paths, records)
        width = tf.cast(width, tf.int64)
        values, errors = self._load(Request(paths, records, width * self.num_bins), None)
        errors = staging.release(rows, paths, errors) if staging else errors
        errors = tf.strings.regex_replace(errors, "^holds samples", "has features")
        return tf.reshape(values, [tf.size(rows, tf.int64), width, self.num_bins]), errors
