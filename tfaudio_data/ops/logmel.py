"""The log-mel front end."""

from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..audio.limits import MAX_RATE
from .library import native_here, traced
from .resample import as_waveform

_STEP = np.log(6.4) / 27  # Slaney's scale: 15 mels up to 1 kHz, then 27 for each factor of 6.4


def _mel(hertz: float) -> float:
    return hertz * 0.015 if hertz < 1000 else 15 + np.log(hertz / 1000) / _STEP


def slaney_filters(num_bins: int, fft_size: int, sample_rate: int, min_hertz: float, max_hertz: float) -> np.ndarray:
    """Triangles of equal area, [num_bins, fft_size // 2 + 1].

    These are librosa's default filters. Importing them from there takes longer than the whole start-up.
    """
    mels = np.linspace(_mel(min_hertz), _mel(max_hertz), num_bins + 2)
    edges = np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * _STEP))
    hertz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    peaks = 2 / (edges[2:] - edges[:-2])
    return np.array([np.interp(hertz, edges[i : i + 3], [0, peak, 0]) for i, peak in enumerate(peaks)], np.float32)


class LogMel:
    """`log(mel power + floor)` of periodic Hann windows, without centring.

    Frame `t` covers the samples `[t * hop, t * hop + window)`. Samples after the last whole frame are in
    none, and a waveform shorter than a window is filled up with silence to give one frame.

    Args:
        fft_size: By default the power of two at or above the window's length.
        max_hertz: By default half the sample rate.
    """

    def __init__(
        self,
        num_bins: int = 80,
        *,
        sample_rate: int = 16000,
        window_seconds: float = 0.025,
        hop_seconds: float = 0.01,
        fft_size: int | None = None,
        min_hertz: float = 0.0,
        max_hertz: float | None = None,
        floor: float = 1e-10,
    ) -> None:
        self.num_bins = arguments.integer("num_bins", num_bins, 1, 4096)
        self.sample_rate = rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
        self.window_size = round(arguments.number("window_seconds", window_seconds, 8 / rate, 2**16 / rate) * rate)
        self.hop = round(arguments.number("hop_seconds", hop_seconds, 1 / rate, 2**16 / rate) * rate)
        fft_size = 1 << (self.window_size - 1).bit_length() if fft_size is None else fft_size
        self.fft_size = arguments.integer("fft_size", fft_size, self.window_size, 2**16)
        self.floor = arguments.number("floor", floor, 1e-37, 1e37)
        high = rate / 2 if max_hertz is None else arguments.number("max_hertz", max_hertz, 1, rate / 2)
        low = arguments.number("min_hertz", min_hertz, 0, high - 1)
        self.window = np.hanning(self.window_size + 1)[:-1].astype(np.float32)
        self.filters = slaney_filters(self.num_bins, self.fft_size, rate, low, high)

    def num_frames(self, num_samples: Any) -> tf.Tensor:
        return 1 + tf.maximum(num_samples - self.window_size, 0) // self.hop

    @traced
    def __call__(self, waveform: Any) -> tf.Tensor:
        """`[samples]` to `[frames, num_bins]`, in stock ops, which run on any device and in any saved graph."""
        return self._stock(as_waveform(waveform))

    @traced
    def batch(self, waveforms: Any, lengths: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Padded `[B, samples]` and their lengths to `[B, frames, num_bins]`, padded with zeros, and theirs.

        This takes the native kernel where there is one.
        """
        waveforms = tf.ensure_shape(tf.convert_to_tensor(waveforms, tf.float32), [None, None])
        lengths = tf.cast(lengths, tf.int32)
        frames = self.num_frames(lengths)
        if (library := native_here()) and (inputs := self.kernel_inputs()):
            features = library.ops.tfaudio_log_mel(waveforms, lengths, *inputs)
        else:
            features = self._stock(tf.where(tf.sequence_mask(lengths, tf.shape(waveforms)[1]), waveforms, 0))
            features = tf.where(tf.sequence_mask(frames, tf.shape(features)[1])[..., None], features, 0)
        return tf.ensure_shape(features, [None, None, self.num_bins]), frames

    def kernel_inputs(self) -> tuple[Any, ...]:
        """What the native ops need to know; nothing for an FFT size that they lack."""
        if self.fft_size & (self.fft_size - 1):
            return ()
        return self.window, self.filters, np.array([self.hop, self.fft_size], np.int32), np.float32(self.floor)

    def _stock(self, waveforms: tf.Tensor) -> tf.Tensor:
        missing = tf.maximum(self.window_size - tf.shape(waveforms)[-1], 0)
        waveforms = tf.pad(waveforms, [[0, 0]] * (waveforms.shape.rank - 1) + [[0, missing]])
        spectrum = tf.signal.rfft(tf.signal.frame(waveforms, self.window_size, self.hop) * self.window, [self.fft_size])
        power = tf.math.real(spectrum) ** 2 + tf.math.imag(spectrum) ** 2
        return tf.math.log(tf.matmul(power, self.filters.T) + self.floor)
