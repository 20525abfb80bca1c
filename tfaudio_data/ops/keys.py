"""Random keys as pure hashes. Integer arithmetic gives the same bits on every device and version."""

from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf


class Purpose(IntEnum):
    SHARD_ORDER = 1
    ORDER = 2
    SPEED = 3
    BATCH_ORDER = 4
    LABELS = 5
    TURN = 6


@cache
def _u64(value: int) -> tf.Tensor:
    """A graph captures it once, where it would make a constant for each use."""
    with tf.init_scope(), tf.device("/CPU:0"):
        return tf.constant(np.uint64(value))


def fold(key: tf.Tensor, part: Any) -> tf.Tensor:
    """A step of SplitMix64 on `key ^ part`. Parts are folded in one by one; a sum of them would repeat keys."""
    key = tf.bitwise.bitwise_xor(key, tf.cast(part, tf.uint64)) + _u64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        key = tf.bitwise.bitwise_xor(key, tf.bitwise.right_shift(key, _u64(shift))) * _u64(factor)
    return tf.bitwise.bitwise_xor(key, tf.bitwise.right_shift(key, _u64(31)))


def epoch_keys(seed: int, epoch: Any) -> tf.Tensor:
    """One key for each purpose, which indexes them. With sub-epochs, `epoch` is the pass."""
    with tf.init_scope(), tf.device("/CPU:0"):
        key = fold(_u64(0), np.uint64(seed % 2**64))
    return fold(fold(key, epoch), np.arange(len(Purpose) + 1, dtype=np.uint64))


def as_rank(key: tf.Tensor) -> tf.Tensor:
    """The key's upper 63 bits, as an int64 to sort by or to take a remainder of."""
    return tf.cast(tf.bitwise.right_shift(key, _u64(1)), tf.int64)


def descending(values: tf.Tensor) -> tf.Tensor:
    """The order from the largest to the smallest. Ties keep their order."""
    return tf.math.top_k(values, tf.size(values)).indices


def places_in(ordered: Any, values: tf.Tensor, side: str = "left") -> tf.Tensor:
    """`tf.searchsorted` of two vectors, in a quarter of its ops."""
    search = tf.raw_ops.LowerBound if side == "left" else tf.raw_ops.UpperBound
    return tf.squeeze(search(sorted_inputs=tf.expand_dims(ordered, 0), values=tf.expand_dims(values, 0)), 0)
