"""References, and what follows from them.

A reference is one integer: the row of an utterance, plus `len(index)` for each time that it came before in
the pass, as it can in a mixture. With the pass's keys that gives its draws and its final length, so shuffling
and bucketing never move audio.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from ..augment.lengths import Lengths
from ..errors import CorpusError
from ..ops.keys import Purpose, epoch_keys, fold
from ..ops.resample import MAX_RATIO
from ..plan.kinds import Kinds
from ..plan.lengths import SPEED_UNIT
from ..reader.table import Column, Table
from .settings import Batching

LENGTH_LIMIT = 1 << 30
MAX_PLANNED_LENGTHS = 1 << 21


class References:
    def __init__(self, table: Table, lengths: Lengths, batching: Batching, *, repeated: bool) -> None:
        self.index, self._table, self._lengths, self._repeated = table.index, table, lengths, repeated
        self.shuffle, self._seed, self._sub_epochs = batching.shuffle, batching.seed, batching.sub_epochs
        self._fingerprints = Column(self.index["fingerprint"].view(np.int64))

    def possible_lengths(self, num_samples: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """`bucket_lengths` after each outcome of the draws, [outcomes, utterances]."""
        lengths = self._lengths.possible(num_samples.astype(np.int64), rates.astype(np.int64))
        return lengths if self.shuffle else np.broadcast_to(lengths.max(axis=0), lengths.shape)

    def kinds(self, keep: np.ndarray, repeats: np.ndarray | None) -> tuple[np.ndarray, Kinds]:
        """The kinds of the utterances in `keep`, after their possible lengths."""
        num_samples, rates = self.index["num_samples"], self.index["sample_rate"]
        kinds = Kinds.of(num_samples, rates, keep, repeats, MAX_PLANNED_LENGTHS // len(self._lengths.probabilities))
        lengths = self.possible_lengths(kinds.num_samples, kinds.rates)
        ratios = kinds.rates * np.array(self._lengths.speed_range)[:, None] / (self._lengths.sample_rate * SPEED_UNIT)
        if (bad := (lengths.max(axis=0) >= LENGTH_LIMIT) | (np.maximum(ratios[1], 1 / ratios[0]) > MAX_RATIO)).any():
            row = np.flatnonzero((num_samples == kinds.num_samples[bad][0]) & (rates == kinds.rates[bad][0]))[0]
            cause = f"at {rates[row]} Hz would change its length by over {MAX_RATIO} times, or to over 2^30 samples"
            raise CorpusError(f"{self.index.problem(row, cause)} Check its header, sample_rate and speeds.")
        return lengths, kinds

    def keys(self, epoch: Any) -> tf.Tensor:
        """Those of the epoch's pass, one for each purpose."""
        return epoch_keys(self._seed, epoch // self._sub_epochs)

    def rows(self, references: tf.Tensor) -> tf.Tensor:
        return references % len(self.index) if self._repeated else references

    def shard_keys(self, shards: tf.Tensor, copies: Any, key: tf.Tensor) -> tf.Tensor:
        keys = fold(key, self._fingerprints(shards))
        # Negative, so that no copy has the key of a position.
        return tf.where(copies > 0, fold(keys, -copies), keys) if self._repeated else keys

    def draw(self, references: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
        """Each utterance's own key, from one of the pass's."""
        rows = self.rows(references)
        keys = self.shard_keys(self._table.shards(rows), references // len(self.index), key)
        return fold(keys, self._table.columns["position"](rows))

    def lengths(self, rows: tf.Tensor, draws: tf.Tensor | None) -> tf.Tensor:
        columns = self._table.columns
        return self._lengths.final(columns["num_samples"](rows), columns["sample_rate"](rows), draws)

    def bucket_lengths(self, references: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        # One fixed order needs buckets that do not depend on the draws, so it reckons with the longest.
        return self.lengths(self.rows(references), self.draw(references, keys[Purpose.SPEED]) if self.shuffle else None)
