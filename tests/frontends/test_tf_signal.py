"""The settings of `tf.signal`'s front ends, `Waveform`, and the times of frames."""

import numpy as np
import pytest
import tensorflow as tf
from builders import rows_by_id, signal, write_manifest

import tfaudio_data as tad

WAVEFORM = signal(9000)[:, 0] * np.linspace(0.01, 1, 9000, dtype=np.float32)


def both_ways(front_end, waveform=WAVEFORM):
    return front_end(waveform).numpy(), front_end.batch([waveform], [len(waveform)])[0][0].numpy()


def magnitudes(*sizes, **options):
    return np.abs(tf.signal.stft(WAVEFORM.astype(np.float64), *sizes, **options))


@pytest.mark.parametrize(
    ("sizes", "power", "pad_end"),
    [
        ((255, 128, None), 1, False),
        ((256, 160, 384), 0.5, False),
        ((200, 80, 256), 0.5, True),
        ((1024, 256, 1024), 2, True),
        ((400, 500, 400), 0.3, True),
        ((8000, 8000, 8000), 1, False),
        ((255, 100, 255), 1, False),
    ],
)
def test_a_spectrogram_equals_tf_signal(simd, sizes, power, pad_end):
    front_end, expected = tad.Spectrogram(*sizes, power, pad_end), magnitudes(*sizes, pad_end=pad_end)
    assert bool(front_end.kernel_inputs()) == (sizes[2] != 255)
    for features in both_ways(front_end):
        assert features.shape == expected.shape
        assert (np.abs(features.astype(float) ** (1 / power) - expected) <= 3e-6 * expected.max(1, keepdims=True)).all()


@pytest.mark.parametrize(("name", "function"), [("hamming", tf.signal.hamming_window), ("rectangular", None)])
def test_other_windows_equal_tf_signal(name, function):
    for features in both_ways(tad.Spectrogram(window=name)):
        np.testing.assert_allclose(features, magnitudes(400, 160, window_fn=function), atol=1e-4)


def test_each_frame_can_be_normalised(simd):
    front_end, roots = tad.Spectrogram(256, 160, 384, 0.5, normalize="frame"), magnitudes(256, 160, 384) ** 0.5
    for features in both_ways(front_end):
        np.testing.assert_allclose(features, (roots - roots.mean(1)[:, None]) / roots.std(1)[:, None], atol=1e-3)
    for each in (front_end, tad.SignalLogMel(normalize="frame")):
        assert not np.any(both_ways(each, np.zeros(999, np.float32)))


@pytest.mark.parametrize("power", [1, 2])
def test_signal_logmel_equals_tf_signal(simd, power):
    matrix = tf.signal.linear_to_mel_weight_matrix(64, 257, 16000, 125, 7500, tf.float64).numpy()
    for features in both_ways(tad.SignalLogMel(power=power)):
        np.testing.assert_allclose(features, np.log(magnitudes(400, 160) ** power @ matrix + 0.001), atol=1e-4)


def test_waveforms_are_normalised_without_their_padding(tmp_path):
    lengths = [100, 3000, 5555]
    corpus = tad.open_corpus(write_manifest(tmp_path, lengths))
    rows = rows_by_id(tad.Pipeline(corpus, features=tad.Waveform(), num_buckets=1))
    for i, key in enumerate(sorted(rows)):
        samples = signal(lengths[i], seed=i)[:, 0].astype(float)
        np.testing.assert_allclose(
            rows[key]["inputs"], (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7), 0, 1e-5
        )


@pytest.mark.parametrize("name", ["logmel", "whisper", "returnn_logmel", "hifigan", "spectrogram"])
def test_a_click_is_loudest_in_the_frame_whose_centre_is_nearest(name):
    front_end = tad.front_end(name)
    for place in (3000, 3111, 3230):
        features = front_end(np.eye(1, 6000, place)[0]).numpy()
        distances = np.abs(front_end.frame_seconds(len(features)) * front_end.sample_rate - place)
        assert distances[features.sum(1).argmax()] <= distances.min() + 1


def test_frames_of_padding_are_told_from_those_of_audio():
    whisper = tad.WhisperLogMel(pad_seconds=30)
    assert whisper.padded_samples == 480000
    assert whisper.real_frames([0, 16000, 500000]).numpy().tolist() == [1, 100, 3125]
