"""The part of a pass that one rank takes in one epoch, as shuffled windows of references.

A pass is a list of visits to shards, in an order that is the same on all ranks. A shard has one visit, or in a
mixture as many as its most repeated utterance needs. plan/steps.py tells how the list is cut.
"""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ..ops.keys import Purpose, as_rank, descending
from ..ops.steps import Function
from ..plan.kinds import ONCE, REPEAT_BITS
from ..plan.steps import SURPRISE
from ..reader.table import Column
from .references import LENGTH_LIMIT, References
from .settings import Batching

CYCLE_LENGTH = 4
# By default as many shards are mixed at a time as hold this many utterances, within these bounds.
MIXED_UTTERANCES, MIN_MIXED_SHARDS, MAX_MIXED_SHARDS = 1 << 19, 32, 2048


class Part(NamedTuple):
    epoch: tf.Tensor
    keys: tf.Tensor
    visits: tf.Tensor
    starts: tf.Tensor  # of the visits on the line of costs, counted from the start of this part
    stretch: tf.Tensor  # its length on that line


def _visits(sizes: np.ndarray, keep: np.ndarray, costs: np.ndarray | None, repeats: np.ndarray | None) -> np.ndarray:
    """Rows of shard, copy, cost, and expected utterances in units of ONCE."""
    visits = []
    for shard, (end, size) in enumerate(zip(np.cumsum(sizes).tolist(), sizes.tolist(), strict=True)):
        rows = slice(end - size, end)
        times = keep[rows] * (ONCE if repeats is None else repeats[rows].astype(np.int64))
        for copy in range(-(-int(times.max(initial=0)) // ONCE)):
            chances = (times - copy * ONCE).clip(0, ONCE)
            cost = 0 if costs is None else ((chances * costs[rows] + ONCE - 1) >> REPEAT_BITS).sum()
            visits.append((shard, copy, cost, chances.sum()))
    return np.array(visits, np.int64)


class Parts:
    """`costs` has an entry for each row, if a pass has several parts; `repeats` too, in a mixture.

    Attributes:
        window: The most shards that are mixed at a time.
    """

    def __init__(
        self,
        references: References,
        batching: Batching,
        keep: np.ndarray,
        costs: np.ndarray | None,
        repeats: np.ndarray | None,
    ) -> None:
        self._references, self._batching, index = references, batching, references.index
        visits = _visits(index["shard_size"], keep, costs, repeats)
        self._shards, self._copies, self._visit_costs, self._visit_sizes = map(Column, visits.T)
        self._num_visits, total_cost, size = len(visits), int(visits[:, 2].sum()), int(visits[:, 3].sum())
        self._cuts = Column(np.array([total_cost * part // batching.parts for part in range(batching.parts + 1)]))
        self._borders = Column(np.append(0, index.ends("shard_size")))
        self._kept = None if keep.all() else Column(keep.view(np.int8))
        self._costs = None if costs is None else Column(costs)
        self._repeats = None if repeats is None else Column(repeats)
        usual = min(max(MIXED_UTTERANCES * ONCE * len(visits) // size, MIN_MIXED_SHARDS), MAX_MIXED_SHARDS)
        self.window = min(batching.shuffle_shards or usual, len(visits))
        # Chernoff's bound on how far the draws of a mixture fall short.
        self._shortfall = 0 if repeats is None else math.ceil(math.sqrt(2 * SURPRISE * size / ONCE / batching.parts))

    def of(self, epoch: tf.Tensor) -> Part:
        keys, visits = self._references.keys(epoch), tf.range(self._num_visits, dtype=tf.int64)
        if self._references.shuffle:
            draws = self._references.shard_keys(self._shards(visits), self._copies(visits), keys[Purpose.SHARD_ORDER])
            visits = tf.cast(descending(as_rank(draws)), tf.int64)
        if self._costs is None:
            return Part(epoch, keys, visits, tf.zeros_like(visits), tf.zeros([], tf.int64))
        number = epoch % self._batching.sub_epochs * self._batching.num_ranks + self._batching.rank
        low, high, costs = self._cuts(number), self._cuts(number + 1), self._visit_costs(visits)
        ends = tf.cumsum(costs)
        inside = tf.where((ends > low) & (ends - costs < high))[:, 0]
        return Part(epoch, keys, tf.gather(visits, inside), tf.gather(ends - costs, inside) - low, high - low)

    def _open(self, part: Part, place: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The references that the part has from its visit at `place`, and their ranks in the order of the pass."""
        references, visit = self._references, tf.gather(part.visits, place)
        shard, copy = self._shards(visit), self._copies(visit)
        rows = tf.range(self._borders(shard), self._borders(shard + 1))
        if self._kept:
            rows = tf.boolean_mask(rows, self._kept(rows) > 0)
        opened = rows + copy * len(references.index)
        ranks = as_rank(references.draw(opened, part.keys[Purpose.ORDER])) // LENGTH_LIMIT
        ranks = ranks if references.shuffle else -rows
        masks = []
        if self._repeats:
            # A counter that starts at a fixed random phase and gains the repeats in each pass: utterances take turns.
            repeats, number = self._repeats(rows), part.epoch // self._batching.sub_epochs
            phases = as_rank(references.draw(rows, references.keys(np.int64(0))[Purpose.TURN])) % ONCE
            masks.append(copy < ((phases + number % ONCE * repeats) % ONCE + repeats) // ONCE)
        if self._costs:
            costs, order = self._costs(rows), descending(ranks)
            if self._repeats:
                costs = (tf.clip_by_value(repeats - copy * ONCE, 0, ONCE) * costs + ONCE - 1) // ONCE
            starts = tf.gather(part.starts, place) + tf.cumsum(tf.gather(costs, order), exclusive=True)
            masks.append(tf.gather((starts >= 0) & (starts < part.stretch), tf.math.invert_permutation(order)))
        if masks:
            taken = tf.where(tf.reduce_all(masks, axis=0))[:, 0]
            return tf.gather(opened, taken), tf.gather(ranks, taken)
        return opened, ranks

    def size(self, part: Part) -> tf.Tensor:
        """Its utterances; for a mixture, a number that it is all but sure to reach."""
        sizes = self._visit_sizes(part.visits)
        if self._costs is None:
            return tf.cast(tf.reduce_sum(sizes) // ONCE - self._shortfall, tf.int32)
        last = tf.size(part.visits) - 1

        def count(place: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return place + tf.maximum(last, 1), total + tf.size(self._open(part, place)[0])

        inner = tf.cast(tf.reduce_sum(sizes[1:-1]) // ONCE - self._shortfall, tf.int32)
        return tf.while_loop(lambda place, _: place <= last, count, (0, inner))[1]

    def windows(self, part: Part) -> tf.data.Dataset:
        """Vectors of references, and of their lengths for bucketing. Together they hold the part."""

        def visit(place: tf.Tensor) -> tf.data.Dataset:
            opened, ranks = self._open(part, place)
            lengths = self._references.bucket_lengths(opened, part.keys)
            pairs = tf.stack([ranks * LENGTH_LIMIT + lengths, opened], axis=1)
            # Ragged, so that shards of any sizes can be batched into a window.
            return tf.data.Dataset.from_tensors(tf.RaggedTensor.from_row_starts(pairs, [0], validate=False))

        def mix(window: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Sorting by key is a full shuffle of the window, which a shuffle buffer is not.
            ranks, references = tf.unstack(tf.reshape(window.flat_values, [-1, 2]), axis=1)
            ranks, order = tf.math.top_k(ranks, tf.size(ranks))
            return tf.gather(references, order), tf.cast(ranks % LENGTH_LIMIT, tf.int32)

        count = tf.size(part.visits, tf.int64)
        places = tf.data.Dataset.range(count)
        opened = Function(visit, places.element_spec).parallel_interleave(places, CYCLE_LENGTH)
        # Even windows, so that the last is no less varied than the others.
        windows = opened.batch(1 + tf.maximum(count - 1, 0) // (1 + tf.maximum(count - 1, 0) // self.window))
        return Function(mix, windows.element_spec).map(windows)
