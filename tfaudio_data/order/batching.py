"""A part's references to exactly `steps` batches.

A bucket gives a batch as soon as it is full, as in `bucket_by_sequence_length`, but a whole window is sorted at once.
At the end each bucket has a remainder. How many batches that makes depends on the speeds drawn. So full batches
pass, and the remainders are held back and cut into as many batches as are still due.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from ..ops.keys import as_rank, descending, fold, places_in
from ..ops.steps import Function
from ..plan.buckets import Buckets
from .layout import LAYOUT, Layout, ranges

State = tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]  # steps due, rows due, references waiting, their buckets


def _ceil_div(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return (a + b - 1) // b


def _merge(counts: tf.Tensor, capacities: tf.Tensor, steps: tf.Tensor, divisions: int) -> tf.Tensor:
    """Fills spare rows from the next shorter buckets until `steps` batches are enough.

    Divisions by label length take only from those of their own bucket.
    """
    numbers = tf.range(tf.size(counts))

    def too_many(bucket: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        return (bucket < tf.size(counts)) & (tf.reduce_sum(_ceil_div(counts, capacities)) > steps)

    def fill(bucket: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        givers = numbers > bucket
        if divisions > 1:
            givers &= tf.equal(numbers // divisions, bucket // divisions)
        shorter = counts * tf.cast(givers, tf.int32)
        spare = -tf.gather(counts, bucket) % tf.gather(capacities, bucket)
        moved = tf.minimum(tf.maximum(spare - tf.cumsum(shorter, exclusive=True), 0), shorter)
        filled = counts - moved + tf.one_hot(bucket, tf.size(counts), tf.reduce_sum(moved), 0)
        return bucket + 1, tf.ensure_shape(filled, counts.shape)

    return tf.while_loop(too_many, fill, (0, counts))[1]


def share_steps(
    buckets: tf.Tensor, capacities: np.ndarray, divisions: int, steps: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """For each bucket from the longest down: its rows, the fewest batches that they need, and its batches.

    With too few references, some of the `steps` go to none.
    """
    longest_first = tf.constant(capacities[::-1].clip(max=1 << 30), tf.int32)
    counts = tf.math.unsorted_segment_sum(tf.ones_like(buckets), len(capacities) - 1 - buckets, len(capacities))
    counts = _merge(counts, longest_first, steps, divisions)
    fewest = _ceil_div(counts, longest_first)
    further = steps - tf.reduce_sum(fewest)
    with tf.control_dependencies(
        [tf.debugging.Assert(further >= 0, ["This epoch needs more steps. Use another seed."])]
    ):
        batches, bucket = ranges(fewest, tf.minimum(counts - fewest, further))
    # Each further batch goes to the bucket whose batches are largest, as seats do under D'Hondt's method.
    claims = tf.cast(tf.gather(counts, bucket), tf.float32) / tf.cast(batches, tf.float32)
    winners = tf.gather(bucket, descending(claims)[:further])
    return counts, fewest, fewest + tf.math.unsorted_segment_sum(tf.ones_like(winners), winners, len(capacities))


def cut(buckets: tf.Tensor, capacities: np.ndarray, divisions: int, steps: tf.Tensor) -> tf.Tensor:
    """[steps, rows] of places in `buckets`, padded with -1. With too few of them, batches stay empty."""
    counts, fewest, granted = share_steps(buckets, capacities, divisions, steps)
    place, bucket = ranges(tf.zeros_like(counts), counts)
    longest_first = tf.constant(capacities[::-1], tf.int32)
    capacity, needed, parts = (tf.gather(values, bucket) for values in (longest_first, fewest, granted))
    part = tf.where(parts > needed, place % parts, place // capacity)
    row = tf.where(parts > needed, place // parts, place % capacity)
    where = tf.stack([tf.gather(tf.cumsum(granted, exclusive=True), bucket) + part, row], axis=1)
    return tf.scatter_nd(where, descending(buckets) + 1, [steps, tf.maximum(tf.reduce_max(row), 0) + 1]) - 1


class Batcher:
    """For one part with `num_rows` references. `key` shuffles the batches that were held back."""

    def __init__(self, plan: Buckets, num_rows: tf.Tensor, key: tf.Tensor | None) -> None:
        self._plan, self._num_rows, self._key = plan, num_rows, key

    def _capacity(self, buckets: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._plan.capacities.astype(np.int32), buckets)

    def _may_pass(self, steps: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """Whether the rows due after a batch fill the steps due after it: the last ones to half the usual size."""
        least_rows = tf.maximum(self._num_rows // self._plan.steps // 2, 1)
        return (steps >= 0) & (rows >= steps + tf.minimum(steps, self._plan.reserve) * (least_rows - 1))

    def _full_batches(self, state: State) -> tuple[State, Layout]:
        steps, rows, waiting, buckets = state
        order = descending(-buckets)
        ordered, places = tf.gather(buckets, order), tf.range(tf.size(order))
        firsts = places_in(ordered, tf.range(len(self._plan.capacities)))
        lasts = tf.where(tf.equal((places + 1 - tf.gather(firsts, ordered)) % self._capacity(ordered), 0))[:, 0]
        # A batch is given out when its last reference comes.
        lasts = tf.cast(tf.gather(lasts, descending(-tf.gather(order, lasts))), tf.int32)
        sizes = self._capacity(tf.gather(ordered, lasts))
        passes = self._may_pass(steps - 1 - tf.range(tf.size(sizes)), rows - tf.cumsum(sizes))
        count = tf.argmin(tf.concat([tf.cast(passes, tf.int32), [0]], 0), output_type=tf.int32)
        lasts, sizes = lasts[:count], sizes[:count]
        taken = tf.gather(order, ranges(lasts + 1 - sizes, sizes)[0])
        left = tf.where(tf.equal(tf.scatter_nd(taken[:, None], tf.ones_like(taken), tf.shape(order)), 0))[:, 0]
        state = steps - count, rows - tf.size(taken), tf.gather(waiting, left), tf.gather(buckets, left)
        return state, Layout(tf.gather(waiting, taken), sizes, tf.gather(ordered, lasts))

    def _last_batches(self, state: State) -> tuple[State, Layout]:
        steps, _, waiting, buckets = state
        places = cut(buckets, self._plan.capacities, self._plan.divisions, steps) + 1
        last = tf.gather(tf.pad(waiting, [[1, 0]], constant_values=-1), places)
        order = descending(-last[:, 0] if self._key is None else as_rank(fold(self._key, last[:, 0])))
        last, highest = tf.gather(last, order), tf.reduce_max(tf.gather(tf.pad(buckets, [[1, 0]]), places), axis=1)
        sizes = tf.reduce_sum(tf.cast(last >= 0, tf.int32), axis=1)
        return state, Layout(tf.gather_nd(last, tf.where(last >= 0)), sizes, tf.gather(highest, order))

    def layouts(
        self, windows: tf.data.Dataset, bucket_of: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
    ) -> tf.data.Dataset:
        """A Layout for each window of references and lengths, and one for what is left."""

        def add(state: State, element: tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]) -> tuple[State, Layout]:
            (steps, rows, waiting, buckets), (is_end, window) = state, element
            state = steps, rows, tf.concat([waiting, window[0]], 0), tf.concat([buckets, bucket_of(*window)], 0)
            state, layout = tf.cond(is_end, lambda: self._last_batches(state), lambda: self._full_batches(state))
            return state, Layout(*(tf.ensure_shape(values, [None]) for values in layout))

        nothing, single = tf.zeros([0], tf.int64), tf.data.Dataset.from_tensors
        marked = tf.data.Dataset.zip(single(False).repeat(), windows).concatenate(single((True, (nothing, nothing))))
        specs = (tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int32), LAYOUT.references, LAYOUT.buckets)
        initial = (tf.constant(self._plan.steps), self._num_rows, nothing, tf.zeros([0], tf.int32))
        return Function(add, specs, marked.element_spec).scan(marked, initial)
