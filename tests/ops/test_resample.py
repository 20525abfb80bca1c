import math
from fractions import Fraction

import numpy as np
import pytest
import tensorflow as tf
from builders import signal
from hypothesis import given, settings
from hypothesis import strategies as st

import tfaudio_data as tad
from tfaudio_data.ops.resample import stock_resample

RATIOS = [
    (48000, 16000),
    (44100, 16000),
    (8000, 16000),
    (17600, 16000),
    (14400, 16000),
    (22050, 44100),
    (44101, 16000),
    (7993, 16001),
]


def tone(hertz, rate, length):
    return np.sin(2 * np.pi * hertz * np.arange(length) / rate)


def decibels(error):
    """The peak against that of the tone, away from the ends."""
    return 20 * np.log10(np.abs(error[400:-400]).max())


@pytest.mark.parametrize(("rate_in", "rate_out"), RATIOS)
def test_tones_pass_without_delay_and_aliases_do_not(simd, rate_in, rate_out):
    nyquist = min(rate_in, rate_out) / 2
    for hertz in nyquist * np.array([0.01, 0.3, 0.6, 0.8, 0.849]):
        out = tad.resample(tone(hertz, rate_in, rate_in // 2), rate_in, rate_out).numpy()
        assert decibels(out - tone(hertz, rate_out, len(out))) < -80
    for hertz in np.linspace(nyquist * 1.0005, rate_in / 2, 25) if rate_in > rate_out else ():
        assert decibels(tad.resample(tone(hertz, rate_in, rate_in // 2), rate_in, rate_out).numpy()) < -80


@pytest.mark.parametrize("speed", [0.9, 1.1, 0.937, 2.0])
def test_a_speed_above_one_is_higher_and_shorter(speed):
    out = tad.perturb_speed(tone(1000, 16000, 9000), speed).numpy()
    assert len(out) == math.floor(9000 / Fraction(str(speed)) + Fraction(1, 2))
    assert decibels(out - tone(1000 * speed, 16000, len(out))) < -80


@settings(max_examples=60)
@given(st.integers(0, 5000), st.sampled_from([(1, 1), (2, 1), *RATIOS]), st.booleans())
def test_length_is_rounded_and_the_stock_twin_agrees(length, rates, known):
    waveform, expected = signal(length)[:, 0], math.floor(Fraction(length * rates[1], rates[0]) + Fraction(1, 2))
    out = tad.resample(waveform, *rates)
    twin = (stock_resample if known else TRACED_TWIN)(
        tf.constant(waveform), *tf.constant([*rates[::-1], expected], tf.int64)
    )
    assert len(out) == expected
    np.testing.assert_allclose(twin, out, atol=1e-5)


TRACED_TWIN = tf.function(stock_resample, [tf.TensorSpec([None])] + [tf.TensorSpec([], tf.int64)] * 3, autograph=False)


@pytest.mark.parametrize("rates", [(14400, 16000), (52800, 16000), (48000, 16000), (8000, 16000), (21600, 16000)])
def test_long_signals_agree_with_the_twin_and_keep_their_digital_silence(simd, rates):
    waveform = signal(90000)[:, 0]
    waveform[:3000] = waveform[20000:20900] = waveform[-2000:] = 0
    out = tad.resample(waveform, *rates).numpy()
    twin = stock_resample(tf.constant(waveform), *tf.constant([*rates[::-1], len(out)], tf.int64)).numpy()
    np.testing.assert_allclose(out, twin, atol=1e-6)
    assert np.count_nonzero(out[twin == 0]) <= 12 < np.sum(twin == 0)  # a sample or two at each edge


def test_the_number_of_lanes_changes_no_result(kernels, request):
    request.addfinalizer(lambda: kernels.symbols.tfaudio_use_avx512(-1))
    waveform, results = signal(50000)[:, 0], []
    front_ends = [tad.LogMel(), tad.KaldiFbank(23), tad.Spectrogram(256, 160, 384, 0.3), tad.Spectrogram(10, 3, 12)]
    for wanted in (0, 1):
        kernels.symbols.tfaudio_use_avx512(wanted)
        results.append([tad.perturb_speed(waveform, 1.1), *(each.batch([waveform], [50000])[0] for each in front_ends)])
    for narrow, wide in zip(*results, strict=True):
        np.testing.assert_allclose(narrow, wide, atol=2e-4)


@pytest.mark.parametrize("rates", [(8000, 16000), (44100, 16000), (16000, 16000)])
def test_the_native_ops_have_the_gradient_of_their_twins(kernels, rates):
    waveform, front_end = tf.constant(signal(1500)[:, 0]), tad.Spectrogram(64, 32)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(waveform)
        native = tad.resample(waveform, *rates)
        twin = stock_resample(waveform, *tf.constant([*rates[::-1], len(native)], tf.int64))
        losses = [tf.reduce_sum(each**2) for each in (front_end.batch(native[None], [len(native)])[0], front_end(twin))]
    np.testing.assert_allclose(*(tape.gradient(loss, waveform) for loss in losses), atol=1e-3)


def test_ratio_one_is_the_identity():
    waveform = signal(999)[:, 0]
    np.testing.assert_array_equal(tad.resample(waveform, 8000, 8000), waveform)
    np.testing.assert_array_equal(tad.perturb_speed(waveform, 1.0), waveform)


def test_ops_work_in_functions_with_tensor_rates_and_under_xla():
    waveform = tf.constant(signal(5000)[:, 0])
    expected = tad.perturb_speed(tad.resample(waveform, 8000, 16000), 1.1)
    graph = tf.function(lambda x, rate, speed: tad.perturb_speed(tad.resample(x, rate, 16000), speed))
    np.testing.assert_array_equal(graph(waveform, tf.constant(8000), tf.constant(1.1)), expected)
    compiled = tf.function(lambda x: tad.perturb_speed(tad.resample(x, 8000, 16000), 1.1), jit_compile=True)
    np.testing.assert_allclose(compiled(waveform), expected, atol=1e-5)


def test_bad_arguments_are_errors():
    with pytest.raises(ValueError, match=r"1-D.*\(9, 2\)"):
        tad.resample(np.zeros((9, 2)), 8000, 16000)
    with pytest.raises(ValueError, match=r"rate_in.*0"):
        tad.resample(np.zeros(9), 0, 16000)
    with pytest.raises(ValueError, match=r"speed.*-1"):
        tad.perturb_speed(np.zeros(9), -1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be positive"):
        tad.perturb_speed(np.zeros(9), tf.constant(0.0))
