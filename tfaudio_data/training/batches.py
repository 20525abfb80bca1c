"""Batches for a training loop of one's own, in NumPy, torch or JAX."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments

COPIED_BYTES = 1 << 16
Convert = Callable[[dict[str, tf.Tensor]], dict[str, Any]]


class _Writable:
    """A tensor's memory, which NumPy would otherwise take for read-only. It keeps the tensor alive."""

    def __init__(self, view: np.ndarray) -> None:
        self._view = view
        self.__array_interface__ = view.__array_interface__ | {"data": (view.ctypes.data, False)}


def _views(batch: dict[str, tf.Tensor]) -> dict[str, np.ndarray]:
    return {name: np.asarray(memoryview(tensor)) for name, tensor in batch.items()}


def _own_arrays(batch: dict[str, tf.Tensor]) -> dict[str, np.ndarray]:
    """A small tensor may be a constant of the graph, and two keys may hold one tensor. Only those are copied."""
    arrays: dict[str, np.ndarray] = {}
    for name, view in _views(batch).items():
        is_shared = view.nbytes < COPIED_BYTES or any(np.may_share_memory(view, other) for other in arrays.values())
        arrays[name] = view.copy() if is_shared else np.asarray(_Writable(view))
    return arrays


def _to_jax(jax: Any) -> Convert:
    """JAX never writes to what it is given, so nothing is copied."""
    # `device_put` takes four times as long, but its arrays can follow a model to other devices, if there are any.
    if jax.device_count() > 1 or jax.config.jax_default_device is not None:
        return lambda batch: jax.device_put(_views(batch))
    make, sharding = jax.make_array_from_callback, jax.sharding.SingleDeviceSharding(jax.devices()[0])
    return lambda batch: {name: make(view.shape, sharding, view.__getitem__) for name, view in _views(batch).items()}


def _converter(as_type: str) -> Convert:
    if arguments.choice("as_type", as_type, ("numpy", "torch", "jax")) == "numpy":
        return _own_arrays
    try:
        library = import_module(as_type)
    except ImportError as error:
        raise ImportError(f'as_type="{as_type}" needs {as_type}, which cannot be imported: {error}') from None
    if as_type == "jax":
        return _to_jax(library)
    return lambda batch: {name: library.from_numpy(array) for name, array in _own_arrays(batch).items()}


class Batches:
    """The elements of `dataset` as dicts of arrays. Each iteration starts anew."""

    def __init__(self, dataset: tf.data.Dataset, as_type: str) -> None:
        self._dataset, self._convert = dataset, _converter(as_type)

    def __len__(self) -> int:
        return int(self._dataset.cardinality())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self._convert, self._dataset)
