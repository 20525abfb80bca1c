"""Who in Keras is calling. It shows a dataset no model, and a callback none of the others."""

import inspect
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from types import FrameType
from typing import Any

import keras


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def _is_in(package: str, frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").startswith(f"{package}.")


def scoring_model() -> keras.Model | None:
    """The model whose `fit` or `evaluate` has called into this package, with nothing but Keras in between."""
    outside = dropwhile(lambda frame: _is_in(__package__, frame), _frames())
    for frame in takewhile(lambda frame: _is_in("keras", frame), outside):
        if frame.f_code.co_name in ("fit", "evaluate") and isinstance(frame.f_locals.get("self"), keras.Model):
            return frame.f_locals["self"]
    return None


def running_callbacks() -> list[Any]:
    """The very list that Keras is going through."""
    owners = (frame.f_locals.get("self") for frame in _frames() if _is_in("keras", frame))
    return next((owner.callbacks for owner in owners if isinstance(owner, keras.callbacks.CallbackList)), [])


def replicas_of(model: keras.Model) -> int:
    """Among how many devices of this process the model divides a batch."""
    if keras.backend.backend() == "tensorflow":
        return model.distribute_strategy.num_replicas_in_sync
    if (distribution := keras.distribution.distribution()) is None:
        return 1
    mesh, axis = distribution.device_mesh, distribution.get_data_layout((None,)).axes[0]
    return max(mesh.shape[list(mesh.axis_names).index(axis)] // getattr(distribution, "num_processes", 1), 1)
