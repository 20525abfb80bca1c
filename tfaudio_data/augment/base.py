"""What all augmentations share: a probability, draws from the utterance's key, and use on a single waveform."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from .. import arguments
from ..audio.limits import MAX_RATE
from ..ops.keys import fold
from ..ops.library import native, traced
from ..ops.resample import as_waveform
from .effects import BatchEffect, Effect, Padded

Told = dict[str, tf.Tensor]  # what was drawn for each row, by name, in the units of the arguments


class Context(NamedTuple):
    """The settings of the pipeline that an augmentation works in."""

    sample_rate: int
    native: bool  # whether the native load op reads the audio
    on_error: str


class Draw(NamedTuple):
    """One augmentation's random choices for a vector of utterances."""

    applied: tf.Tensor  # bool [B]
    outcome: tf.Tensor  # int64 [B]: one of `outcomes`, or `neutral` where it is not applied
    uniform: tf.Tensor  # float64 [B, num_uniform] in [0, 1)

    def only(self, rows: tf.Tensor) -> "Draw":
        return self._replace(applied=self.applied & rows)


def below(uniform: tf.Tensor, bound: Any) -> tf.Tensor:
    """Equally likely integers in [0, bound)."""
    return tf.cast(uniform * tf.cast(bound, tf.float64), tf.int64)


def between(uniform: tf.Tensor, low: float, high: float) -> tf.Tensor:
    return uniform * (high - low) + low


def energy(waveform: tf.Tensor) -> tf.Tensor:
    """The sum of squares, as float64."""
    return tf.cast(tf.reduce_sum(tf.square(waveform)), tf.float64)


def checked_range(names: Sequence[str], low: Any, high: Any, least: float, most: float) -> tuple[float, float]:
    low, high = arguments.number(names[0], low, least, most), arguments.number(names[1], high, least, most)
    if low > high:
        raise ValueError(f"{names[0]} must not be above {names[1]}, but they are {low:g} and {high:g}.")
    return low, high


def grid(names: Sequence[str], low: float, high: float, per_unit: int) -> np.ndarray:
    """The integers from `low * per_unit` to `high * per_unit`."""
    for name, value in zip(names, (low, high), strict=True):
        if abs(value * per_unit - round(value * per_unit)) > 1e-4:
            raise ValueError(f"{name} must be a multiple of {1 / per_unit:g}, but is {value!r}.")
    return np.arange(round(low * per_unit), round(high * per_unit) + 1, dtype=np.int64)


class Augmentation(arguments.Named):
    """The base of all that `Pipeline(augment=...)` takes. Called with a waveform and a key, it works alone.

    Attributes:
        outcomes: Equally likely integers, of which one is drawn. Together with the length, it fixes the new length.
        neutral: The outcome of an utterance that is left alone.
        num_uniform: How many further numbers are drawn for each utterance.
        mixes: Whether its effect has a `mix`, so that the load op can do it.
        has_sounds: Whether its effect has `sounds`.
        corrupts: Whether it is for the input alone. The others change timed targets too.
        uses_python: Whether it puts Python into the graph.
        is_random: Whether its result depends on the key.
    """

    outcomes = np.zeros(1, np.int64)
    neutral = 0
    num_uniform = 0
    changes_length = False
    mixes = False
    has_sounds = False
    corrupts = True
    uses_python = False
    is_random = True

    def __init__(self, probability: float, **settings: Any) -> None:
        """`settings` are all that changes the data, as JSON holds it."""
        self.probability = arguments.number("probability", probability, 0, 1)
        self.settings = settings | {"probability": self.probability}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"

    def get_config(self) -> dict[str, Any]:
        return {"type": self.type_name, **self.settings}

    def prepare(self, context: Context) -> None:
        """Does what has to be done before a graph is traced."""

    def new_lengths(self, lengths: Any, outcomes: Any, sample_rate: int) -> Any:
        """From int64 NumPy arrays or tensors that broadcast, to the same."""
        return lengths

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Effect | BatchEffect:
        """For waveforms of these lengths. The draw is not applied where the length is 0."""
        raise NotImplementedError

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        return {}

    @traced
    def __call__(self, waveform: Any, key: Any, sample_rate: int = 16000) -> tf.Tensor:
        """A 1-D waveform, augmented. The integer `key`, which may be a tensor, decides every draw."""
        waveform = as_waveform(waveform)
        context, lengths, draw = self._alone(tf.size(waveform, tf.int64), key, sample_rate)
        if isinstance(effect := self.effect(draw, lengths, context), Effect):
            return effect.apply(0, waveform)
        width = tf.where(lengths > 0, self.new_lengths(lengths, draw.outcome, sample_rate), 0)[0]
        return effect.apply(Padded(waveform[None], lengths > 0, width, lambda: tf.constant([""])))[0]

    def _alone(self, length: tf.Tensor, key: Any, sample_rate: int) -> tuple[Context, tf.Tensor, Draw]:
        context = Context(arguments.integer("sample_rate", sample_rate, 1, MAX_RATE), bool(native()), "raise")
        self.prepare(context)
        if not tf.is_tensor(key):
            key = np.uint64(arguments.integer("key", key, -(2**63), 2**64 - 1) % 2**64)
        (draw,) = draws([Step(self, 0)], fold(tf.zeros([1], tf.uint64), key)).values()
        return context, length[None], draw.only(length > 0)


class Step(NamedTuple):
    """An augmentation in a list. Its draws depend on its `type_name` and `number`, so others can come and go."""

    augmentation: Any
    number: int  # of those of its class that come before it

    @property
    def name(self) -> str:
        return f"{self.augmentation.type_name} {self.number + 1}" if self.number else self.augmentation.type_name

    def purposes(self) -> np.ndarray:
        name = f"{self.augmentation.type_name} {self.number}".encode()
        return np.frombuffer(hashlib.shake_128(name).digest(8 * (2 + self.augmentation.num_uniform)), "<u8")


def draws(steps: Sequence[Step], keys: tf.Tensor) -> dict[Step, Draw]:
    """For a vector of keys. All are hashed at once, as each op has its price in every batch."""
    if not steps:
        return {}
    purposes = [step.purposes() for step in steps]
    bits = tf.bitwise.right_shift(fold(keys[:, None], np.concatenate(purposes)), np.uint64(11))
    sizes = [size for own in purposes for size in (1, 1, len(own) - 2)]
    parts = tf.split(tf.cast(bits, tf.float64) * 2.0**-53, sizes, axis=1)
    result = {}
    for step, gate, choice, uniform in zip(steps, parts[::3], parts[1::3], parts[2::3], strict=True):
        item = step.augmentation
        applied = tf.squeeze(gate, 1) < item.probability
        outcome = tf.gather(item.outcomes, below(tf.squeeze(choice, 1), len(item.outcomes)))
        result[step] = Draw(applied, tf.where(applied, outcome, np.int64(item.neutral)), uniform)
    return result
