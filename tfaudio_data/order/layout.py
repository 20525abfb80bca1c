"""Many batches of references in a few flat vectors, which whole-array ops can make and take apart."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..ops.keys import places_in


class Layout(NamedTuple):
    """Tensors, or NumPy arrays."""

    references: Any  # the batches end to end
    sizes: Any
    buckets: Any


LAYOUT = Layout(tf.TensorSpec([None], tf.int64), tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int32))


def ranges(starts: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The ranges end to end, and for each of their integers the number of its range."""
    borders, values = tf.raw_ops.RaggedRange(starts=starts, limits=starts + counts, deltas=tf.ones([], starts.dtype))
    return values, places_in(borders, tf.range(tf.size(values, borders.dtype)), "right") - 1


def empty_layout() -> Layout:
    return Layout(*(tf.zeros([0], spec.dtype) for spec in LAYOUT))


def joined(first: Layout, second: Layout) -> Layout:
    return Layout(*(tf.concat(pair, 0) for pair in zip(first, second, strict=True)))


def gathered(layouts: Iterable[Layout]) -> Layout:
    """NumPy ones, as one."""
    return Layout(*map(np.concatenate, zip(*layouts, strict=True)))


def filled(layout: Layout, sizes: tf.Tensor) -> Layout:
    """With -1 after each batch's references, up to `sizes`."""
    places = ranges(tf.cumsum(sizes, exclusive=True), layout.sizes)[0]
    references = tf.scatter_nd(places[:, None], layout.references + 1, tf.reduce_sum(sizes, keepdims=True)) - 1
    return Layout(tf.ensure_shape(references, [None]), sizes, layout.buckets)
