"""Augmentations in a pipeline: the guarantees, the lengths that the planner is told, and padding."""

import json

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, encode, python, rows_by_id, same_batches, signal, write_manifest, write_rows, write_spans

import tfaudio_data as tad
from tfaudio_data import testing
from tfaudio_data.augment.lengths import Lengths
from tfaudio_data.augment.steps import Steps

LENGTHS = [300, *range(2000, 9000, 450)]


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_manifest(tmp_path / "speech", LENGTHS, "flac"))


@pytest.fixture
def sounds(folder_of):
    rng = np.random.default_rng(0)
    return folder_of("sounds", *(rng.normal(0, 0.1, length) for length in (900, 4000, 20000)))


def everything(sounds):
    return [
        tad.Speed(0.9, 1.1, probability=0.8),
        tad.RandomCrop(0.3, probability=0.5),
        tad.Gain(-6, 6),
        tad.Reverb(sounds, probability=0.7),
        tad.Noise(sounds, probability=0.7, memory_bytes=0),
        tad.TimeStretch(0.8, 1.2, probability=0.7),
        tad.PitchShift(-2, 2, probability=0.5),
        tad.Noise(sounds, snr_db=20),
        tad.SpecAugment(time_warp=2),
    ]


def original(name):
    number = int(name.removeprefix("u").partition(".")[0])
    return signal(LENGTHS[number], seed=number)[:, 0]


def inputs_by_id(pipeline, epoch=0):
    return {name: row["inputs"] for name, row in rows_by_id(pipeline, epoch).items()}


def assert_padding_is_zero(pipeline):
    for batch in batches(pipeline):
        for inputs, length in zip(batch["inputs"], batch["input_lengths"], strict=True):
            assert length <= len(inputs) and not inputs[length:].any()


def test_an_utterance_is_augmented_alike_in_any_batch_rank_thread_or_step(corpus, sounds, kernels):
    options = {"augment": everything(sounds), "features": tad.LogMel(20), "speeds": (1.0, 1.05)}
    first = tad.Pipeline(corpus, **options, batch_seconds=2, num_buckets=3, threads=1)
    options |= {"rank": 1, "num_ranks": 2, "sub_epochs": 2, "fixed_shapes": True}
    other = tad.Pipeline(corpus, **options, batch_size=7, num_buckets=1, threads=3, shuffle=False)
    expected = inputs_by_id(first)
    parts = [inputs_by_id(other, epoch) for epoch in (0, 1)]
    assert 0 < len(parts[0]) + len(parts[1]) < len(expected)
    for name, inputs in (parts[0] | parts[1]).items():
        np.testing.assert_array_equal(inputs, expected[name])
    assert same_batches(batches(first, start_step=2), batches(first)[2:])
    assert not any(np.array_equal(inputs, expected[name]) for name, inputs in inputs_by_id(first, 1).items())
    assert_padding_is_zero(other)

    graph = tf.compat.v1.GraphDef.FromString(first.epoch(0)._as_serialized_graph().numpy())
    assert not any("PyFunc" in node.op for function in graph.library.function for node in function.node_def)
    assert graph.ByteSize() < 1 << 20


def test_noise_that_is_held_is_not_in_the_graph(corpus, folder_of, kernels):
    pipeline = tad.Pipeline(corpus, augment=[tad.Noise(folder_of("noise", signal(1 << 18)))], num_buckets=1)
    testing.assert_serializable(pipeline)
    assert len(pipeline.epoch(0)._as_serialized_graph().numpy()) < 1 << 19


@pytest.mark.thorough
def test_the_load_op_and_the_stock_ops_agree_without_the_native_library(corpus, sounds, tmp_path, kernels):
    script = f"""
import sys, numpy as np, tfaudio_data as tad
sounds = {str(sounds)!r}
augment = [tad.Gain(-6, 6), tad.Speed(0.9, 1.1), tad.RandomCrop(0.3, probability=0.7), tad.Reverb(sounds)]
augment += [tad.Noise(sounds, memory_bytes=0), tad.Noise(sounds, probability=0.5), tad.SpecAugment()]
corpus = tad.open_corpus({str(tmp_path / "speech" / "manifest.jsonl")!r})
pipeline = tad.Pipeline(corpus, augment=augment, features=tad.LogMel(20), num_buckets=1)
stretched = tad.PitchShift(1, 1)(tad.TimeStretch(0.9, 0.9)(np.random.default_rng(0).normal(size=3000), 0), 0)
inputs = next(iter(pipeline.epoch(0)))["inputs"]
np.savez({str(tmp_path)!r} + "/" + pipeline.decoder, inputs=inputs, stretched=stretched)
"""
    done = python("-c", script, TFAUDIO_DATA_NATIVE="0")
    assert done.returncode == 0, done.stderr
    exec(script, {})
    with np.load(tmp_path / "native.npz") as native, np.load(tmp_path / "soundfile.npz") as stock:
        np.testing.assert_allclose(stock["inputs"], native["inputs"], atol=2e-3)
        np.testing.assert_allclose(stock["stretched"], native["stretched"], atol=1e-4)


def test_steps_come_in_order_and_leave_each_other_s_draws_alone(corpus, sounds):
    def run(*augment):
        pipeline = tad.Pipeline(corpus, augment=augment, num_buckets=2)
        assert_padding_is_zero(pipeline)
        return inputs_by_id(pipeline)

    noisy = run(tad.Noise(sounds, snr_db=10))
    later = run(tad.Noise(sounds, snr_db=10), tad.Gain(20, 20), tad.Speed(1.1, 1.1), tad.RandomCrop(0.5))
    for name, inputs in noisy.items():
        assert np.sum(original(name) ** 2) / np.sum((inputs - original(name)) ** 2) == pytest.approx(10, rel=1e-4)
        np.testing.assert_allclose(later[name], np.resize(tad.perturb_speed(10 * inputs, 1.1), 8000), atol=1e-5)


def test_speeds_cover_the_range_and_buckets_go_by_the_final_length(tmp_path):
    lengths = np.random.default_rng(0).integers(400, 2000, 500)
    augment = [tad.Speed(0.9, 1.1), tad.TimeStretch(0.5, 0.5, probability=0.3)]
    corpus = tad.open_corpus(write_spans(tmp_path, lengths))
    pipeline = tad.Pipeline(corpus, augment=augment, batch_seconds=1, num_buckets=5)
    found = batches(pipeline)
    index, speeds, final = (np.concatenate([b[key] for b in found]) for key in ("index", "speed", "input_lengths"))
    assert sorted(index) == list(range(500)) and len(found) == pipeline.steps_per_epoch
    assert set(np.round(speeds * 1000)) == set(range(900, 1101, 10))
    factors = final / np.floor(lengths[index] * 1000 / np.round(speeds * 1000).astype(int) + 0.5)
    assert set(factors) == {1, 2} and np.mean(factors == 2) == pytest.approx(0.3, abs=0.06)
    assert max(batch["inputs"].size for batch in found) <= 16000
    buckets = [set(np.searchsorted(np.round(pipeline.boundaries * 16000), batch["input_lengths"])) for batch in found]
    assert sum(len(own) > 1 for own in buckets) < 5  # only remainders are merged


@pytest.mark.parametrize(
    ("speeds", "augment", "exact"),
    [
        ([1000], lambda: [tad.Speed(0.9, 1.1, probability=0.5)], True),
        ([900, 900, 1100], lambda: [tad.RandomCrop(1, short="keep", probability=0.3), tad.Speed(1, 1.02)], True),
        (
            [955, 1000],
            lambda: [tad.Speed(0.8, 1.2), tad.TimeStretch(0.7, 1.3), tad.RandomCrop(2, probability=0.1)],
            False,
        ),
    ],
)
def test_the_planner_is_told_the_lengths_that_are_drawn(speeds, augment, exact):
    lengths = Lengths(np.array(speeds) / 1000, Steps(augment()), 16000)
    keys = tf.constant(np.random.default_rng(0).integers(0, 2**64, 20000, np.uint64))
    size, rate = np.full(20000, 50001), np.full(20000, 22050)
    drawn = lengths.final(tf.constant(size), tf.constant(rate), keys).numpy()
    possible = lengths.possible(size[:1], rate[:1])[:, 0]
    assert len(possible) <= 65 and lengths.probabilities.sum() == pytest.approx(1)
    assert (possible.min(), possible.max()) == (drawn.min(), drawn.max())
    assert lengths.final(tf.constant(size[:1]), tf.constant(rate[:1]), None) == drawn.max()
    excess = [lengths.probabilities[possible >= length].sum() - np.mean(drawn >= length) for length in possible]
    assert min(excess) > -0.015 and max(excess) < (0.015 if exact else 0.3)
    json.dumps([item.get_config() for item in augment()])


def test_crops_make_equal_rows_from_spans_and_leave_the_decoded_cache_right(corpus, kernels):
    pipeline = tad.Pipeline(corpus, augment=[tad.RandomCrop(0.25)], batch_size=6, cache="decoded")
    assert {batch["inputs"].shape[1] for batch in batches(pipeline)} == {4000} and pipeline.steps_per_epoch == 3
    starts = set()
    for epoch in (0, 1):
        for name, inputs in inputs_by_id(pipeline, epoch).items():
            windows = np.lib.stride_tricks.sliding_window_view(
                np.resize(original(name), max(4000, len(original(name)))), 4000
            )
            (start,) = np.flatnonzero((windows[:, :50] == inputs[:50]).all(axis=1))
            np.testing.assert_array_equal(inputs, windows[start])
            starts.add(start)
    assert len(starts) > 20
    for name, inputs in inputs_by_id(tad.Pipeline(corpus, cache="decoded")).items():
        np.testing.assert_array_equal(inputs, original(name))


def test_a_crop_decodes_only_its_span_and_stays_inside_its_utterance(tmp_path, kernels):
    """All but the span's surroundings is damaged after indexing, which only decoding could tell."""
    recording = signal(16000 * 60)
    (tmp_path / "long.flac").write_bytes(data := encode(recording, codec="flac"))
    corpus = tad.open_corpus(
        write_rows(tmp_path / "m.jsonl", [{"audio_filepath": "long.flac", "offset": 10, "duration": 40}])
    )
    pipeline = tad.Pipeline(corpus, augment=[tad.Gain(0, 0), tad.RandomCrop(0.5)])
    (crop,) = batches(pipeline)[0]["inputs"]
    (start,) = np.flatnonzero((np.lib.stride_tricks.sliding_window_view(recording[:, 0], 9) == crop[:9]).all(axis=1))
    assert 10 * 16000 <= start <= 49.5 * 16000
    damaged = np.frombuffer(data, np.uint8).copy()
    for seconds in (start / 16000 - 4, start / 16000 + 4):
        damaged[int(seconds / 60 * len(data))] ^= 1
    (tmp_path / "long.flac").write_bytes(damaged.tobytes())
    np.testing.assert_array_equal(batches(pipeline)[0]["inputs"][0], crop)
    with pytest.raises(tf.errors.OpError, match="damaged"):
        batches(tad.Pipeline(corpus))


def test_a_bad_noise_clip_is_named_and_costs_no_utterance_when_skipped(corpus, folder_of, capfd):
    folder = folder_of("noise", signal(500))
    noise = tad.open_corpus(folder)
    (folder / "noise0.wav").write_bytes(b"gone")
    with pytest.raises(tad.CorpusError, match=r"noise0\.wav"):
        tad.Pipeline(corpus, augment=[tad.Noise(noise)])
    with pytest.raises(tf.errors.OpError, match=r"noise0\.wav"):
        batches(tad.Pipeline(corpus, augment=[tad.Noise(noise, memory_bytes=0)]))
    with pytest.warns(tad.CorpusWarning, match=r"noise0\.wav"):
        pipeline = tad.Pipeline(corpus, augment=[tad.Noise(noise), tad.Reverb(noise, memory_bytes=0)], on_error="skip")
    np.testing.assert_equal(inputs_by_id(pipeline), {name: original(name) for name in corpus.ids})
    assert "noise0.wav" in capfd.readouterr().err


def test_a_skipped_utterance_stays_silent(corpus, sounds, tmp_path):
    (tmp_path / "speech" / "u4.flac").write_bytes(b"gone")
    augment = [tad.RandomCrop(0.5), tad.Noise(sounds), tad.TimeStretch(0.9, 0.9), lambda x, rate, rng: x + 1]
    rows = rows_by_id(tad.Pipeline(corpus, augment=augment, on_error="skip"))
    bad = rows.pop("u4")
    assert bad["weight"] == 0 and not bad["inputs"].any()
    assert all(
        row["weight"] == 1 and len(row["inputs"]) == 8889 and row["inputs"].mean() > 0.9 for row in rows.values()
    )


def test_noise_may_lie_at_a_url(sounds, tmp_path):
    url = f"ram://{tmp_path.name}/noise"
    tf.io.gfile.makedirs(url)
    for path in sounds.iterdir():
        tf.io.gfile.copy(str(path), f"{url}/{path.name}")
    for options in ({}, {"memory_bytes": 0}):
        np.testing.assert_array_equal(tad.Noise(url, **options)(np.ones(99), 0), tad.Noise(sounds)(np.ones(99), 0))


def test_noise_does_not_depend_on_the_order_of_its_files(tmp_path):
    parts = [write_manifest(tmp_path / name, lengths) for name, lengths in (("a", [500]), ("b", [600, 700]))]
    for path in parts:
        write_rows(
            path,
            [json.loads(row) | {"id": f"{path.parent.name}{i}"} for i, row in enumerate(path.read_text().splitlines())],
        )
    one, other = tad.Noise(parts), tad.Noise(parts[::-1])
    assert repr(one) == repr(other)
    assert repr(tad.Noise(one.corpus.filter([0, 1]))) != repr(tad.Noise(one.corpus.filter([0, 2])))
    for key in range(5):
        np.testing.assert_array_equal(one(np.ones(99), key), other(np.ones(99), key))


@pytest.mark.parametrize(
    ("augment", "words"),
    [
        (lambda: tad.Gain(0, 1), "augment must be a list"),
        (lambda: [tad.SpecAugment], "Each of augment"),
        (lambda: ["noise"], "'noise'"),
        (lambda: [tad.SpecAugment()], "features is None"),
        (lambda: [lambda waveform: waveform], r"f\(waveform, sample_rate, rng\)"),
    ],
)
def test_a_bad_list_is_refused_at_construction(corpus, augment, words):
    with pytest.raises(ValueError, match=words):
        tad.Pipeline(corpus, augment=augment())
