import numpy as np
import pytest
import tensorflow as tf
from builders import batches, rows_by_id, same_batches, signal

import tfaudio_data as tad

CLIPS = [signal(9000 + 2000 * i, seed=i)[:, 0] for i in range(4)]


def test_the_own_audio_is_the_input_without_what_corrupts(folder_of):
    corpus, noise = tad.open_corpus(folder_of("speech", CLIPS)), tad.Noise(folder_of("noise", CLIPS[::-1]), 0)
    first, last = [tad.RandomCrop(0.7, short="pad"), tad.Gain(-9, 9)], [tad.TimeShift(0.1)]
    corrupting = [noise, lambda waveform, rate, rng: -waveform, tad.GraphAugmentation(lambda x, seed: x * x)]
    noisy = rows_by_id(tad.Pipeline(corpus, augment=[*first, *corrupting, *last], labels=tad.Audio()))
    for name, row in rows_by_id(tad.Pipeline(corpus, augment=[*first, *last])).items():
        np.testing.assert_array_equal(noisy[name]["labels"], row["inputs"])
        assert noisy[name]["inputs"].min() >= 0 > row["inputs"].min()


@pytest.mark.slow
def test_features_of_a_field_are_those_that_it_has_as_an_input(folder_of):
    clean = folder_of("clean", CLIPS)
    corpus = tad.open_corpus(folder_of("noisy", [clip[::-1] for clip in CLIPS]), join={"clean": clean})
    options = {"speeds": [1.1], "features": "logmel", "fixed_shapes": True, "num_buckets": 2}
    paired = tad.Pipeline(corpus, labels=tad.Audio("clean", "logmel"), augment=[tad.SpecAugment()], **options)
    assert all(batch["labels"].shape == batch["inputs"].shape for batch in batches(paired))
    rows = rows_by_id(paired)
    for name, row in rows_by_id(tad.Pipeline(tad.open_corpus(clean), **options)).items():
        np.testing.assert_allclose(rows[name]["labels"][: rows[name]["label_lengths"]], row["inputs"], atol=1e-5)


def test_a_field_at_another_rate_is_cropped_to_the_same_instant(folder_of):
    def tone(rate):
        return [np.sin(2 * np.pi * 1900 * np.arange(rate) / rate)] * 6

    corpus = tad.open_corpus(folder_of("fine", tone(44100), 44100), join={"coarse": folder_of("coarse", tone(16000))})
    (batch,) = batches(tad.Pipeline(corpus, augment=[tad.RandomCrop(0.25)], labels=tad.Audio("coarse")))
    np.testing.assert_allclose(batch["labels"][:, 100:-100], batch["inputs"][:, 100:-100], atol=1e-3)


@pytest.mark.filterwarnings("ignore::tfaudio_data.CorpusWarning")
def test_a_field_is_fitted_to_its_input_or_named(folder_of, path):
    fields = [CLIPS[0][:-100], np.append(CLIPS[1], np.ones(100)), CLIPS[2][:-1000]]
    corpus = tad.open_corpus(folder_of("noisy", CLIPS), join={"clean": folder_of("clean", fields)})
    with pytest.raises(tad.CorpusError, match=r'u2.wav: utterance "u2" lasts 0.812 s, but .* 0.750 s'):
        tad.Pipeline(corpus, labels=tad.Audio("clean"))
    with pytest.raises(tad.CorpusError, match=r'no audio field "clear".*It has clean'):
        tad.Pipeline(corpus, labels=tad.Audio("clear"), on_error="skip")
    pipeline = tad.Pipeline(corpus, labels=tad.Audio("clean"), on_error="skip", num_buckets=1, **path)
    assert [problem.id for problem in pipeline.skipped] == ["u2", "u3"]
    rows = rows_by_id(pipeline)
    np.testing.assert_array_equal(rows["u0"]["labels"], np.pad(fields[0], (0, 2100)))
    np.testing.assert_array_equal(rows["u1"]["labels"], CLIPS[1])


@pytest.mark.slow
def test_a_field_that_breaks_later_is_named_or_takes_its_row_out(folder_of):
    clean = folder_of("clean", CLIPS)
    corpus = tad.open_corpus(folder_of("noisy", CLIPS), join={"clean": clean})
    (clean / "u1.wav").unlink()
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r'clean/u1.wav: the audio field "clean" of utterance "u1"'
    ):
        batches(tad.Pipeline(corpus, labels=tad.Audio("clean")))
    rows = rows_by_id(tad.Pipeline(corpus, labels=tad.Audio("clean"), on_error="skip"))
    assert [name for name, row in rows.items() if not row["weight"]] == ["u1"]
    assert not (rows["u1"]["inputs"].any() or rows["u1"]["labels"].any() or rows["u1"]["label_lengths"])


@pytest.mark.slow
def test_both_caches_leave_all_streams_as_they_are(folder_of, tmp_path, kernels):
    stereo = [signal(len(clip), 2, seed=9) for clip in CLIPS]
    corpus = tad.open_corpus(folder_of("noisy", stereo), join={"clean": folder_of("clean", CLIPS)})
    options = {"channel": "all", "augment": [tad.Mixup(1.0)], "labels": tad.Audio("clean"), "batch_size": 2}
    expected = batches(tad.Pipeline(corpus, **options))
    assert expected[0]["inputs"].ndim == 3 and expected[0]["labels"].ndim == 2
    cached = tad.Pipeline(corpus, cache="decoded", file_cache=tad.FileCache(tmp_path / "copies"), **options)
    assert same_batches(batches(cached), expected) and same_batches(batches(cached), expected)


def test_a_python_function_that_changes_the_length_is_refused_beside_a_timed_target(folder_of):
    halve = tad.PythonAugmentation(lambda waveform, rate, rng: waveform[::2], length=0.5)
    with pytest.raises(ValueError, match=r'changes the length in a way that "labels" \(Audio\) cannot follow'):
        tad.Pipeline(tad.open_corpus(folder_of("speech", CLIPS)), augment=[halve], labels=tad.Audio())
