"""The shards of an epoch as a shuffled stream of references.

A reference is one integer, the row of an utterance. With the epoch's keys that
gives its final length, so shuffling and bucketing never move audio.
"""

import math

import numpy as np
import tensorflow as tf

from ..augment.chain import Chain
from ..corpus.index import Index
from ..errors import CorpusError
from ..ops.keys import Purpose, as_rank, descending, fold
from ..ops.resample import MAX_RATIO
from ..plan.lengths import SPEED_UNIT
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
        chain: Chain,
        *,
        sample_rate: int,
        shuffle: bool,
        shuffle_shards: int | None,
    ) -> None:
        self._index, self._table, self._keep, self._shuffle = index, table, keep, shuffle
        self.chain = chain
        self.up = sample_rate * SPEED_UNIT
        self._kept = None if keep.all() else on_host(keep)
        self._shard_borders = Column(np.append(0, index.ends("shard_size")))
        self._fingerprints = on_host(index["fingerprint"].view(np.int64))
        self._num_shards = len(index["shard_size"])
        if shuffle_shards is None:
            wanted = MIXED_UTTERANCES * self._num_shards // len(index)
            shuffle_shards = min(max(wanted, MIN_MIXED_SHARDS), MAX_MIXED_SHARDS)
        # Even windows, so that the last is no less varied than the others.
        self.window = math.ceil(self._num_shards / math.ceil(self._num_shards / shuffle_shards))

    def possible_lengths(self, num_samples: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """`bucket_lengths` at each speed, [speeds, utterances]."""
        lengths = self.chain.possible_lengths(num_samples.astype(np.int64), rates.astype(np.int64))
        return lengths if self._shuffle else np.broadcast_to(lengths.max(axis=0), lengths.shape)

    def length_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The possible lengths of each distinct kind of utterance, and how many there are of it."""
        num_samples, rates = self._index["num_samples"], self._index["sample_rate"]
        kinds, counts = np.unique((num_samples.astype(np.int64) << 20 | rates)[self._keep], return_counts=True)
        lengths = self.possible_lengths(kinds >> 20, kinds & 0xFFFFF)
        ratios = (kinds & 0xFFFFF) * np.array(self.chain.speed_range)[:, None] / self.up
        if (
            bad := (lengths >= LENGTH_LIMIT).any(axis=0) | ((ratios > MAX_RATIO) | (ratios < 1 / MAX_RATIO)).any(axis=0)
        ).any():
            kind = kinds[bad.argmax()]
            row = np.flatnonzero((num_samples == kind >> 20) & (rates == kind & 0xFFFFF))[0]
            cause = f"at {rates[row]} Hz would change its length by over {MAX_RATIO} times, or to over 2^30 samples"
            raise CorpusError(f"{self._index.problem(row, cause)} Check its header, sample_rate and speeds.")
        return lengths, counts

    def draw(self, rows: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
        """Each utterance's own key, from one of the epoch's."""
        fingerprints = tf.gather(self._fingerprints, self._table.shards(rows))
        return fold(fold(key, fingerprints), self._table.columns["position"](rows))

    def lengths(self, rows: tf.Tensor, draws: tf.Tensor | None) -> tf.Tensor:
        columns = self._table.columns
        return self.chain.lengths(columns["num_samples"](rows), columns["sample_rate"](rows), draws)

    def bucket_lengths(self, rows: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        # One fixed order needs buckets that do not depend on the draws, so it reckons with the longest.
        return self.lengths(rows, self.draw(rows, keys[Purpose.SPEED]) if self._shuffle else None)

    def _open_shard(self, shard: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        """[utterances, 2]: the rank in the epoch's order with the length in its low bits, and the reference."""
        rows = tf.range(self._shard_borders(shard), self._shard_borders(shard + 1))
        if self._kept is not None:
            rows = tf.boolean_mask(rows, tf.gather(self._kept, rows))
        ranks = as_rank(self.draw(rows, keys[Purpose.ORDER])) // LENGTH_LIMIT if self._shuffle else -rows
        return tf.stack([ranks * LENGTH_LIMIT + self.bucket_lengths(rows, keys), rows], axis=1)

    def shards(self, keys: tf.Tensor) -> tf.Tensor:
        if self._shuffle:
            return descending(as_rank(fold(keys[Purpose.SHARD_ORDER], self._fingerprints)))
        return tf.range(self._num_shards)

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

        sources = tf.data.Dataset.from_tensor_slices(self.shards(keys))
        opened = Function(open_shard, sources.element_spec).parallel_interleave(sources, CYCLE_LENGTH)
        windows = opened.batch(self.window)
        return unbatch(Function(mix, windows.element_spec).map(windows))
