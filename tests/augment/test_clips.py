"""Crops, shifts and functions in the graph."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, rows_by_id, signal

import tfaudio_data as tad

RAMPS = [np.arange(1, size + 1, dtype=np.float32) / 2**14 for size in (1000, 1600, 2601)]


def test_crops_keep_their_part_and_pad_with_silence(folder_of, decoder):
    corpus = tad.open_corpus(folder_of("u", *RAMPS))
    for augment, start in (([tad.CenterCrop(0.1)], 500), ([tad.TimeShift(0), tad.FixedLength(0.1)], 0)):
        pipeline = tad.Pipeline(corpus, augment=augment, decoder=decoder)
        rows = rows_by_id(pipeline)
        assert len(pipeline.boundaries) == 1 and pipeline.epoch(0).element_spec["inputs"].shape[1:] == [1600]
        np.testing.assert_array_equal(rows["u0"]["inputs"], np.pad(RAMPS[0], (0, 600)))
        np.testing.assert_array_equal(rows["u1"]["inputs"], RAMPS[1])
        np.testing.assert_array_equal(rows["u2"]["inputs"], RAMPS[2][start : start + 1600])


def test_an_exact_crop_gives_static_shapes_and_masks_that_keep_to_the_audio(folder_of):
    corpus = tad.open_corpus(folder_of("u", *[signal(8000)] * 8)).with_fields(events=[[(0, 0.1, "a")]] * 8)
    labels = {"frames": tad.FrameLabels(["a"], 0.02), "audio": tad.Audio(), "tags": tad.MultiHot(["a"], field="events")}
    augment = [tad.RandomCrop(3, short="pad"), tad.SpecAugment(frequency_masks=0, fill=99)]
    pipeline = tad.Pipeline(corpus, augment=augment, features="kaldi_fbank", labels=labels)
    shapes = {name: spec.shape[1:] for name, spec in pipeline.epoch(0).element_spec.items()}
    assert [shapes[name] for name in ("inputs", *labels)] == [[298, 80], [150, 1], [48000], [1]]
    masked = batches(pipeline)[0]["inputs"][:, :, 0] == 99
    assert masked[:, :48].any() and not masked[:, 48:].any()


def test_masks_keep_off_the_silence_that_whisper_adds(folder_of):
    corpus, features = tad.open_corpus(folder_of("u", *[signal(16000)] * 6)), tad.WhisperLogMel(pad_seconds=10)
    plain = features(signal(16000)[:, 0]).numpy()
    (batch,) = batches(tad.Pipeline(corpus, features=features, augment=[tad.SpecAugment()]))
    changed = np.abs(batch["inputs"] - plain) > 1e-2
    assert changed[:, :100].all(axis=2).any() and not changed[:, 100:].any()
    np.testing.assert_allclose(batch["inputs"][changed], plain[:100].mean(), atol=1e-3)


def test_a_shift_moves_either_way_and_fills_with_silence(folder_of, decoder):
    corpus, delays = tad.open_corpus(folder_of("u", *[RAMPS[1]] * 20)), []
    for row in rows_by_id(tad.Pipeline(corpus, augment=[tad.TimeShift(0.05)], decoder=decoder)).values():
        delays.append(delay := 801 - round(row["inputs"][800] * 2**14))
        np.testing.assert_array_equal(row["inputs"], np.pad(RAMPS[1], 800)[800 - delay :][:1600])
    assert -800 <= min(delays) < -400 and 400 < max(delays) <= 800
    assert not tad.TimeShift(100)(RAMPS[0], key=1).numpy().any()


def dither(waveform, seed):
    return waveform + tf.random.stateless_normal(tf.shape(waveform), seed)


def test_a_graph_function_gets_each_row_alone_with_a_seed_of_its_own(folder_of):
    corpus = tad.open_corpus(folder_of("u", *RAMPS))
    augment = pickle.loads(pickle.dumps([tad.GraphAugmentation(dither)]))
    together, alone = (tad.Pipeline(corpus, augment=augment, num_buckets=1, batch_size=size) for size in (3, 1))
    rows, again, later = rows_by_id(together), rows_by_id(alone), rows_by_id(together, 1)
    assert all(np.array_equal(rows[name]["inputs"], again[name]["inputs"]) for name in rows)
    assert len({each[name]["inputs"][0] for each in (rows, later) for name in rows}) == 6
    assert np.count_nonzero(batches(together)[0]["inputs"]) == sum(map(len, RAMPS))


def test_a_graph_function_that_would_break_a_guarantee_is_refused():
    with pytest.raises(ValueError, match="draws with RandomStandardNormal"):
        tad.GraphAugmentation(lambda waveform, seed: waveform + tf.random.normal([]))
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"must keep the length, but made 1000 samples into \[999\]"
    ):
        tad.GraphAugmentation(lambda waveform, seed: waveform[1:])(RAMPS[0], key=0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="NaN or infinite"):
        tad.GraphAugmentation(lambda waveform, seed: waveform / 0)(RAMPS[0], key=0)


def test_augmentations_that_were_used_can_be_pickled(folder_of):
    sounds = folder_of("sounds", signal(500))
    for item in (tad.Noise(sounds), tad.Reverb(sounds), tad.TimeStretch(0.8, 0.9), tad.Mixup(), tad.FixedLength(1)):
        expected = None if isinstance(item, tad.Mixup) else item(RAMPS[2], key=3)
        copy = pickle.loads(pickle.dumps(item))
        assert copy.get_config() == item.get_config()
        assert expected is None or np.array_equal(copy(RAMPS[2], key=3), expected)
