"""Resampling and speed perturbation, with one windowed-sinc filter for both."""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from .. import arguments
from ..audio.limits import MAX_RATE
from ..plan.lengths import MAX_SPEED, MIN_SPEED, SPEED_UNIT, resampled_length
from .library import native_here, traced
from .stock_features import MAX_CONVOLUTION_WEIGHTS, convolve, without_padding

# Zero crossings on each side, the cutoff as a share of the lower Nyquist frequency, and Kaiser's beta.
FILTER = np.array([48, 0.942, 8.4])
MAX_RATIO = 256
_GROUP = 32


def _gcd(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.while_loop(lambda a, b: b > 0, lambda a, b: (b, a % b), (a, b))[0]


def _weights(distance: Any, band: Any, exact: Any) -> Any:
    """The filter at float64 distances, which count input samples."""
    crossings, _, beta = FILTER.tolist()
    edge = exact.minimum((distance * band / crossings) ** 2, 1)
    angle = math.pi * exact.maximum(exact.abs(distance * band), 1e-9)
    bessel = np.i0 if exact is np else tf.math.bessel_i0
    window = bessel(beta * exact.sqrt(1 - edge)) * exact.sign(1 - edge) / np.i0(beta)
    return band * exact.sin(angle) / angle * window


def _filtered(waveform: tf.Tensor, up: Any, down: Any, length: Any, exact: Any) -> tf.Tensor:
    """The layout of native/signal/bank.h. `exact` is `np` where the ratio is known, as XLA needs, and else `tf`."""
    crossings, cutoff, _ = FILTER.tolist()
    as_float = np.float64 if exact is np else lambda x: tf.cast(x, tf.float64)
    as_int = np.int64 if exact is np else lambda x: tf.cast(x, tf.int64)
    count = np.arange if exact is np else lambda n: tf.range(as_int(n))
    band = cutoff * exact.minimum(as_float(up) / as_float(down), 1)
    reach = as_int(crossings / band)
    taps = 2 * reach + 3 + _GROUP * down // up
    repeats = (_GROUP + up - 1) // up
    period = up * repeats
    # Rare ratios have periods longer than the waveform.
    needed = period if exact is np else tf.minimum(period, length)
    outputs = exact.reshape(count((needed + _GROUP - 1) // _GROUP * _GROUP), [-1, 1, _GROUP])
    places = outputs[:, :, :1] * down // up - reach + count(taps)[:, None]  # [groups, taps, 1]
    weights = tf.cast(_weights(as_float(places * up - outputs * down) / as_float(up), band, exact), tf.float32)

    starts = tf.range((length + period - 1) // period) * (down * repeats)
    places = tf.transpose(places, [0, 2, 1]) + starts[:, None]  # [groups, periods, taps]
    padded = tf.pad(waveform, [[1, 1]])
    windows = tf.gather(padded, tf.clip_by_value(places + 1, 0, tf.size(padded, tf.int64) - 1))
    groups = tf.transpose(tf.matmul(windows, weights), [1, 0, 2])
    periods = tf.reshape(groups, [tf.size(starts), tf.shape(outputs)[0] * _GROUP])
    return tf.reshape(periods[:, : tf.cast(period, tf.int32)], [-1])[:length]


def stock_resample(waveform: tf.Tensor, up: tf.Tensor, down: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """The twin of the native kernel, in stock ops."""
    known_up, known_down = tf.get_static_value(up), tf.get_static_value(down)
    if known_up is not None and known_down is not None:
        common = np.gcd(known_up, known_down)
        if known_up == known_down:
            return waveform
        if known_up // common <= 1 << 14:
            return _filtered(waveform, known_up // common, known_down // common, length, np)
    valid = (tf.minimum(up, down) > 0) & (up <= MAX_RATIO * down) & (down <= MAX_RATIO * up)
    message = f"Rates and speed must be positive, and change the length by {MAX_RATIO} times at most."
    with tf.control_dependencies([tf.debugging.Assert(valid, [message])]):
        divisor = _gcd(tf.identity(up), down)
    return tf.cond(
        tf.equal(up, down), lambda: waveform, lambda: _filtered(waveform, up // divisor, down // divisor, length, tf)
    )


class Polyphase(NamedTuple):
    """The filter as one convolution, which every runtime has: `weights` `[taps, up]`, with the stride `down`."""

    up: int
    down: int
    reach: int  # inputs ahead of a period
    weights: np.ndarray

    @staticmethod
    def between(rate_in: int, rate_out: int) -> "Polyphase":
        up, down = (rate // math.gcd(rate_in, rate_out) for rate in (rate_out, rate_in))
        crossings, cutoff, _ = FILTER.tolist()
        band = cutoff * min(up / down, 1)
        reach = int(crossings / band) + 1
        if (down + 2 * reach) * up > MAX_CONVOLUTION_WEIGHTS or max(up / down, down / up) > MAX_RATIO:
            raise ValueError(
                f"A graph cannot resample from {rate_in} Hz to {rate_out} Hz: the filter for the ratio {up}/{down} is "
                "too large. Resample ahead of the graph, or take a usual rate."
            )
        distances = np.arange(-reach, down + reach)[:, None] - np.arange(up) * down / up
        return Polyphase(up, down, reach, _weights(distances, band, np))

    def new_length(self, length: tf.Tensor) -> tf.Tensor:
        periods = length // self.down  # taken out, to stay within int32
        return periods * self.up + resampled_length(length - periods * self.down, self.up, self.down)


def stock_resample_batch(
    waveforms: tf.Tensor, lengths: tf.Tensor | None, rate_in: int, rate_out: int
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """`[B, samples]` at another rate, and the new lengths. Without `lengths`, every row is full."""
    if rate_in == rate_out:
        return waveforms, lengths
    bank = Polyphase.between(rate_in, rate_out)
    padded = tf.pad(without_padding(waveforms, lengths), [[0, 0], [bank.reach, bank.down + bank.reach]])
    rows, width = tf.shape(waveforms)[0], tf.shape(waveforms)[1]
    resampled = tf.reshape(convolve(padded, bank.weights, bank.down), [rows, -1])[:, : bank.new_length(width)]
    lengths = None if lengths is None else bank.new_length(lengths)
    return without_padding(resampled, lengths), lengths


def resample_by(waveform: tf.Tensor, up: tf.Tensor, down: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """`length` samples at `up / down` times the rate. The three are int64 scalars."""
    if library := native_here():
        return tf.ensure_shape(library.ops.tfaudio_resample(waveform, tf.stack([up, down, length]), FILTER), [None])
    return tf.ensure_shape(stock_resample(waveform, up, down, length), [None])


@tf.RegisterGradient("TfaudioResample")
def _gradient(op: Any, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    """Both directions have the same filter but for its gain, so each is the other's transpose."""
    up, down = op.inputs[1][0], op.inputs[1][1]
    back = resample_by(upstream, down, up, tf.size(op.inputs[0], tf.int64))
    return [back * tf.cast(up / down, tf.float32), None, None]


def as_waveform(waveform: Any) -> tf.Tensor:
    waveform = tf.convert_to_tensor(waveform, dtype_hint=tf.float32)
    if not waveform.dtype.is_floating or waveform.shape.rank not in (1, None):
        raise ValueError(
            f"waveform must be a 1-D float tensor, but is {waveform.dtype.name} with the shape {waveform.shape}."
        )
    return tf.ensure_shape(tf.cast(waveform, tf.float32), [None])


def _stretch(waveform: Any, up: Any, down: Any) -> tf.Tensor:
    waveform = as_waveform(waveform)
    up, down = (
        tf.cast(value, tf.int64) if tf.is_tensor(value) else tf.constant(value, tf.int64) for value in (up, down)
    )
    return resample_by(waveform, up, down, resampled_length(tf.size(waveform, tf.int64), up, tf.maximum(down, 1)))


def _rate(name: str, rate: Any) -> Any:
    if tf.is_tensor(rate):
        return rate
    return arguments.integer(name, int(rate) if isinstance(rate, float) and rate.is_integer() else rate, 1, MAX_RATE)


@traced
def resample(waveform: Any, rate_in: Any, rate_out: Any) -> tf.Tensor:
    """A 1-D waveform at another rate, without delay. The rates may be tensors.

    `n` samples become `floor(n * rate_out / rate_in + 1/2)`. Equal rates give the waveform itself.
    """
    return _stretch(waveform, _rate("rate_out", rate_out), _rate("rate_in", rate_in))


@traced
def perturb_speed(waveform: Any, speed: Any) -> tf.Tensor:
    """A 1-D waveform played at `speed`, which may be a tensor: 1.1 is faster, higher and shorter.

    The speed is rounded to thousandths, and `n` samples become `floor(n / speed + 1/2)`.
    """
    if tf.is_tensor(speed):
        return _stretch(waveform, SPEED_UNIT, tf.round(tf.cast(speed, tf.float64) * SPEED_UNIT))
    return _stretch(waveform, SPEED_UNIT, round(arguments.number("speed", speed, MIN_SPEED, MAX_SPEED) * SPEED_UNIT))
