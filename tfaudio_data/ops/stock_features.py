"""A recipe in stock ops: the twin of the native kernel, for GPUs, XLA and exported graphs.

Shapes depend on the batch's shape alone, never on its lengths, as XLA needs. TFLite cannot convert
`x[:, :, None]` where two sizes are unknown, hence `expand_dims`.

`ops` is `TENSORFLOW`, or `keras.ops` inside a model on JAX or torch. Pipelines and exports need TensorFlow's ops
whatever Keras runs on.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow as tf

from .recipe import MIN_DEVIATION, MIN_FRAME_DEVIATION, MIN_PEAK, Recipe

MAX_CONVOLUTION_WEIGHTS = 2**25
has_all_ops = ContextVar("has_all_ops", default=True)
_TINY = 1e-37


def _rfft(frames: tf.Tensor, size: int) -> tuple[tf.Tensor, tf.Tensor]:
    spectrum = tf.signal.rfft(frames, [size])
    return tf.math.real(spectrum), tf.math.imag(spectrum)


# The part of `keras.ops` that is used here, under its names.
TENSORFLOW = SimpleNamespace(
    **{name: getattr(tf, name) for name in ("abs", "cast", "expand_dims", "matmul", "maximum", "minimum", "ones_like")},
    **{name: getattr(tf, name) for name in ("convert_to_tensor", "pad", "reshape", "shape", "sqrt", "square", "where")},
    arange=tf.range,
    concatenate=tf.concat,
    log=tf.math.log,
    max=tf.reduce_max,
    mean=tf.reduce_mean,
    power=tf.pow,
    rfft=_rfft,
    sum=tf.reduce_sum,
    take=tf.gather,
)


@contextmanager
def for_devices() -> Iterator[None]:
    """Graphs traced in here do without TensorFlow's FFT and float64, on which TFLite and ONNX fail."""
    token = has_all_ops.set(False)
    try:
        yield
    finally:
        has_all_ops.reset(token)


def inside(lengths: Any, width: Any, ops: Any = TENSORFLOW) -> Any:
    """`[B, width]`, true ahead of each length."""
    return ops.arange(width)[None, :] < lengths[:, None]


def without_padding(waveforms: Any, lengths: Any, ops: Any = TENSORFLOW) -> Any:
    """Silence past each length, whatever the batch was padded with."""
    return waveforms if lengths is None else ops.where(inside(lengths, ops.shape(waveforms)[1], ops), waveforms, 0.0)


def at_least(size: Any, least: int) -> Any:
    """Sizes are plain numbers on JAX and torch, and have to stay so."""
    return max(size, least) if isinstance(size, int) else tf.maximum(size, least)


def reflected(recipe: Recipe, places: Any, ends: Any, ops: Any = TENSORFLOW) -> Any:
    """Where the samples at `places` come from, in waveforms whose margins reflect them at 0 and at `ends`."""
    repeat = int(recipe.edges == "symmetric")
    places = ops.minimum(places, 2 * ends + (repeat - 2) - places)
    return ops.maximum(places, -repeat - places)


def _constant(values: Any, ops: Any) -> Any:
    return ops.convert_to_tensor(np.array(values, np.float32))


def _with_margins(recipe: Recipe, waveforms: Any, lengths: Any, ops: Any) -> Any:
    before, after = recipe.margins
    missing = at_least(recipe.min_samples - ops.shape(waveforms)[1], 0)
    if recipe.edges == "zeros":
        return ops.pad(waveforms, [[0, 0], [before, missing + after]])
    waveforms = ops.pad(waveforms, [[0, 0], [0, missing]])
    rows, width = ops.shape(waveforms)[0], ops.shape(waveforms)[1]
    if lengths is None and ops is TENSORFLOW:
        return tf.pad(waveforms, [[0, 0], [before, after]], recipe.edges)
    ends = width if lengths is None else ops.maximum(lengths, recipe.min_samples)[:, None]
    places = ops.minimum(reflected(recipe, ops.arange(-before, width + after)[None, :], ends, ops), width - 1)
    return ops.take(ops.reshape(waveforms, [-1]), places + ops.arange(rows)[:, None] * width)


def _power_by_fft(recipe: Recipe, waveforms: Any, ops: Any) -> Any:
    size = len(recipe.window)
    if ops is TENSORFLOW:
        frames = tf.signal.frame(waveforms, size, recipe.hop)
    else:  # On JAX, `extract_sequences` is a convolution, which a GPU rounds.
        starts = ops.arange(0, waveforms.shape[1] - size + 1, recipe.hop)
        frames = ops.take(waveforms, starts[:, None] + ops.arange(size), axis=1)
    if recipe.remove_offset:
        frames = frames - ops.mean(frames, axis=2, keepdims=True)
    if recipe.preemphasis:
        frames = frames - recipe.preemphasis * ops.concatenate([frames[:, :, :1], frames[:, :, :-1]], axis=2)
    real, imaginary = ops.rfft(frames * _constant(recipe.window, ops), recipe.fft_size)
    return ops.square(real) + ops.square(imaginary)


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


def _filtered(recipe: Recipe, power: Any, ops: Any) -> Any:
    """From the power spectrum to the logarithm."""
    values = power + recipe.spectrum_floor if recipe.spectrum_floor else power
    if recipe.exponent != 2:
        positive = ops.maximum(values, _TINY)  # a root has no gradient at 0
        root = ops.sqrt(positive) if recipe.exponent == 1 else ops.power(positive, recipe.exponent / 2)
        values = ops.where(values < _TINY, 0.0, root)
    if recipe.filters is not None:
        values = ops.matmul(values, _constant(recipe.filters.T, ops))
    if recipe.floor:
        values = values + recipe.floor
    if recipe.min_power:
        values = ops.maximum(values, recipe.min_power)
    return ops.log(values) if recipe.logarithm else values


def _normalized(features: Any, weights: Any, standardize: bool, ops: Any) -> Any:
    count = ops.sum(weights, axis=1, keepdims=True)
    features = features - features[:, :1]  # makes a constant bin exactly 0
    features = features - ops.sum(features * weights, axis=1, keepdims=True) / count
    if not standardize:
        return features
    variance = ops.sum(ops.square(features) * weights, axis=1, keepdims=True) / count
    return features / ops.sqrt(ops.maximum(variance, MIN_DEVIATION**2))


def _normalized_by_frame(features: Any, ops: Any) -> Any:
    features = features - features[:, :, :1]
    features = features - ops.mean(features, axis=2, keepdims=True)
    variance = ops.mean(ops.square(features), axis=2, keepdims=True)
    return features / ops.sqrt(ops.maximum(variance, MIN_FRAME_DEVIATION**2))


def stock_features(recipe: Recipe, waveforms: Any, lengths: Any, ops: Any = TENSORFLOW) -> Any:
    """`[B, samples]` to `[B, frames, num_bins]`, padded with zeros. Without `lengths`, every row is full."""
    waveforms = without_padding(waveforms, lengths, ops)
    if recipe.peak_normalization:
        magnitudes = ops.pad(ops.abs(waveforms), [[0, 0], [0, 1]])  # never empty
        waveforms = waveforms / ops.maximum(ops.max(magnitudes, axis=1, keepdims=True), MIN_PEAK)
    waveforms = _with_margins(recipe, waveforms, lengths, ops)
    power = _power_by_fft(recipe, waveforms, ops) if has_all_ops.get() else _power_by_convolution(recipe, waveforms)
    features, real = _filtered(recipe, power, ops), None

    if lengths is not None:
        real = ops.expand_dims(inside(recipe.num_frames(lengths, ops), ops.shape(features)[1], ops), 2)
    if math.isfinite(recipe.log_range):
        peaks = ops.max(features, axis=2, keepdims=True)
        peaks = peaks if real is None else ops.where(real, peaks, -1000.0)  # below any float32's logarithm
        features = ops.maximum(features, ops.max(peaks, axis=1, keepdims=True) - recipe.log_range)
    if recipe.mixing is not None:
        features = ops.matmul(features, _constant(recipe.mixing, ops))
    if recipe.rescales:
        features = (features - _constant(recipe.shift, ops)) * _constant(recipe.scale, ops)
    if recipe.normalization == "frame":
        features = _normalized_by_frame(features, ops)
    elif recipe.normalization != "as_is":
        weights = ops.ones_like(features[:, :, :1]) if real is None else ops.cast(real, "float32")
        features = _normalized(features, weights, recipe.normalization == "standardized", ops)
    features = features if real is None else ops.where(real, features, 0.0)
    return tf.ensure_shape(features, [None, None, recipe.num_bins]) if ops is TENSORFLOW else features
