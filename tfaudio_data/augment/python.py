"""Any Python function as an augmentation."""

import inspect
import math
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Integral
from typing import Any

import loky
import numpy as np
import tensorflow as tf
from loky.backend.reduction import dumps

from .. import arguments
from ..processes import worker_pool
from . import worker
from .base import Augmentation, Context, Draw, Told, below
from .effects import BatchEffect, Padded

# The workers are the parallelism. Thread pools inside each would only compete.
WORKER_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
# A small process's malloc would hand each waveform's memory back to the kernel, and fault it in again for the next.
WORKER_ENVIRONMENT |= {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 27)}
IDLE_SECONDS = 300  # after which a worker ends; the next batch starts it again
Length = float | Callable[[int], int]


def name_of(function: Any) -> str:
    """The same in every process, which `repr` is not."""
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def check_signature(function: Any, names: list[str]) -> None:
    form = f"a function f({', '.join(names)})"
    if not callable(function):
        raise ValueError(f"function must be {form}, but is {function!r}.")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*names)
    except TypeError as error:
        raise ValueError(f"{name_of(function)} must be {form}, but cannot be called so: {error}.") from None
    except ValueError:
        pass  # compiled functions may have no signature


class PythonAugmentation(Augmentation):
    """Calls `function(waveform, sample_rate, rng)` for each utterance, and takes the waveform that it returns.

    `waveform` is the function's own float32 copy, without padding. `rng` is a `numpy.random.Generator` that is
    seeded by the utterance's key. `Pipeline(augment=[function])` is short for this class with its defaults.

    Args:
        length: Declares a change of length: a factor, with halves rounded up, or a function from the number of
            samples to the new one, which must not fall as that rises. Of a list of these, one is drawn for each
            utterance, and `function` gets the number of samples that it has to return as a fourth argument.
        workers: Runs the function in so many processes, for code that holds the GIL. With 0 it runs in the
            pipeline's threads.
    """

    type_name = "PythonAugmentation"
    neutral = -1
    num_uniform = 1
    uses_python = True

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        probability: float = 1.0,
        length: Length | Iterable[Length] | None = None,
        workers: int = 0,
    ) -> None:
        self._drawn = isinstance(length, Iterable) and not isinstance(length, str)
        rules: list[Any] = [*length] if isinstance(length, Iterable) and self._drawn else [length]
        self._rules = [
            rule if callable(rule) else arguments.number("length, if no function,", rule, 1e-3, 1e3)
            for rule in ([1] if length is None else rules)
        ]
        if not self._rules:
            raise ValueError("length must not be an empty list.")
        check_signature(function, ["waveform", "sample_rate", "rng", *["num_samples"] * self._drawn])
        self.function, self.name = function, name_of(function)
        self.workers = arguments.integer("workers", workers, 0, 1024)
        self.outcomes, self.changes_length = np.arange(len(self._rules), dtype=np.int64), length is not None
        self._pool: Any = None
        declared = [name_of(rule) if callable(rule) else rule for rule in self._rules]
        super().__init__(probability, function=self.name, **({"length": declared} if self.changes_length else {}))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}

    def prepare(self, context: Context) -> None:
        if not self.workers or self._pool:
            return
        try:
            pickled = bytes(dumps(self.function))
        except Exception as error:
            raise ValueError(
                f"{self.name} cannot be sent to worker processes: {error}. Let it open or build what it "
                "needs by itself, or pass workers=0."
            ) from error
        self._pool = worker_pool(
            self.workers, initializer=worker.start, initargs=(pickled,), timeout=IDLE_SECONDS, env=WORKER_ENVIRONMENT
        )

    def _declared(self, rule: Length, length: int) -> int:
        if not callable(rule):
            return max(1, math.floor(length * rule + 0.5))
        declared = rule(length)
        if not isinstance(declared, Integral) or int(declared) < 1:
            raise ValueError(
                f"length of {self.name} must give a positive integer, but gives {declared!r} for {length}."
            )
        return int(declared)

    def _declared_lengths(self, lengths: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        lengths, outcomes = np.broadcast_arrays(lengths, outcomes)
        result = lengths.copy()
        for outcome, rule in enumerate(self._rules):
            chosen = (outcomes == outcome) & (lengths > 0)
            distinct, places = np.unique(lengths[chosen], return_inverse=True)
            result[chosen] = np.array([self._declared(rule, length) for length in distinct.tolist()], np.int64)[places]
        return result

    def new_lengths(self, lengths: Any, outcomes: Any, sample_rate: int) -> Any:
        if not self.changes_length:
            return lengths
        if not tf.is_tensor(lengths):
            return self._declared_lengths(lengths, outcomes)
        result = tf.numpy_function(self._declared_lengths, [lengths, outcomes], tf.int64, stateful=False)
        result.set_shape((lengths + outcomes).shape)
        return result

    def _results(self, tasks: list[worker.Task]) -> Iterable[np.ndarray | str]:
        if not self._pool:
            yield from (worker.attempt(self.function, task) for task in tasks)
            return
        try:
            # A few messages for each worker: short clips would cost more to send one by one than to augment.
            yield from self._pool.map(worker.attempt_in_worker, tasks, chunksize=1 + len(tasks) // (8 * self.workers))
        except loky.BrokenProcessPool:
            yield "a worker process died while this one or others were under way. Pass workers=0 to find out why."

    def _run(
        self, sample_rate: int, waveforms: np.ndarray, table: np.ndarray, ids: np.ndarray, width: int
    ) -> np.ndarray:
        applied, lengths, new_lengths, seeds = table.tolist()
        rows = np.flatnonzero(applied).tolist()
        tasks = [
            worker.Task(waveforms[row, : lengths[row]], sample_rate, seeds[row], new_lengths[row], self._drawn)
            for row in rows
        ]
        out = np.zeros((len(waveforms), width), np.float32)
        for row in np.flatnonzero(np.logical_not(applied)).tolist():
            out[row, : lengths[row]] = waveforms[row, : lengths[row]]
        for row, result in zip(rows, self._results(tasks), strict=True):
            if isinstance(result, str):
                subject = f'utterance "{ids[row].decode(errors="replace")}"' if ids[row] else "the waveform"
                raise RuntimeError(f"The augmentation {self.name} failed on {subject}: {result}")
            out[row, : len(result)] = result
        return out

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> BatchEffect:
        new_lengths = self.new_lengths(lengths, draw.outcome, context.sample_rate)
        table = tf.stack([tf.cast(draw.applied, tf.int64), lengths, new_lengths, below(draw.uniform[:, 0], 2**53)])

        def apply(rows: Padded) -> tf.Tensor:
            inputs = [rows.samples, tf.where(rows.usable, table, 0), rows.ids(), rows.width]
            # Under op determinism, TensorFlow runs a map that holds a stateful op in one thread.
            out = tf.numpy_function(partial(self._run, context.sample_rate), inputs, tf.float32, stateful=False)
            return tf.ensure_shape(out, [None, None])

        return BatchEffect(apply)

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        seconds = self.new_lengths(lengths, draw.outcome, context.sample_rate) / context.sample_rate
        return {"seed": below(draw.uniform[:, 0], 2**53), **({"seconds": seconds} if self.changes_length else {})}
