"""The batches of whatever the assertions take for a pipeline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Union

import numpy as np
import tensorflow as tf

from ..pipeline.pipeline import Pipeline

# A Pipeline, one epoch's dataset, or a function from an epoch's number to its dataset.
Source = Union[Pipeline, tf.data.Dataset, Callable[[int], tf.data.Dataset]]  # noqa: UP007
Row = dict[str, Any]


def listed(sources: Source | Sequence[Source]) -> list[Source]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def is_stream(value: Any) -> bool:
    return isinstance(value, tf.data.Dataset) or hasattr(value, "epoch")


def dataset_of(source: Source, epoch: int) -> tf.data.Dataset:
    if not (is_stream(source) or callable(source)):
        raise TypeError(f"Expected a Pipeline, a dataset or a function from an epoch to one, but got {source!r}.")
    make: Any = getattr(source, "epoch", source)
    dataset = source if isinstance(source, tf.data.Dataset) else make(epoch)
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("The dataset never ends. Give one epoch of it.")
    return dataset


def batches_of(source: Source, epoch: int) -> list[Any]:
    if not (batches := list(dataset_of(source, epoch).as_numpy_iterator())):
        raise AssertionError(f"Epoch {epoch} has no batches.")
    return batches


def entry(batch: Any, name: str) -> np.ndarray:
    if not isinstance(batch, Mapping) or name not in batch:
        found = f"the keys {', '.join(map(str, batch))}" if isinstance(batch, Mapping) else f"a {type(batch).__name__}"
        raise ValueError(f'This assertion needs batches that are dicts with "{name}", but got {found}.')
    return np.asarray(batch[name])


def _rows(batch: Any) -> Iterator[Row]:
    if not entry(batch, "index").ndim:  # not batched
        yield batch
        return
    for place, index in enumerate(batch["index"]):
        row = {name: values[place] for name, values in batch.items() if np.ndim(values)}
        if "inputs" in row and "input_lengths" in row:
            row["inputs"] = row["inputs"][: row["input_lengths"]]
        if index >= 0 and row.get("weight", 1):
            yield row


def rows_of(source: Source, number: int, sub_epochs: int | None = None) -> list[Row]:
    """The rows that count in a pass over the corpus, in order, with `inputs` cut to their lengths."""
    count = sub_epochs or getattr(source, "sub_epochs", 1)
    epochs = range(number * count, (number + 1) * count)
    return [row for epoch in epochs for batch in batches_of(source, epoch) for row in _rows(batch)]


def assert_same(first: Any, second: Any, failure: str, rtol: float = 0, atol: float = 0) -> None:
    """Of two nests of tensors. Without tolerances they must be equal; NaN equals NaN."""
    try:
        tf.nest.assert_same_structure(first, second, check_types=False)
    except (ValueError, TypeError):
        sizes = [len(tf.nest.flatten(nest)) for nest in (first, second)]
        raise AssertionError(f"{failure}: the structures differ, with {sizes[0]} and {sizes[1]} tensors.") from None
    paths = tf.__internal__.nest.yield_flat_paths(first)
    flat = (tf.nest.flatten(nest) for nest in (first, second))
    for path, *pair in zip(paths, *flat, strict=True):
        where = f"{failure} at {list(path)}" if path else failure
        if isinstance(pair[0], tf.RaggedTensor | tf.compat.v1.ragged.RaggedTensorValue):
            parts = [[ragged.values, ragged.row_splits] for ragged in pair]
            assert_same(parts[0], parts[1], where, rtol, atol)
            continue
        a, b = map(np.asarray, pair)
        if (a.shape, a.dtype.kind in "fc") != (b.shape, b.dtype.kind in "fc"):
            raise AssertionError(f"{where}: one is {a.dtype} {list(a.shape)}, the other {b.dtype} {list(b.shape)}.")
        close = np.isclose(a, b, rtol, atol, equal_nan=True) if a.dtype.kind in "fc" else a == b
        if not np.all(close):
            by = f", by up to {np.abs(a - b)[~close].max():.3g}" if a.dtype.kind in "fc" else ""
            raise AssertionError(f"{where}: {np.size(close) - np.sum(close)} of {a.size} values differ{by}.")
