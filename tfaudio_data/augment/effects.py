"""The two ways in which drawn augmentations reach a batch: inside the load op, or row by row after it."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..ops.library import native, native_here
from .timeline import Move, Spliced

MIX_SIZE, MAX_SOURCES, MAX_STEPS = 5, 4, 32  # as in ops/native/augment.c
Moves = Callable[[], Sequence[Move | Spliced]]


class Mix(IntEnum):
    """What the native ops can do to a waveform in place. ops/native/signal/mix.h has the arguments of each."""

    NOTHING = 0
    REPEAT = 1
    GAIN = 2
    NOISE = 3
    REVERB = 4
    SHIFT = 5

    def where(self, wanted: tf.Tensor, *values: tf.Tensor) -> tf.Tensor:
        """An instruction for each row, float64 [B, MIX_SIZE]."""
        columns = [tf.cast(wanted, tf.float64) * int(self), *(tf.cast(value, tf.float64) for value in values)]
        return tf.stack(columns + columns[-1:] * (MIX_SIZE - len(columns)), axis=1)


class Effect(NamedTuple):
    """An augmentation with its draws for one batch."""

    wanted: tf.Tensor  # bool [B]
    row: Callable[[Any, tf.Tensor], tf.Tensor]  # from a row's number and its unpadded waveform to the new one
    mix: tf.Tensor | None = None  # the same as instructions, if it is a `Mix`
    sounds: tf.Tensor | None = None  # the samples that these point into
    moves: Moves = tuple  # how it changes time

    def apply(self, row: Any, waveform: tf.Tensor) -> tf.Tensor:
        def changed() -> tf.Tensor:
            if self.mix is not None and self.sounds is not None and (library := native_here()):
                return library.ops.tfaudio_mix(waveform, self.mix[row], self.sounds)
            return self.row(row, waveform)

        return tf.ensure_shape(tf.cond(self.wanted[row], changed, lambda: waveform), [None])


class Padded(NamedTuple):
    """What a `BatchEffect` works on."""

    samples: tf.Tensor  # [B, any]
    usable: tf.Tensor  # the other rows are silent, and stay so
    width: tf.Tensor  # of the result
    ids: Callable[[], tf.Tensor]


class BatchEffect(NamedTuple):
    """An effect that takes all rows at once."""

    apply: Callable[[Padded], tf.Tensor]
    moves: Moves = tuple


def apply_to_rows(effects: Sequence[Effect], waveforms: tf.Tensor, lengths: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
    """Padded waveforms of these lengths to [B, width]. Rows of length 0 stay silent."""

    def one_row(row: tf.Tensor) -> tf.Tensor:
        def changed() -> tf.Tensor:
            waveform = waveforms[row, : lengths[row]]
            for effect in effects:
                waveform = effect.apply(row, waveform)
            return waveform

        waveform = tf.cond(lengths[row] > 0, changed, lambda: tf.zeros([0]))
        return tf.pad(waveform, [[0, width - tf.size(waveform, tf.int64)]])

    rows = tf.range(tf.size(lengths, tf.int64))
    return tf.map_fn(one_row, rows, fn_output_signature=tf.TensorSpec([None], tf.float32), parallel_iterations=1)


def count_fusable(augmentations: Sequence[Any]) -> int:
    """How many of the first the load op can do."""
    sources = 0
    for count, augmentation in enumerate(augmentations):
        sources += augmentation.has_sounds
        if not augmentation.mixes or sources > MAX_SOURCES or count == MAX_STEPS - 1:  # one is kept for the crop
            return count
    return len(augmentations)


def fused_load_op(effects: Sequence[Effect], masks: tuple[tf.Tensor, float] | None) -> Callable[..., Any]:
    """The load op, with the mixes of these effects before its features, and SpecAugment's masks and fill after them."""
    library = native()
    assert library is not None
    mixes = tf.stack([effect.mix for effect in effects], axis=1) if effects else np.zeros(0)
    sounds = [effect.sounds for effect in effects if effect.sounds is not None]
    sounds += [np.zeros(0, np.float32)] * (MAX_SOURCES - len(sounds))
    sources = np.maximum(np.cumsum([effect.sounds is not None for effect in effects]) - 1, 0).astype(np.int32)
    own = (mixes, sources, *sounds, *(masks or (np.zeros(0, np.int64), 0.0)))
    return lambda *inputs: library.ops.tfaudio_load_augmented(*inputs, *own)
