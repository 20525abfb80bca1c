"""A change of tempo that keeps the pitch, by waveform-similarity overlap-add (Verhelst and Roelands, 1993).

Each block of the output fades from the natural continuation of the block before it to a new piece of the input.
Of the pieces near the place that the rate asks for, that is the one closest to this continuation, so the two are
in phase. Voices keep their sharpness, which a phase vocoder blurs.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from ..ops.library import native_here
from ..plan.lengths import SPEED_UNIT
from .base import Context, Draw
from .crop import padded
from .effects import BatchEffect, Padded
from .speed import RateChange
from .timeline import Move, Spliced

BLOCK_SECONDS = 0.016
SEARCH_SECONDS = 0.02  # a whole period of any voice


def _stock_pieces(source: tf.Tensor, size: tf.Tensor, length: tf.Tensor, block: int, search: int) -> tf.Tensor:
    places = tf.range(1, (length + block - 1) // block + 1) * block * size // length
    firsts = tf.clip_by_value(places - search // 2, 0, tf.maximum(size - 2 * block - search, 0))

    def best_piece(previous: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
        natural = tf.slice(source, [previous + block], [np.int64(block)])
        pieces = tf.slice(source, [first], [np.int64(search + block - 1)])
        products = tf.nn.conv1d(pieces[None, :, None], natural[:, None, None], 1, "VALID")[0, :, 0]
        totals = tf.cumsum(tf.pad(tf.square(tf.cast(pieces, tf.float64)), [[1, 0]]))
        return first + tf.argmin(totals[block:] - totals[:-block] - 2 * tf.cast(products, tf.float64))

    starts = tf.scan(best_piece, firsts, tf.constant(0, tf.int64), parallel_iterations=1)
    return tf.pad(starts[:-1], [[1, 0]])


def stock_stretch(
    waveform: tf.Tensor, length: tf.Tensor, block: int, search: int, pieces: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """The twin of ops/native/stretch.c."""
    source = tf.pad(waveform, [[0, 2 * block + search]])
    if pieces is None:
        pieces = _stock_pieces(source, tf.size(waveform, tf.int64), length, block, search)
    old, new = (tf.gather(source, at[:, None] + np.arange(block)) for at in (pieces[:-1] + block, pieces[1:]))
    blocks = old + (new - old) * ((np.arange(block, dtype=np.float32) + 0.5) / block)
    return tf.concat([source[:block], tf.reshape(blocks, [-1])], 0)[:length], pieces


def _samples(seconds: float, sample_rate: int) -> int:
    return max(1, round(seconds * sample_rate))


def stretch(
    waveform: tf.Tensor, length: tf.Tensor, sample_rate: int, pieces: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """The waveform spread over `length` samples, an int64 of at least 1, and where each block's piece starts."""
    block, search = _samples(BLOCK_SECONDS, sample_rate), _samples(SEARCH_SECONDS, sample_rate)
    if library := native_here():
        given = np.zeros(0, np.int64) if pieces is None else pieces
        stretched, pieces = library.ops.tfaudio_splice(waveform, length, np.array([block, search]), given)
        return tf.ensure_shape(stretched, [None]), tf.ensure_shape(pieces, [None])
    return stock_stretch(waveform, length, block, search, pieces)


class Splices:
    """The stretch of the `wanted` rows from `lengths` to `stretched`.

    The first stream that it is applied to chooses the pieces, and the others get the same.
    """

    def __init__(self, wanted: tf.Tensor, lengths: tf.Tensor, stretched: tf.Tensor, sample_rate: int) -> None:
        self._wanted, self._lengths, self._stretched, self._sample_rate = wanted, lengths, stretched, sample_rate
        self._block = _samples(BLOCK_SECONDS, sample_rate)
        self._pieces: tf.Tensor | None = None

    def apply(self, rows: Padded, then: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] | None = None) -> tf.Tensor:
        """`then` gets the number and the waveform of each row that was stretched."""
        counts, given = (self._stretched + self._block - 1) // self._block, self._pieces
        most, wanted = tf.maximum(tf.reduce_max(counts), 1), self._wanted & rows.usable
        lengths = tf.where(rows.usable, self._lengths, 0)

        def one_row(row: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            waveform = rows.samples[row, : lengths[row]]

            def changed() -> tuple[tf.Tensor, tf.Tensor]:
                pieces = None if given is None else given[row, : counts[row]]
                result, pieces = stretch(waveform, self._stretched[row], self._sample_rate, pieces)
                return then(row, result) if then else result, pieces

            result, pieces = tf.cond(wanted[row], changed, lambda: (waveform, tf.zeros([0], tf.int64)))
            return padded(result, 0, rows.width), padded(pieces, 0, most)

        signature = tf.TensorSpec([None], tf.float32), tf.TensorSpec([None], tf.int64)
        numbers = tf.range(tf.size(lengths, tf.int64))
        samples, pieces = tf.map_fn(one_row, numbers, fn_output_signature=signature, parallel_iterations=1)
        self._pieces = pieces if given is None else given
        return samples

    def move(self) -> Spliced:
        overall = Move(scale=self._lengths / tf.maximum(self._stretched, 1))
        return Spliced(self._pieces, self._block, self._wanted, overall)


class TimeStretch(RateChange):
    """Changes the tempo by a rate from `low` to `high`, in steps of 0.01: 1.1 is faster, at the same pitch."""

    type_name = "TimeStretch"

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> BatchEffect:
        wanted, rate = draw.applied & tf.not_equal(draw.outcome, SPEED_UNIT), context.sample_rate
        splices = Splices(wanted, lengths, self.new_lengths(lengths, draw.outcome, rate), rate)
        return BatchEffect(splices.apply, lambda: [splices.move()])
