"""The largest batches that a run can have.

Each is one utterance many times over, under the draws of a pass in which it comes out largest. No epoch has a larger.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ..order.layout import Layout
from .assembly import Assembly
from .settings import lengths_key

CANDIDATES, MIN_PASSES, MAX_PASSES = 4, 1 << 10, 1 << 17
_LENGTH_COLUMNS = ("num_samples", "sample_rate")


class Extreme(NamedTuple):
    epoch: int
    row: int
    bucket: int  # however the labels divide it


class Extremes:
    """Finds them among the utterances that a pipeline reads.

    Attributes:
        longest: For each bucket the most samples that a row of it or of a shorter one can have; 0 if there is none.
    """

    def __init__(self, parts: Assembly) -> None:
        self._parts, self._schedule = parts, parts.schedule
        schedule, index, excluded = parts.schedule, parts.schedule.references.index, parts.schedule.material.excluded
        self._usable = np.flatnonzero(schedule.keep if excluded is None else schedule.keep & ~excluded)
        if not len(self._usable):
            raise ValueError("exclude has all utterances, so there is no batch to give. Leave some in.")
        self._boundaries = schedule.bucketing.boundaries
        stored = parts.selected.stored
        samples, rates = (index[name][self._usable].astype(np.int64) for name in _LENGTH_COLUMNS)
        # One row stands for all of its length and rate; of stored features, the one with the most frames.
        order = np.argsort(-stored.num_frames[self._usable].astype(np.int64)) if stored else np.arange(len(samples))
        _, firsts, self._kind_of = np.unique((rates << 32 | samples)[order], return_index=True, return_inverse=True)
        self._kind_of, firsts = self._kind_of[np.argsort(order)], order[firsts]
        self._kinds, self._possible = (
            self._usable[firsts],
            schedule.references.possible_lengths(samples[firsts], rates[firsts]),
        )
        lengths = np.append(0, np.unique(self._possible))
        self.longest = lengths[np.searchsorted(lengths, self._boundaries, "right") - 1]
        self._excluded = np.setdiff1d(np.flatnonzero(schedule.keep), self._usable, assume_unique=True)

    def _buckets_in_use(self) -> np.ndarray:
        """An excluded row still has its batch."""
        references = self._schedule.references
        lengths = references.possible_lengths(*(references.index[name][self._excluded] for name in _LENGTH_COLUMNS))
        return np.union1d(np.flatnonzero(np.diff(self.longest, prepend=0)), np.searchsorted(self._boundaries, lengths))

    def _search(self, rows: np.ndarray, key: str | None, bucket: int) -> Extreme:
        """The row and the pass with the most of this key of a batch, or of samples, in this bucket or a shorter one."""
        schedule, chances = self._schedule, self._schedule.lengths.probabilities
        passes = np.arange(int(np.clip(30 / max(chances.min(), 1e-9), MIN_PASSES, MAX_PASSES)))
        epochs, rows = (np.ravel(each) for each in np.meshgrid(passes * schedule.batching.sub_epochs, rows))
        with tf.device("/CPU:0"):
            drawn = schedule.rows_of(epochs, tf.constant(rows))
            lengths = drawn.lengths if schedule.batching.shuffle else schedule.references.lengths(drawn.rows, None)
            scores = (drawn.lengths if key is None else self._parts.loader.outline(drawn)[key]).numpy()
        best = np.where(lengths.numpy() <= self._boundaries[bucket], scores, -1).argmax()
        return Extreme(int(epochs[best]), int(rows[best]), int(np.searchsorted(self._boundaries, lengths[best])))

    def longest_input(self, bucket: int) -> Extreme:
        if not self.longest[bucket]:
            return Extreme(0, int(self._excluded[0]), bucket)
        reached = np.where(self._possible <= self._boundaries[bucket], self._possible, 0).max(axis=0)
        if stored := self._parts.selected.stored:
            reached = np.where(reached > 0, stored.num_frames[self._kinds], 0)
        best = self._kinds[np.argsort(-reached, kind="stable")[:CANDIDATES]]
        return self._search(best, "input_lengths" if stored else None, bucket)._replace(bucket=bucket)

    def longest_labels(self, bucket: int) -> dict[str, Extreme]:
        """For each target that is a sequence."""
        rows = self._usable[(self._possible.min(axis=0) <= self._boundaries[bucket])[self._kind_of]]
        return {
            name: self._search(rows[[lookup.longest[rows].argmax()]], lengths_key(name), bucket)
            for name, lookup in self._parts.selected.targets.items()
            if lookup.longest is not None
        }

    def task(self, extreme: Extreme, rows: int | None = None, replicas: int = 1) -> tf.data.Dataset:
        """Of a full batch, or of just so many rows. Of a bucket's divisions it takes that of the longest labels."""
        plan = self._schedule.buckets
        bucket = (extreme.bucket + 1) * plan.divisions - 1
        count = rows or int(plan.most_rows[bucket])
        with tf.device("/CPU:0"):
            layout = Layout(*map(tf.constant, (np.full(count, extreme.row, np.int64), [count], [bucket])))
            references = layout.references if rows else self._schedule.tasks.with_filler(layout, replicas).references
            return tf.data.Dataset.from_tensors((np.int64(extreme.epoch), references, bucket))

    def largest(self) -> list[Extreme]:
        """With the most rows, the longest input, the longest labels of each target, and the most input in all."""
        schedule, used = self._schedule, self._buckets_in_use()
        real = schedule.buckets.most_rows[:: schedule.buckets.divisions][used]
        rows = real + -real % schedule.batching.rows_multiple_of
        widths = (self._boundaries if schedule.batching.fixed_shapes else self.longest)[used]
        sizes = (rows, widths, rows * np.maximum(widths, schedule.material.padded_samples), real * self.longest[used])
        # Of equals, the longer bucket.
        buckets = dict.fromkeys(int(used[::-1][values[::-1].argmax()]) for values in sizes)
        return list(dict.fromkeys([*map(self.longest_input, buckets), *self.longest_labels(used[-1]).values()]))
