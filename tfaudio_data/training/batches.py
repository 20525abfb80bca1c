"""Batches for a training loop of one's own, in NumPy, torch or JAX."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments


class _Writable:
    """A tensor's memory, which NumPy would otherwise take for read-only. It keeps the tensor alive."""

    def __init__(self, view: np.ndarray) -> None:
        self._view = view
        self.__array_interface__ = view.__array_interface__ | {"data": (view.ctypes.data, False)}


def _converter(as_type: str) -> Callable[[np.ndarray], Any]:
    if arguments.choice("as_type", as_type, ("numpy", "torch", "jax")) == "numpy":
        return np.asarray
    try:
        library = import_module(as_type)
    except ImportError as error:
        raise ImportError(f'as_type="{as_type}" needs {as_type}, which cannot be imported: {error}') from None
    return library.from_numpy if as_type == "torch" else library.device_put


class Batches:
    """The elements of `dataset` as dicts of arrays. Each iteration starts anew."""

    def __init__(self, dataset: tf.data.Dataset, as_type: str) -> None:
        self._dataset, self._convert = dataset, _converter(as_type)

    def __len__(self) -> int:
        return int(self._dataset.cardinality())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._dataset:
            yield {name: self._convert(_own(tensor, name == "inputs")) for name, tensor in batch.items()}


def _own(tensor: tf.Tensor, made_for_batch: bool) -> np.ndarray:
    """Other tensors are copied, as they may share their memory with a constant of the graph or with each other."""
    view = np.asarray(memoryview(tensor))
    return np.asarray(_Writable(view)) if made_for_batch else view.copy()
