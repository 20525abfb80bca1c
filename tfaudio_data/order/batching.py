"""References to exactly `steps` batches.

`bucket_by_sequence_length` gives full batches and, at the end, a remainder for each bucket. How many that
makes depends on the speeds drawn. So full batches pass at once, and the remainders are held back and cut
into as many batches as are still due.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from ..ops.keys import as_rank, descending, fold
from ..ops.library import traced
from ..ops.steps import Function, unbatch
from ..plan.buckets import Buckets

State = tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # steps due, rows due, references held back


def _ceil_div(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return (a + b - 1) // b


def _merge(counts: tf.Tensor, capacities: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
    """Fills spare rows from the next shorter buckets until `steps` batches are enough. Buckets are longest first."""

    def too_many(bucket: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        return (bucket < tf.size(counts)) & (tf.reduce_sum(_ceil_div(counts, capacities)) > steps)

    def fill(bucket: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        shorter = counts * tf.cast(tf.range(tf.size(counts)) > bucket, tf.int32)
        spare = -tf.gather(counts, bucket) % tf.gather(capacities, bucket)
        moved = tf.minimum(tf.maximum(spare - tf.cumsum(shorter, exclusive=True), 0), shorter)
        filled = counts - moved + tf.one_hot(bucket, tf.size(counts), tf.reduce_sum(moved), 0)
        return bucket + 1, tf.ensure_shape(filled, counts.shape)

    return tf.while_loop(too_many, fill, (0, counts))[1]


def cut(references: tf.Tensor, buckets: tf.Tensor, capacities: np.ndarray, steps: tf.Tensor) -> tf.Tensor:
    """[steps, rows] of references, padded with -1. `buckets` are theirs. With too few of them, batches stay empty."""
    longest_first = tf.constant(capacities[::-1], tf.int32)
    references = tf.gather(references, descending(buckets))
    counts = tf.math.unsorted_segment_sum(tf.ones_like(buckets), len(capacities) - 1 - buckets, len(capacities))
    counts = _merge(counts, longest_first, steps)
    fewest = _ceil_div(counts, longest_first)
    fits = tf.debugging.Assert(tf.reduce_sum(fewest) <= steps, ["This epoch needs more steps. Use another seed."])

    places = tf.range(tf.size(references))
    bucket = tf.searchsorted(tf.cumsum(counts), places, "right")
    place = places - tf.gather(tf.cumsum(counts, exclusive=True), bucket)
    count, capacity, needed = (tf.gather(values, bucket) for values in (counts, longest_first, fewest))
    # Each further batch goes to the bucket whose batches are largest, as seats do under D'Hondt's method.
    claims = tf.where(place < needed, np.inf, tf.cast(count, tf.float32) / tf.cast(place, tf.float32))
    with tf.control_dependencies([fits]):
        winners = tf.gather(bucket, descending(claims)[:steps])
    granted = tf.math.unsorted_segment_sum(tf.ones_like(winners), winners, len(capacities))
    parts = tf.gather(granted, bucket)
    part = tf.where(parts > needed, place % parts, place // capacity)
    row = tf.where(parts > needed, place // parts, place % capacity)
    where = tf.stack([tf.gather(tf.cumsum(granted, exclusive=True), bucket) + part, row], axis=1)
    return tf.scatter_nd(where, references + 1, [steps, tf.maximum(tf.reduce_max(row), 0) + 1]) - 1


class Batcher:
    """For one part with `num_rows` references. `key` shuffles the batches that were held back."""

    def __init__(
        self, plan: Buckets, num_rows: tf.Tensor, lengths_of: Callable[[tf.Tensor], tf.Tensor], key: tf.Tensor | None
    ) -> None:
        self._plan, self._num_rows, self._lengths_of, self._key = plan, num_rows, lengths_of, key

    def _bucket(self, lengths: tf.Tensor) -> tf.Tensor:
        return tf.searchsorted(self._plan.boundaries, tf.cast(lengths, tf.int64))

    def _capacity(self, buckets: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._plan.capacities.astype(np.int32), buckets)

    def _may_pass(self, steps: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """Whether the rows due after a batch fill the steps due after it: the last ones to half the usual size."""
        least_rows = tf.maximum(self._num_rows // self._plan.steps // 2, 1)
        return (steps >= 0) & (rows >= steps + tf.minimum(steps, self._plan.reserve) * (least_rows - 1))

    def _last_batches(self, held: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
        last = cut(held, self._bucket(self._lengths_of(held)), self._plan.capacities, steps)
        return tf.gather(last, descending(-last[:, 0] if self._key is None else as_rank(fold(self._key, last[:, 0]))))

    def stream(self, windows: tf.data.Dataset) -> tf.data.Dataset:
        """Vectors of references, perhaps padded with -1."""

        def pass_or_hold(state: State, batch: tuple[tf.Tensor, tf.Tensor]) -> tuple[State, tf.Tensor]:
            (steps, rows, held), (references, lengths) = state, batch
            size = tf.size(references)
            full = tf.reduce_any(tf.equal(self._capacity(self._bucket(lengths[:1])), size))
            passed = tf.cast(full & tf.equal(tf.size(held), 0) & self._may_pass(steps - 1, rows - size), tf.int32)
            out = tf.cond(size > 0, lambda: references[None][:passed], lambda: self._last_batches(held, steps))
            state = (steps - passed, rows - passed * size, tf.concat([held, references[passed * size :]], 0))
            return state, tf.ensure_shape(out, [None, None])

        # Boundaries are exclusive in tf.data and inclusive here.
        boundaries, capacities = (self._plan.boundaries[:-1] + 1).tolist(), self._plan.capacities.tolist()
        natural = unbatch(windows).bucket_by_sequence_length(
            traced(lambda _, length: length), boundaries, capacities, no_padding=True
        )
        nothing = tf.zeros([0], tf.int64)
        ended = natural.concatenate(tf.data.Dataset.from_tensors((nothing, tf.zeros([0], tf.int32))))
        initial = (tf.constant(self._plan.steps), self._num_rows, nothing)
        state_spec = (tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int32), tf.TensorSpec([None], tf.int64))
        return unbatch(Function(pass_or_hold, state_spec, ended.element_spec).scan(ended, initial))

    def at_once(self, windows: tf.data.Dataset) -> tuple[tf.Tensor, tf.Tensor]:
        """The batches of `stream` end to end, and their borders. Sorting whole windows is some 50 times as fast."""

        def add(state: tuple[tf.Tensor, ...], window: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, ...]:
            done, done_sizes, waiting, buckets = state
            waiting, buckets = tf.concat([waiting, window[0]], 0), tf.concat([buckets, self._bucket(window[1])], 0)
            order = descending(-buckets)
            ordered, places = tf.gather(buckets, order), tf.range(tf.size(order))
            firsts = tf.searchsorted(ordered, tf.range(len(self._plan.capacities)))
            fills = tf.equal((places + 1 - tf.gather(firsts, ordered)) % self._capacity(ordered), 0)
            # A batch is given out when its last reference comes.
            lasts = tf.boolean_mask(places, fills)
            lasts = tf.gather(lasts, descending(-tf.gather(order, lasts)))
            sizes = self._capacity(tf.gather(ordered, lasts))
            steps = self._plan.steps - tf.size(done_sizes) - 1 - tf.range(tf.size(sizes))
            passes = self._may_pass(steps, self._num_rows - tf.size(done) - tf.cumsum(sizes))
            count = tf.argmin(tf.concat([tf.cast(passes, tf.int32), [0]], 0), output_type=tf.int32)
            taken = tf.gather(order, tf.ragged.range((lasts + 1 - sizes)[:count], lasts[:count] + 1).flat_values)
            left = tf.where(tf.equal(tf.scatter_nd(taken[:, None], tf.ones_like(taken), tf.shape(order)), 0))[:, 0]
            done = tf.concat([done, tf.gather(waiting, taken)], 0)
            done_sizes = tf.concat([done_sizes, sizes[:count]], 0)
            return done, done_sizes, tf.gather(waiting, left), tf.gather(buckets, left)

        specs = tuple(tf.TensorSpec([None], dtype) for dtype in (tf.int64, tf.int32) * 2)
        initial = tuple(tf.zeros([0], spec.dtype) for spec in specs)
        done, sizes, held, _ = Function(add, specs, windows.element_spec).reduce(windows, initial)
        last = self._last_batches(held, self._plan.steps - tf.size(sizes))
        sizes = tf.concat([[0], sizes, tf.math.count_nonzero(last >= 0, axis=1, dtype=tf.int32)], 0)
        return tf.concat([done, tf.boolean_mask(last, last >= 0)], 0), tf.cumsum(sizes)
