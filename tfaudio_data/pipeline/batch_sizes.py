"""The most rows that a model has memory for in each bucket."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from .. import arguments
from .extremes import Extreme, Extremes
from .loader import Batch
from .pipeline import Pipeline
from .settings import lengths_key

# Of torch on a GPU and on the CPU, and of XLA, which have no class in common.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "resource_exhausted")


def _fits(step: Callable[[Batch], Any], row: Batch, count: int) -> bool:
    with tf.device("/CPU:0"):
        batch = {name: tf.repeat(values, count, axis=0) for name, values in row.items()}
    try:
        for result in tf.nest.flatten(step(batch)):
            getattr(result, "block_until_ready", bool)()  # JAX fails only then
    except (tf.errors.ResourceExhaustedError, MemoryError):
        return False
    except (RuntimeError, ValueError) as error:
        if not any(words in str(error).lower() for words in _OUT_OF_MEMORY):
            raise
        return False
    return True


def _largest_row(pipeline: Pipeline, extremes: Extremes, bucket: int) -> Batch:
    """A batch of one row: the bucket's longest input, with its longest labels."""

    def load(extreme: Extreme) -> Batch:
        return next(iter(pipeline._datasets.of_tasks([extremes.task(extreme._replace(bucket=bucket), rows=1)])))

    row = load(extremes.longest_input(bucket))
    for name, extreme in extremes.longest_labels(bucket).items():
        suffixes, other = getattr(pipeline._settings.content.labels[name], "suffixes", [""]), load(extreme)
        row |= {key: other[key] for key in (lengths_key(name), *(name + suffix for suffix in suffixes))}
    return row


def _most(fits: Callable[[int], bool], limit: int) -> int:
    """The largest count up to `limit` that fits, or 0. It doubles first, so it never tries over twice that."""
    low = 0
    while low < limit and fits(high := min(2 * low or 1, limit)):
        low = high
    if low == limit:
        return low
    return low + bisect_left(range(low + 1, high), True, key=lambda count: not fits(count))


def fit_batch_sizes(pipeline: Pipeline, step: Callable[[Batch], Any], *, max_rows: int = 4096) -> list[int]:
    """For each of `pipeline.boundaries`, the most rows for which `step(batch)` does not run out of memory.

    Pass the result as `batch_size`, with the same `boundaries`. Each batch has its bucket's longest input and longest
    labels in every row, so do not keep what the model learns from them.

    Args:
        max_rows: No larger batch is tried.
    """
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"pipeline must be a Pipeline, but is {pipeline!r}.")
    if not callable(step):
        raise TypeError(f"step must be a function of a batch, but is {step!r}.")
    multiple = pipeline._settings.batching.rows_multiple_of
    extremes, most = Extremes(pipeline._parts), arguments.integer("max_rows", max_rows, multiple) // multiple
    sizes: list[int] = []
    for bucket, seconds in enumerate(pipeline.boundaries):
        if extremes.longest[bucket]:
            row = _largest_row(pipeline, extremes, bucket)
            most = _most(lambda count, row=row: _fits(step, row, count * multiple), most)  # type: ignore[misc]
            if not most:
                raise MemoryError(
                    f"step runs out of memory on {multiple} row(s) of the bucket up to {seconds:g} s. Leave such "
                    "utterances out with max_input_length or max_label_length."
                )
            sizes += [most * multiple] * (bucket + 1 - len(sizes))  # also for the empty buckets before the first
    return sizes
