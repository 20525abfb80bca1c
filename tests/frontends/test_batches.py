import json

import numpy as np
import pytest
import tensorflow as tf
from builders import rows_by_id, signal, write_manifest

import tfaudio_data as tad
from tfaudio_data.frontends.names import NAMES

CONFIGS = [
    *({"name": name} for name in NAMES),
    {"name": "kaldi_fbank", "snip_edges": False, "normalize": "utterance"},
    {"name": "returnn_logmel", "peak_normalization": True},
    {"name": "whisper", "pad_seconds": 0.15, "normalize": "utterance", "normalize_variance": False},
]
LENGTHS = [0, 1, 79, 200, 201, 399, 400, 560, 1681, 3000]
each_front_end = pytest.mark.parametrize("config", CONFIGS, ids=lambda config: "-".join(map(str, config.values())))


def loud_and_quiet():
    """The samples past `LENGTHS` are not silent, and must be ignored."""
    return signal(3000, len(LENGTHS)).T * np.resize(np.float32([1, 1e-3, 0.05]), (len(LENGTHS), 1))


@each_front_end
def test_a_row_is_the_same_alone_and_in_a_batch_and_is_padded_with_zeros(kernels, config):
    front_end, waveforms = tad.front_end(config), loud_and_quiet()
    features, frames = (each.numpy() for each in front_end.batch(waveforms, LENGTHS))
    assert np.isfinite(features).all()
    assert frames.min() >= 1
    assert features.shape[1] == frames.max()
    for row, waveform, length, count in zip(features, waveforms, LENGTHS, frames, strict=True):
        np.testing.assert_array_equal(row[:count], front_end.batch(waveform[None, :length], [length])[0][0])
        np.testing.assert_allclose(row[:count], front_end(waveform[:length]), atol=3e-3)
        assert not row[count:].any()
    np.testing.assert_allclose(front_end.stock_batch(tf.constant(waveforms), tf.constant(LENGTHS)), features, atol=3e-3)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"name": "logmel"}, np.log(1e-10)),
        ({"name": "mfcc"}, [-100 * 80**0.5] + [0] * 12),
        ({"name": "kaldi_fbank"}, np.log(np.finfo(np.float32).eps)),
        ({"name": "whisper"}, -1.5),
        ({"name": "returnn_logmel", "peak_normalization": True}, np.log(1e-3)),
        ({"name": "mfcc", "normalize": "utterance"}, 0),
    ],
)
def test_silence_of_any_length_gives_the_floor(options, expected):
    front_end = tad.front_end(options)
    for length in (0, 1, 5000):
        silence = np.zeros(length, np.float32)
        for features in (front_end(silence), front_end.batch(silence[None], [length])[0][0]):
            assert features.shape == (front_end.num_frames(length), front_end.num_bins)
            np.testing.assert_allclose(features, np.broadcast_to(expected, features.shape), atol=5e-4)


@pytest.mark.parametrize("name", ["mfcc", "kaldi_fbank", "whisper", "returnn_logmel"])
def test_the_load_op_computes_each_front_end(tmp_path, kernels, name):
    lengths, front_end = [100, 3000, 5555], tad.front_end(name)
    assert front_end.kernel_inputs()
    rows = rows_by_id(tad.Pipeline(tad.open_corpus(write_manifest(tmp_path, lengths)), features=name, num_buckets=1))
    for i, row in enumerate(rows[key] for key in sorted(rows)):
        np.testing.assert_array_equal(row["inputs"], front_end.batch(signal(lengths[i], seed=i).T, [lengths[i]])[0][0])


@each_front_end
def test_a_config_builds_the_same_front_end(tmp_path, config):
    front_end = tad.front_end(config)
    (tmp_path / "a.JSON").write_text(json.dumps(front_end.get_config()), encoding="utf-8-sig")
    again = tad.front_end(tmp_path / "a.JSON")
    assert again.get_config() == front_end.get_config()
    np.testing.assert_array_equal(again(signal(900)[:, 0]), front_end(signal(900)[:, 0]))


def test_names_are_forgiving_and_options_replace_settings():
    assert isinstance(tad.front_end("Kaldi-Fbank"), tad.KaldiFbank)
    assert tad.front_end("whisper128").get_config() == tad.WhisperLogMel(128).get_config()
    assert tad.front_end(tad.MFCC(20), top_db=None).get_config() == tad.MFCC(20, top_db=None).get_config()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fbank", {}, "one of logmel, mfcc, kaldi_fbank.*'fbank'"),
        ("whisper", {"sample_rate": 8000}, "16000 Hz.*8000"),
        ("whisper", {"n_mels": 128}, "no setting 'n_mels'. It has num_bins"),
        ("mfcc", {"num_bins": 81}, "num_filters.*81"),
        ("kaldi_fbank", {"snip_edges": "no"}, "snip_edges"),
        ("kaldi_fbank", {"snip_edges": False, "hop_seconds": 0.1}, "hop_seconds"),
        ("logmel", {"normalize": "global"}, "tfaudio-data stats"),
    ],
)
def test_bad_settings_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        tad.front_end(name, **options)
