"""The shards of an epoch as a shuffled stream of references.

A reference is one integer, `row * len(speeds) + speed`: an utterance, and the speed drawn for it. That
gives its final length, so shuffling and bucketing never move audio.
"""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from ..corpus.index import Index
from ..errors import CorpusError
from ..ops.keys import Purpose, as_rank, descending, fold
from ..ops.resample import MAX_RATIO
from ..plan.lengths import SPEED_UNIT, resampled_length
from .steps import Function, unbatch
from .table import Column, Table, on_host

CYCLE_LENGTH = 4
LENGTH_LIMIT = 1 << 30
# By default as many shards are mixed at a time as hold this many utterances, within these bounds.
MIXED_UTTERANCES, MIN_MIXED_SHARDS, MAX_MIXED_SHARDS = 1 << 19, 32, 2048


class References:
    def __init__(
        self,
        index: Index,
        table: Table,
        keep: np.ndarray,
        *,
        sample_rate: int,
        speeds: Sequence[int],
        shuffle: bool,
        shuffle_shards: int | None,
    ) -> None:
        """`speeds` are in thousandths."""
        self._index, self._table, self._keep, self._shuffle = index, table, keep, shuffle
        self.speeds = np.array(speeds, np.int64)
        self.up = sample_rate * SPEED_UNIT
        self._kept = None if keep.all() else on_host(keep)
        self._shard_borders = Column(np.append(0, index.ends("shard_size")))
        self._fingerprints = on_host(index["fingerprint"].view(np.int64))
        self._num_shards = len(index["shard_size"])
        if shuffle_shards is None:
            wanted = MIXED_UTTERANCES * self._num_shards // len(index)
            shuffle_shards = min(max(wanted, MIN_MIXED_SHARDS), MAX_MIXED_SHARDS)
        # Even windows, so that the last is no less varied than the others.
        self._window = math.ceil(self._num_shards / math.ceil(self._num_shards / shuffle_shards))
        # One fixed order needs buckets that do not depend on the speeds drawn, so it reckons with the slowest.
        self._bucket_speeds = self.speeds if shuffle else np.full_like(self.speeds, self.speeds.min())

    def possible_lengths(self, num_samples: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """`bucket_lengths` at each speed, [speeds, utterances]."""
        down = rates.astype(np.int64) * self._bucket_speeds[:, None]
        return np.maximum(resampled_length(num_samples.astype(np.int64), self.up, down), 1)

    def length_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The possible lengths of each distinct kind of utterance, and how many there are of it."""
        num_samples, rates = self._index["num_samples"], self._index["sample_rate"]
        kinds, counts = np.unique((num_samples.astype(np.int64) << 20 | rates)[self._keep], return_counts=True)
        lengths = self.possible_lengths(kinds >> 20, kinds & 0xFFFFF)
        ratios = (kinds & 0xFFFFF) * self.speeds[:, None] / self.up
        if (bad := ((lengths >= LENGTH_LIMIT) | (ratios > MAX_RATIO) | (ratios < 1 / MAX_RATIO)).any(axis=0)).any():
            kind = kinds[bad.argmax()]
            row = np.flatnonzero((num_samples == kind >> 20) & (rates == kind & 0xFFFFF))[0]
            cause = f"at {rates[row]} Hz would change its length by over {MAX_RATIO} times, or to over 2^30 samples"
            raise CorpusError(f"{self._index.problem(row, cause)} Check its header, sample_rate and speeds.")
        return lengths, counts

    def split(self, references: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Their rows, and their speeds in thousandths."""
        return references // len(self.speeds), tf.gather(self.speeds, references % len(self.speeds))

    def lengths(self, rows: tf.Tensor, speeds: tf.Tensor) -> tf.Tensor:
        down = self._table.columns["sample_rate"](rows) * speeds
        return tf.maximum(resampled_length(self._table.columns["num_samples"](rows), self.up, down), 1)

    def bucket_lengths(self, references: tf.Tensor) -> tf.Tensor:
        rows, speeds = self.split(references)
        return self.lengths(rows, speeds if self._shuffle else self.speeds.min())

    def _open_shard(self, shard: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        """[utterances, 2]: the rank in the epoch's order with the length in its low bits, and the reference."""
        rows = tf.range(self._shard_borders(shard), self._shard_borders(shard + 1))
        if self._kept is not None:
            rows = tf.boolean_mask(rows, tf.gather(self._kept, rows))
        shard_keys = fold(keys[Purpose.ORDER : Purpose.SPEED + 1], tf.gather(self._fingerprints, shard))
        draws = as_rank(fold(shard_keys[:, None], self._table.columns["position"](rows)))
        references = rows * len(self.speeds) + draws[1] % len(self.speeds)
        ranks = draws[0] // LENGTH_LIMIT if self._shuffle else -rows
        return tf.stack([ranks * LENGTH_LIMIT + self.bucket_lengths(references), references], axis=1)

    def stream(self, keys: tf.Tensor) -> tf.data.Dataset:
        """Each utterance once, as its reference and its length for bucketing. `keys` are the epoch's."""

        def open_shard(shard: tf.Tensor) -> tf.data.Dataset:
            # Ragged, so that shards of any sizes can be batched into a window.
            return tf.data.Dataset.from_tensors(
                tf.RaggedTensor.from_row_starts(self._open_shard(shard, keys), [0], validate=False)
            )

        def mix(window: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Sorting by key is a full shuffle of the window, which a shuffle buffer is not.
            ranks, references = tf.unstack(tf.reshape(window.flat_values, [-1, 2]), axis=1)
            ranks, order = tf.math.top_k(ranks, tf.size(ranks))
            return tf.gather(references, order), tf.cast(ranks % LENGTH_LIMIT, tf.int32)

        shards = tf.range(self._num_shards)
        if self._shuffle:
            shards = descending(as_rank(fold(keys[Purpose.SHARD_ORDER], self._fingerprints)))
        sources = tf.data.Dataset.from_tensor_slices(shards)
        opened = Function(open_shard, sources.element_spec).parallel_interleave(sources, CYCLE_LENGTH)
        windows = opened.batch(self._window)
        return unbatch(Function(mix, windows.element_spec).map(windows))
