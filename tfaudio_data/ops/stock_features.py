"""A recipe in stock ops: the twin of the native kernel, for GPUs, XLA and exported graphs.

Shapes depend on the batch's shape alone, never on its lengths, as XLA needs. TFLite cannot convert
`x[:, :, None]` where two sizes are unknown, hence `expand_dims`.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import tensorflow as tf

from .recipe import MIN_DEVIATION, MIN_PEAK, Recipe

MAX_CONVOLUTION_WEIGHTS = 2**25
_fft_allowed = ContextVar("fft_allowed", default=True)


@contextmanager
def without_fft() -> Iterator[None]:
    """Graphs traced in here take the spectrum by convolution. TFLite and ONNX fail on TensorFlow's FFT."""
    token = _fft_allowed.set(False)
    try:
        yield
    finally:
        _fft_allowed.reset(token)


def inside(lengths: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
    """`[B, width]`, true ahead of each length."""
    return tf.range(width)[None, :] < lengths[:, None]


def without_padding(waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
    """Silence past each length, whatever the batch was padded with."""
    return waveforms if lengths is None else tf.where(inside(lengths, tf.shape(waveforms)[1]), waveforms, 0.0)


def _with_margins(recipe: Recipe, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
    before, after = recipe.margins
    missing = tf.maximum(recipe.min_samples - tf.shape(waveforms)[1], 0)
    if recipe.edges == "zeros":
        return tf.pad(waveforms, [[0, 0], [before, missing + after]])
    waveforms = tf.pad(waveforms, [[0, 0], [0, missing]])
    if lengths is None:
        return tf.pad(waveforms, [[0, 0], [before, after]], recipe.edges)
    # Each row is reflected at its own end.
    rows, width = tf.shape(waveforms)[0], tf.shape(waveforms)[1]
    repeat = int(recipe.edges == "symmetric")
    places = tf.range(-before, width + after)[None, :]
    places = tf.minimum(places, 2 * tf.maximum(lengths, recipe.min_samples)[:, None] + (repeat - 2) - places)
    places = tf.minimum(tf.maximum(places, -repeat - places), width - 1)
    return tf.gather(tf.reshape(waveforms, [-1]), places + tf.range(rows)[:, None] * width)


def _power_by_fft(recipe: Recipe, waveforms: tf.Tensor) -> tf.Tensor:
    frames = tf.signal.frame(waveforms, len(recipe.window), recipe.hop)
    if recipe.remove_offset:
        frames -= tf.reduce_mean(frames, axis=2, keepdims=True)
    if recipe.preemphasis:
        frames -= recipe.preemphasis * tf.concat([frames[:, :, :1], frames[:, :, :-1]], axis=2)
    spectrum = tf.signal.rfft(frames * recipe.window.astype(np.float32), [recipe.fft_size])
    return tf.square(tf.math.real(spectrum)) + tf.square(tf.math.imag(spectrum))


def _power_by_convolution(recipe: Recipe, waveforms: tf.Tensor) -> tf.Tensor:
    """All that happens to a frame ahead of the square is linear, so it is one matrix."""
    size, count = len(recipe.window), recipe.fft_size // 2 + 1
    if 2 * size * count > MAX_CONVOLUTION_WEIGHTS:
        raise ValueError(
            f"A window of {size} samples with an FFT size of {recipe.fft_size} is too large for TFLite and ONNX. "
            "Take a shorter one, or export a SavedModel."
        )
    angles = np.outer(np.arange(size), np.arange(count)) * (2 * np.pi / recipe.fft_size)
    weights = recipe.window[:, None] * np.hstack([np.cos(angles), np.sin(angles)])
    earlier = recipe.preemphasis * weights
    weights[:-1] -= earlier[1:]
    weights[0] -= earlier[0]
    if recipe.remove_offset:
        weights -= weights.mean(axis=0)
    squares = tf.square(convolve(waveforms, weights, recipe.hop))
    return squares[:, :, :count] + squares[:, :, count:]


def convolve(waveforms: tf.Tensor, weights: np.ndarray, stride: int) -> tf.Tensor:
    """`[B, samples]` and `[taps, channels]` to `[B, steps, channels]`."""
    return tf.nn.conv1d(tf.expand_dims(waveforms, 2), weights[:, None, :].astype(np.float32), stride, "VALID")


def _normalized(features: tf.Tensor, weights: tf.Tensor, standardize: bool) -> tf.Tensor:
    count = tf.reduce_sum(weights, axis=1, keepdims=True)
    features -= features[:, :1]  # makes a constant bin exactly 0
    features -= tf.reduce_sum(features * weights, axis=1, keepdims=True) / count
    if not standardize:
        return features
    variance = tf.reduce_sum(tf.square(features) * weights, axis=1, keepdims=True) / count
    return features / tf.sqrt(tf.maximum(variance, MIN_DEVIATION**2))


def stock_features(recipe: Recipe, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
    """`[B, samples]` to `[B, frames, num_bins]`, padded with zeros. Without `lengths`, every row is full."""
    waveforms = without_padding(waveforms, lengths)
    if recipe.peak_normalization:
        magnitudes = tf.pad(tf.abs(waveforms), [[0, 0], [0, 1]])  # never empty
        waveforms /= tf.maximum(tf.reduce_max(magnitudes, axis=1, keepdims=True), MIN_PEAK)
    spectrum = _power_by_fft if _fft_allowed.get() else _power_by_convolution
    power = tf.matmul(spectrum(recipe, _with_margins(recipe, waveforms, lengths)), recipe.filters.T.astype(np.float32))
    if recipe.floor:
        power += recipe.floor
    if recipe.min_power:
        power = tf.maximum(power, recipe.min_power)
    features = tf.math.log(power)

    real = None if lengths is None else tf.expand_dims(inside(recipe.num_frames(lengths), tf.shape(features)[1]), 2)
    if math.isfinite(recipe.log_range):
        peaks = tf.reduce_max(features, axis=2, keepdims=True)
        peaks = peaks if real is None else tf.where(real, peaks, -1000.0)  # below any float32's logarithm
        features = tf.maximum(features, tf.reduce_max(peaks, axis=1, keepdims=True) - recipe.log_range)
    if recipe.mixing is not None:
        features = tf.matmul(features, recipe.mixing.astype(np.float32))
    if recipe.rescales:
        features = (features - np.float32(recipe.shift)) * np.float32(recipe.scale)
    if recipe.normalization != "as_is":
        weights = tf.ones_like(features[:, :, :1]) if real is None else tf.cast(real, tf.float32)
        features = _normalized(features, weights, recipe.normalization == "standardized")
    features = features if real is None else tf.where(real, features, 0.0)
    return tf.ensure_shape(features, [None, None, recipe.num_bins])
