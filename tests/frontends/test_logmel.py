import numpy as np
import pytest
import tensorflow as tf
from builders import signal
from logmel_reference import by_librosa

import tfaudio_data as tad


@pytest.mark.parametrize(
    ("options", "reference"),
    [
        ({}, {}),
        ({"num_bins": 23, "sample_rate": 8000}, {"bins": 23, "rate": 8000, "window": 200, "hop": 80, "fft": 256}),
        ({"sample_rate": 44100}, {"rate": 44100, "window": 1102, "hop": 441, "fft": 2048}),
        ({"fft_size": 400}, {"fft": 400}),
        ({"fft_size": 1024, "min_hertz": 60, "max_hertz": 7000}, {"fft": 1024, "fmin": 60, "fmax": 7000}),
    ],
)
def test_settings_equal_librosa_s(simd, options, reference):
    waveform, front_end = signal(9001)[:, 0], tad.LogMel(**options)
    for features in (front_end(waveform), front_end.batch([waveform], [9001])[0][0]):
        np.testing.assert_allclose(features, by_librosa(waveform, **reference), atol=2e-3, rtol=0)


@pytest.mark.parametrize("compiled", [False, True])
def test_rows_do_not_depend_on_their_batch_and_are_padded_with_zeros(simd, compiled):
    lengths, waveforms, front_end = [0, 1, 399, 400, 559, 560, 1680, 3000], signal(3000, 8).T, tad.LogMel(80)
    features, frames = tf.function(front_end.batch, jit_compile=compiled)(waveforms, tf.constant(lengths))
    assert frames.numpy().tolist() == [1, 1, 1, 1, 1, 2, 9, 17]
    for row, waveform, length, count in zip(features.numpy(), waveforms, lengths, frames.numpy(), strict=True):
        np.testing.assert_allclose(row[:count], front_end(waveform[:length]), atol=2e-3)
        assert not row[count:].any()
    np.testing.assert_allclose(features[0, 0], np.log(1e-10), atol=1e-5)


@pytest.mark.parametrize("options", [{"num_bins": 0}, {"fft_size": 256}, {"max_hertz": 9000}, {"window_seconds": 25}])
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tad.LogMel(**options)
