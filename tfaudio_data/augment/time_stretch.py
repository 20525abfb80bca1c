"""A change of tempo that keeps the pitch, by waveform-similarity overlap-add (Verhelst and Roelands, 1993).

Each block of the output fades from the natural continuation of the block before it to a new piece of the input.
Of the pieces near the place that the rate asks for, that is the one closest to this continuation, so the two are
in phase. Voices keep their sharpness, which a phase vocoder blurs.
"""

import numpy as np
import tensorflow as tf

from ..ops.library import native_here
from .speed import RateChange

BLOCK_SECONDS = 0.016
SEARCH_SECONDS = 0.02  # a whole period of any voice


def stock_stretch(waveform: tf.Tensor, length: tf.Tensor, block: int, search: int) -> tf.Tensor:
    """The twin of ops/native/stretch.c."""
    size = tf.size(waveform, tf.int64)
    padded = tf.pad(waveform, [[0, 2 * block + search]])
    places = tf.range(1, (length + block - 1) // block + 1) * block * size // length
    firsts = tf.clip_by_value(places - search // 2, 0, tf.maximum(size - 2 * block - search, 0))

    def best_piece(previous: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
        natural = tf.slice(padded, [previous + block], [np.int64(block)])
        pieces = tf.slice(padded, [first], [np.int64(search + block - 1)])
        products = tf.nn.conv1d(pieces[None, :, None], natural[:, None, None], 1, "VALID")[0, :, 0]
        totals = tf.cumsum(tf.pad(tf.square(tf.cast(pieces, tf.float64)), [[1, 0]]))
        return first + tf.argmin(totals[block:] - totals[:-block] - 2 * tf.cast(products, tf.float64))

    starts = tf.scan(best_piece, firsts, tf.constant(0, tf.int64), parallel_iterations=1)
    before = tf.pad(starts[:-1], [[1, 0]])
    old, new = (tf.gather(padded, at[:, None] + np.arange(block)) for at in (before + block, starts))
    blocks = old + (new - old) * ((np.arange(block, dtype=np.float32) + 0.5) / block)
    return tf.concat([padded[:block], tf.reshape(blocks, [-1])], 0)[:length]


def stretch(waveform: tf.Tensor, length: tf.Tensor, sample_rate: int) -> tf.Tensor:
    """The waveform spread over `length` samples, an int64 of at least 1."""
    block, search = (max(1, round(seconds * sample_rate)) for seconds in (BLOCK_SECONDS, SEARCH_SECONDS))
    if library := native_here():
        return tf.ensure_shape(library.ops.tfaudio_stretch(waveform, length, np.array([block, search])), [None])
    return stock_stretch(waveform, length, block, search)


class TimeStretch(RateChange):
    """Changes the tempo by a rate from `low` to `high`, in steps of 0.01: 1.1 is faster, at the same pitch."""

    type_name = "TimeStretch"

    def _played(self, waveform: tf.Tensor, rate: tf.Tensor, length: tf.Tensor, sample_rate: int) -> tf.Tensor:
        return stretch(waveform, length, sample_rate)
