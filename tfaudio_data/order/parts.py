"""The part of a pass that one rank takes in one epoch, as shuffled windows of references.

A pass is a list of visits to shards, in an order that is the same on all ranks. plan/steps.py tells how it is cut.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..ops.keys import Purpose, as_rank, descending
from ..ops.steps import Function
from ..plan.kinds import ONCE
from ..plan.steps import SURPRISE
from ..plan.visits import plan_visits
from ..reader.table import Column
from .layout import ranges
from .references import LENGTH_LIMIT, References
from .settings import Batching

CYCLE_LENGTH = 4
# By default as many shards are mixed at a time as hold this many utterances, within these bounds.
MIXED_UTTERANCES, MIN_MIXED_SHARDS, MAX_MIXED_SHARDS = 1 << 19, 32, 2048
RANK_SPAN = 1 << 34  # more than any two ranks differ by


class Part(NamedTuple):
    epoch: tf.Tensor
    keys: tf.Tensor
    visits: tf.Tensor
    starts: tf.Tensor | None  # of the visits on the line of costs, from the start of this part; None for a whole pass
    stretch: tf.Tensor | None  # its length on that line


class Opened(NamedTuple):
    references: tf.Tensor
    ranks: tf.Tensor  # in the order of the pass, the highest first
    places: tf.Tensor  # of their visits in the part


class Parts:
    """`costs` has an entry for each row, if a pass has several parts; `repeats` too, in a mixture.

    Attributes:
        window: The most shards that are mixed at a time.
        least: A number of utterances that each part has.
    """

    def __init__(
        self,
        references: References,
        batching: Batching,
        keep: np.ndarray,
        costs: np.ndarray | None,
        repeats: np.ndarray | None,
    ) -> None:
        self._references, self._batching = references, batching
        visits, members = plan_visits(references.index["shard_size"], keep, costs, repeats)
        self._shards, self._copies, self._firsts, self._counts, self._visit_costs, self._sizes = map(Column, visits)
        self._num_visits, total_cost, size = len(visits.shards), int(visits.costs.sum()), int(visits.sizes.sum())
        self._cuts = Column(np.array([total_cost * part // batching.parts for part in range(batching.parts + 1)]))
        self._members, self._costs, self._repeats = (x if x is None else Column(x) for x in (members, costs, repeats))
        usual = min(max(MIXED_UTTERANCES * ONCE * self._num_visits // size, MIN_MIXED_SHARDS), MAX_MIXED_SHARDS)
        self.window = min(batching.shuffle_shards or usual, self._num_visits)
        # Chernoff's bound on how far the draws of a mixture fall short.
        self._shortfall = 0 if repeats is None else math.ceil(math.sqrt(2 * SURPRISE * size / ONCE / batching.parts))
        usual = size // ONCE if costs is None else total_cost // batching.parts // int(costs.max()) - 1
        self.least = usual - self._shortfall

    def whole_pass(self, epoch: tf.Tensor) -> Part:
        keys, visits = self._references.keys(epoch), tf.range(self._num_visits, dtype=tf.int64)
        if self._references.shuffle:
            draws = self._references.shard_keys(self._shards(visits), self._copies(visits), keys[Purpose.SHARD_ORDER])
            visits = tf.cast(descending(as_rank(draws)), tf.int64)
        return Part(epoch, keys, visits, None, None)

    def of(self, epoch: tf.Tensor, rank: Any) -> Part:
        """Ranks that share their parts have rank 0's."""
        whole, sub_epochs = self.whole_pass(epoch), self._batching.sub_epochs
        if self._costs is None:
            return whole
        number = epoch % sub_epochs * (self._batching.parts // sub_epochs) + rank
        low, high, costs = self._cuts(number), self._cuts(number + 1), self._visit_costs(whole.visits)
        ends = tf.cumsum(costs)
        inside = tf.where((ends > low) & (ends - costs < high))[:, 0]
        return Part(
            epoch, whole.keys, tf.gather(whole.visits, inside), tf.gather(ends - costs, inside) - low, high - low
        )

    def _has_turn(self, part: Part, rows: tf.Tensor, copies: tf.Tensor, repeats: tf.Tensor) -> tf.Tensor:
        """A counter that starts at a fixed random phase and gains the repeats in each pass: utterances take turns."""
        references, number = self._references, part.epoch // self._batching.sub_epochs
        phases = as_rank(references.draw(rows, references.keys(np.int64(0))[Purpose.TURN])) % ONCE
        return copies < ((phases + number % ONCE * repeats) % ONCE + repeats) // ONCE

    def _starts_inside(self, part: Part, opened: Opened, costs: tf.Tensor) -> tf.Tensor:
        """Only the first and the last visit can reach beyond the part."""
        at_ends = tf.where(tf.equal(opened.places, 0) | tf.equal(opened.places, tf.size(part.visits, tf.int64) - 1))
        at_ends = tf.gather(
            at_ends, descending(tf.gather(opened.ranks - tf.sign(opened.places) * RANK_SPAN, at_ends[:, 0]))
        )
        places, own = tf.gather_nd(opened.places, at_ends), tf.gather_nd(costs, at_ends)
        before = tf.cumsum(own, exclusive=True) - tf.sign(places) * tf.reduce_sum(own * (1 - tf.sign(places)))
        starts = tf.scatter_nd(at_ends, tf.gather(part.starts, places) + before, tf.shape(costs, tf.int64))
        return (starts >= 0) & (starts < part.stretch)

    def open(self, part: Part, places: tf.Tensor) -> Opened:
        """What the part has from its visits at `places`."""
        references, visits = self._references, tf.gather(part.visits, places)
        rows, which = ranges(self._firsts(visits), self._counts(visits))
        rows = self._members(rows) if self._members else rows
        copies = tf.gather(self._copies(visits), which) if self._repeats else 0
        found = rows + copies * len(references.index)
        ranks = (
            as_rank(references.draw(found, part.keys[Purpose.ORDER])) // LENGTH_LIMIT if references.shuffle else -rows
        )
        opened, masks = Opened(found, ranks, tf.gather(places, which)), []
        if self._repeats:
            repeats = self._repeats(rows)
            masks.append(self._has_turn(part, rows, copies, repeats))
        if self._costs and part.starts is not None:
            costs = self._costs(rows)
            if self._repeats:
                costs = (tf.minimum(repeats - copies * ONCE, ONCE) * costs + ONCE - 1) // ONCE
            masks.append(self._starts_inside(part, opened, costs))
        if not masks:
            return opened
        taken = tf.where(tf.reduce_all(masks, axis=0))[:, 0]
        return Opened(*(tf.gather(values, taken) for values in opened))

    def size(self, part: Part) -> tf.Tensor:
        """Its utterances; for a mixture, a number that it is all but sure to reach."""
        sizes = self._sizes(part.visits)
        if self._costs is None:
            return tf.cast(tf.reduce_sum(sizes) // ONCE - self._shortfall, tf.int32)
        count = tf.size(part.visits, tf.int64)
        at_ends = self.open(part, tf.range(0, count, tf.maximum(count - 1, 1))).references
        return tf.cast(tf.reduce_sum(sizes[1:-1]) // ONCE - self._shortfall, tf.int32) + tf.size(at_ends)

    def windows(self, part: Part) -> tf.data.Dataset:
        """Vectors of references, and of their lengths for bucketing. Together they hold the part."""
        count = tf.size(part.visits, tf.int64)
        # Even windows, so that the last is no less varied than the others.
        window = 1 + tf.maximum(count - 1, 0) // (1 + tf.maximum(count - 1, 0) // self.window)

        def piece(number: tf.Tensor) -> tf.data.Dataset:
            first, last = tf.unstack(tf.minimum((number + np.arange(2)) * window // CYCLE_LENGTH, count))
            references, ranks, _ = self.open(part, tf.range(first, last))
            lengths = self._references.bucket_lengths(references, part.keys)
            pairs = tf.stack([ranks * LENGTH_LIMIT + lengths, references], axis=1)
            # Ragged, so that pieces of any sizes can be batched into a window.
            return tf.data.Dataset.from_tensors(tf.RaggedTensor.from_row_starts(pairs, [0], validate=False))

        def mix(pieces: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Sorting by key is a full shuffle of the window, which a shuffle buffer is not.
            ranks, references = tf.unstack(tf.reshape(pieces.flat_values, [-1, 2]), axis=1)
            ranks, order = tf.math.top_k(ranks, tf.size(ranks))
            return tf.gather(references, order), ranks % LENGTH_LIMIT

        numbers = tf.data.Dataset.range((count + window - 1) // window * CYCLE_LENGTH)
        windows = Function(piece, numbers.element_spec).parallel_interleave(numbers, CYCLE_LENGTH).batch(CYCLE_LENGTH)
        return Function(mix, windows.element_spec).map(windows)
