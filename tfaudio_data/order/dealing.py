"""References that several ranks share, dealt out to their steps. Each rank works this out alone, with the same result.

Each bucket gets a number of steps. Its references stand in the order of their shards in the pass and are cut into a
piece for each rank. So a rank's pieces of all buckets come from about the same shards.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ..ops.keys import as_rank, descending, fold
from ..plan.buckets import Buckets
from .batching import share_steps
from .layout import Layout, ranges
from .parts import RANK_SPAN, Opened

_PLACE_SPAN = 1 << 24


class Dealer(NamedTuple):
    plan: Buckets
    num_ranks: int
    lanes: int  # `num_ranks` if all are to have the same bucket at each step, else 1
    window: int  # the most shards that a rank mixes at a time
    key: tf.Tensor | None  # for the order of the steps

    def _turns(self, granted: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """When each batch of each bucket comes in a lane, and the bucket at each turn. Buckets are spread evenly."""
        batch, bucket = ranges(tf.zeros_like(granted), granted)
        jitter = 0.5
        if self.key is not None:
            jitter = tf.cast(as_rank(fold(self.key, tf.range(tf.size(batch)))), tf.float64) * 2.0**-63
        order = descending(-(tf.cast(batch, tf.float64) + jitter) / tf.cast(tf.gather(granted, bucket), tf.float64))
        return tf.math.invert_permutation(order), len(self.plan.capacities) - 1 - tf.gather(bucket, order)

    def _slots(self, buckets: tf.Tensor, turns: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """`rank * steps + step` and the bucket of each sorted reference, and the bucket at each turn."""
        counts, _, granted = share_steps(buckets, self.plan.capacities * self.lanes, self.plan.divisions, turns)
        turn_of, bucket_at = self._turns(granted)
        counts, granted = tf.cast(counts, tf.int64), tf.cast(granted, tf.int64)
        place, bucket = ranges(tf.zeros_like(counts), counts)
        count, batches = tf.gather(counts, bucket), tf.gather(granted, bucket)
        lane = place * self.lanes // count
        first, end = (((lane + more) * count + self.lanes - 1) // self.lanes for more in (0, 1))
        # Lanes with fewer references than batches take turns, so that no step is empty on all ranks.
        batch = tf.where(end - first >= batches, (place - first) * batches // (end - first), place % batches)
        turn = tf.gather(turn_of, tf.gather(tf.cumsum(granted, exclusive=True), bucket) + batch)
        return tf.cast(lane, tf.int32) * turns + turn, bucket, tf.pad(bucket_at, [[0, turns - tf.size(bucket_at)]])

    def deal(self, opened: Opened, buckets: tf.Tensor, num_visits: tf.Tensor, steps: int, rank: tf.Tensor) -> Layout:
        """So many steps of a rank; with rank -1, those of all ranks one after another."""
        inside_visit = 0 if self.key is None else opened.ranks // (RANK_SPAN // _PLACE_SPAN)
        order = descending((tf.cast(buckets, tf.int64) * _PLACE_SPAN - opened.places) * _PLACE_SPAN + inside_visit)
        slots, buckets, bucket_at = self._slots(buckets, tf.constant(steps * self.num_ranks // self.lanes))

        rank = tf.cast(rank, tf.int32)
        low, count = tf.maximum(rank, 0) * steps, tf.where(rank < 0, self.num_ranks, 1) * steps
        own = tf.where((slots >= low) & (slots < low + count))[:, 0]
        slots, buckets, order = (tf.gather(values, own) for values in (slots, buckets, order))
        if self.key is not None:
            # A rank's references of one bucket and one window of shards stand together, and are shuffled.
            windows = (num_visits - 1) // (self.num_ranks * self.window) + 1
            owner = tf.cast(slots // steps, tf.int64)
            window = tf.gather(opened.places, order) * self.num_ranks * windows // num_visits
            window = tf.minimum(tf.maximum(window, owner * windows), (owner + 1) * windows - 1)
            group = window * len(self.plan.capacities) + tf.cast(buckets, tf.int64)
            runs = tf.cumsum(tf.cast(tf.not_equal(group, tf.roll(group, 1, 0)), tf.int64))
            # Other bits than those that chose the rank.
            shuffled = as_rank(fold(self.key, tf.gather(opened.ranks, order))) % RANK_SPAN
            order = tf.gather(order, descending(shuffled - runs * RANK_SPAN))
        return Layout(
            tf.gather(opened.references, tf.gather(order, descending(-slots))),
            tf.math.unsorted_segment_sum(tf.ones_like(slots), slots - low, count),
            tf.tile(bucket_at, np.array([self.lanes]))[low : low + count],
        )
