import os

import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import batches, encode, rows_by_id, same_batches, signal, write_manifest

import tfaudio_data as tad

pytestmark = pytest.mark.usefixtures("kernels")
LENGTHS = [3000 + 700 * i for i in range(10)]


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_manifest(tmp_path, LENGTHS, "flac"))


def ruin_unnoticed(folder):
    for path in folder.glob("*.flac"):
        status = path.stat()
        path.write_bytes(bytes(status.st_size))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def pair(corpus, **options):
    options |= {"num_buckets": 2, "batch_size": 3}
    return tad.Pipeline(corpus, **options), tad.Pipeline(corpus, cache="features", **options)


def frames(waveform):
    return tf.signal.frame(waveform, 200, 100)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"features": tad.LogMel(20)},
        {"features": tad.LogMel(20), "augment": [tad.SpecAugment()]},
        {"features": tad.Spectrogram(), "augment": [tad.FixedLength(0.3)]},
        {"features": tad.MFCC(), "speeds": (1.1,), "sample_rate": 16000},
        {"features": frames},
    ],
    ids=["log-mel", "masked", "fixed length", "one speed", "function"],
)
def test_later_epochs_read_no_audio_and_give_the_same_bits(corpus, tmp_path, options):
    plain, cached = pair(corpus, **options)
    expected = [batches(plain, epoch) for epoch in range(3)]
    assert same_batches(batches(cached, 0), expected[0])
    ruin_unnoticed(tmp_path)
    assert same_batches(batches(cached, 1), expected[1])
    assert same_batches(batches(pair(corpus, **options)[1], 2), expected[2])


@pytest.mark.parametrize(
    "options", [{"speeds": (0.9, 1.1)}, {"augment": [tad.Gain(-6, 6)]}, {"augment": [tad.RandomCrop(0.1)]}]
)
def test_anything_random_before_the_features_is_refused(corpus, options):
    with pytest.raises(ValueError, match="one draw"):
        tad.Pipeline(corpus, features=tad.LogMel(20), cache="features", **options)


@pytest.mark.thorough
def test_other_settings_do_not_share_features(corpus):
    for options in (
        {"features": tad.LogMel(20)},
        {"features": tad.LogMel(20, max_hertz=4000)},
        {"features": tad.LogMel(20), "augment": [tad.FixedLength(0.2)]},
        {"features": tad.LogMel(20), "augment": [tad.CenterCrop(0.2)]},
        {"features": frames},
        {"features": lambda waveform: 2 * frames(waveform)},
        {"features": lambda waveform: 3 * frames(waveform)},
    ):
        assert same_batches(*map(batches, pair(corpus, **options)))


def test_an_edited_file_gets_new_features(corpus, tmp_path):
    plain, cached = pair(corpus, features=tad.LogMel(20))
    before = batches(cached)
    (tmp_path / "u3.flac").write_bytes(encode(signal(LENGTHS[3], seed=99), codec="flac"))
    assert same_batches(batches(cached), batches(plain))
    assert not same_batches(batches(cached), before)


def test_a_model_whose_weights_change_gives_new_embeddings(corpus):
    dense = keras.layers.Dense(4)
    dense.build((None, 200))
    cached = tad.Pipeline(corpus, features=lambda waveform: dense(frames(waveform)), cache="features")
    before = rows_by_id(cached)
    dense.bias.assign(np.ones(4, np.float32))
    for name, row in rows_by_id(cached).items():
        np.testing.assert_allclose(row["inputs"], before[name]["inputs"] + 1, atol=1e-5)


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, path.stat().st_size // 2)])
def test_a_lost_or_cut_cache_costs_only_time(corpus, cache_folder, damage):
    plain, cached = pair(corpus, features=tad.LogMel(20))
    batches(cached)
    (path,) = cache_folder.glob("decoded-*/" + "?" * 32)
    damage(path)
    assert same_batches(batches(cached, 1), batches(plain, 1))


def test_what_is_over_the_limit_is_computed_each_time(corpus, tmp_path):
    cached = tad.Pipeline(corpus, features=tad.LogMel(20), cache="features", cache_bytes=10_000, on_error="skip")
    assert sum(row["weight"] for row in rows_by_id(cached).values()) == 10
    ruin_unnoticed(tmp_path)
    assert 0 < sum(row["weight"] for row in rows_by_id(cached, 1).values()) < 10
