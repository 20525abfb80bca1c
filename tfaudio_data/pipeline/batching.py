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
from ..plan.buckets import Buckets
from .steps import Function, unbatch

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


def batches(
    stream: tf.data.Dataset,
    plan: Buckets,
    num_rows: int,
    lengths_of: Callable[[tf.Tensor], tf.Tensor],
    key: tf.Tensor | None,
) -> tf.data.Dataset:
    """Vectors of references, perhaps padded with -1. `key` shuffles those that were held back."""
    # Batches are also held back if those still due would otherwise be under half the usual size.
    least_rows = max(1, num_rows // plan.steps // 2)

    def bucket_of(lengths: tf.Tensor) -> tf.Tensor:
        return tf.searchsorted(plan.boundaries, tf.cast(lengths, tf.int64))

    def pass_or_hold(state: State, batch: tuple[tf.Tensor, tf.Tensor]) -> tuple[State, tf.Tensor]:
        (steps, rows, held), (references, lengths) = state, batch
        size = tf.size(references)

        def flush() -> tf.Tensor:
            last = cut(held, bucket_of(lengths_of(held)), plan.capacities, steps)
            return tf.gather(last, descending(-last[:, 0] if key is None else as_rank(fold(key, last[:, 0]))))

        full = tf.reduce_any(tf.equal(tf.gather(plan.capacities.astype(np.int32), bucket_of(lengths[:1])), size))
        passed = tf.cast(full & (steps > 0) & (rows - size >= (steps - 1) * least_rows), tf.int32)
        out = tf.cond(size > 0, lambda: references[None][:passed], flush)
        state = (steps - passed, rows - passed * size, tf.concat([held, references[passed * size :]], 0))
        return state, tf.ensure_shape(out, [None, None])

    # Boundaries are exclusive in tf.data and inclusive here.
    natural = stream.bucket_by_sequence_length(
        traced(lambda _, length: length), (plan.boundaries[:-1] + 1).tolist(), plan.capacities.tolist(), no_padding=True
    )
    nothing = tf.zeros([0], tf.int64)
    ended = natural.concatenate(tf.data.Dataset.from_tensors((nothing, tf.zeros([0], tf.int32))))
    initial = (tf.constant(plan.steps), tf.constant(num_rows), nothing)
    state_spec = (tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int32), tf.TensorSpec([None], tf.int64))
    return unbatch(Function(pass_or_hold, state_spec, ended.element_spec).scan(ended, initial))
