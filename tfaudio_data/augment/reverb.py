"""Reverberation from a corpus of impulse responses."""

from typing import Any

import numpy as np
import tensorflow as tf

from .base import Context, Draw, Told, energy
from .effects import Effect, Mix
from .sounds import MEMORY_BYTES, FromCorpus

_FFT_SIZES = 1 << np.arange(10, 32, dtype=np.int64)


def convolve(waveform: tf.Tensor, response: tf.Tensor) -> tf.Tensor:
    """The full convolution and some zeros after it, by overlap-add. The FFT's size depends on these two alone."""
    length, taps = tf.size(waveform, tf.int64), tf.size(response, tf.int64)
    size = tf.gather(_FFT_SIZES, tf.searchsorted(_FFT_SIZES, [2 * taps])[0])
    step = size - taps
    count = (length + step - 1) // step
    blocks = tf.reshape(tf.pad(waveform, [[0, count * step - length]]), [count, step])
    blocks = tf.concat([tf.pad(response[None], [[0, 0], [0, step]]), tf.pad(blocks, [[0, 0], [0, taps]])], 0)
    fft_length = tf.cast([size], tf.int32)
    spectra = tf.raw_ops.RFFT(input=blocks, fft_length=fft_length)
    blocks = tf.raw_ops.IRFFT(input=spectra[1:] * spectra[0], fft_length=fft_length)
    heads, tails = tf.pad(blocks[:, :step], [[0, 1], [0, 0]]), tf.pad(blocks[:, step:], [[1, 0], [0, step - taps]])
    return tf.reshape(heads + tails, [-1])


class Reverb(FromCorpus):
    """Convolves with a random impulse response of `corpus`.

    The response's largest sample counts as the direct sound, and is not delayed. The utterance keeps its length
    and its energy. A silent response leaves it as it is.

    Args:
        corpus: A `Corpus`, or what `open_corpus` takes.
        channel: As in `Pipeline`. The mean over an array's microphones would be the response of no real place.
        memory_bytes: A corpus that is no larger as float32 is decoded once and held. Of others, each response is read.
    """

    type_name = "Reverb"
    num_uniform = 1
    mixes = True

    def __init__(
        self, corpus: Any, *, probability: float = 1.0, channel: int | None = 0, memory_bytes: int = MEMORY_BYTES
    ) -> None:
        super().__init__(corpus, channel, memory_bytes, probability)

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        sounds = self._sounds[context]
        return {"clip": sounds.ids(sounds.choose(draw.uniform[:, 0])[0])}

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Effect:
        sounds = self._sounds[context]
        clips, sizes = sounds.choose(draw.uniform[:, 0])
        samples, starts = sounds.excerpts(clips, tf.zeros_like(sizes), sizes, draw.applied)

        def reverberated(row: tf.Tensor, waveform: tf.Tensor) -> tf.Tensor:
            response = tf.slice(samples, [starts[row]], [sizes[row]])
            wet = tf.slice(convolve(waveform, response), [tf.argmax(tf.abs(response))], [lengths[row]])
            scale = tf.cast(tf.sqrt(tf.math.divide_no_nan(energy(waveform), energy(wet))), tf.float32)
            return tf.cond(scale > 0, lambda: wet * scale, lambda: waveform)

        return Effect(
            draw.applied, reverberated, Mix.REVERB.where(draw.applied, tf.zeros_like(starts), starts, sizes), samples
        )
