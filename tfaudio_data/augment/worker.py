"""Calls a user's function and checks the result. Worker processes import this, so it does without TensorFlow."""

import pickle
import traceback
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

HOW_TO_DECLARE = (
    "Buckets are planned before the audio is read, so the new length has to be known: "
    "wrap the function in PythonAugmentation(function, length=...)."
)
_pickled = b""


class Task(NamedTuple):
    waveform: np.ndarray
    sample_rate: int
    seed: int
    length: int  # of the result
    tell_length: bool  # whether the function takes that as a fourth argument


def attempt(function: Callable[..., Any], task: Task) -> np.ndarray | str:
    """The new waveform, or what went wrong. Words cross processes more surely than exceptions do."""
    arguments = (np.array(task.waveform), task.sample_rate, np.random.default_rng(task.seed))
    try:
        result = function(*arguments, *[task.length] * task.tell_length)
    except (Exception, SystemExit) as error:
        return f"it raised {type(error).__name__}: {error}\n{traceback.format_exc()}"
    if not hasattr(result, "__array__") and not isinstance(result, list):
        return f"it returned {type(result).__name__}, but has to return the new waveform."
    waveform = np.asarray(result)
    if waveform.ndim != 1 or waveform.dtype.kind != "f":
        return f"it returned {waveform.dtype} with the shape {waveform.shape}, but has to return 1-D floats."
    if len(waveform) != task.length:
        change = f"it returned {len(waveform)} samples for {len(task.waveform)}, but {task.length} are expected."
        return f"{change} {HOW_TO_DECLARE}"
    waveform = waveform.astype(np.float32)
    return waveform if np.isfinite(waveform).all() else "it returned samples that are NaN or infinite."


def start(pickled: bytes) -> None:
    """Takes the function from the process that started this one."""
    global _pickled
    _pickled = pickled


@cache
def _function() -> Callable[..., Any]:
    return pickle.loads(_pickled)


def attempt_in_worker(task: Task) -> np.ndarray | str:
    # Loaded within the attempt, so that a module that the worker cannot import is told like any other error.
    return attempt(lambda *arguments: _function()(*arguments), task)
