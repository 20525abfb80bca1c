"""The guarantees, with every kind of target at once."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, encode, same_batches, signal

import tfaudio_data as tad
from tfaudio_data import testing


def flip(waveform, seed):
    return waveform * tf.sign(tf.random.stateless_normal([], seed))


@pytest.fixture
def corpus(tmp_path):
    for name, channels in (("noisy", 2), ("clean", 1)):
        (tmp_path / name).mkdir()
        for i in range(12):
            (tmp_path / name / f"u{i:02}.flac").write_bytes(encode(signal(1600 + 160 * i, channels, i), codec="flac"))
    corpus = tad.open_corpus(tmp_path / "noisy", join={"clean": tmp_path / "clean"})
    return corpus.with_fields(score=range(12), events=[[(0.02, 0.02 + i / 100, "ab"[i % 2])] for i in range(12)])


def pipeline_of(corpus, **options):
    labels = {
        "tags": tad.MultiHot(["a", "b"], field="events"),
        "score": tad.Floats(field="score"),
        "frames": tad.FrameLabels(["a", "b"], 0.01),
        "clean": tad.Audio("clean"),
    }
    augment = [tad.RandomCrop(0.15, short="keep"), tad.TimeShift(0.02), tad.Mixup(1), tad.GraphAugmentation(flip)]
    settings = {"channel": "all", "speeds": (0.9, 1.1), "batch_seconds": 0.5, "num_buckets": 2}
    return tad.Pipeline(corpus, augment=augment, labels=labels, **settings | options)


def rows_of(*pipelines):
    """Without their padding, which has to be zeros."""
    rows = {}
    for batch in (batch for pipeline in pipelines for batch in batches(pipeline)):
        for i, index in enumerate(batch["index"]):
            row = {name: batch[name][i] for name in ("tags", "score")}
            for name in ("frames", "clean"):
                row[name], padding = np.split(batch[name][i], [batch[f"{name}_lengths"][i]])
                assert not padding.any()
            assert batch["weight"][i] or not any(np.any(values) for values in row.values())
            if batch["weight"][i]:
                assert rows.setdefault(index, row) is row
                row["inputs"] = batch["inputs"][i, : batch["input_lengths"][i]]
    return [rows[index] for index in sorted(rows)]


@pytest.mark.slow
def test_ranks_shapes_resume_plan_and_the_harness(corpus, kernels):
    whole = pipeline_of(corpus)
    ranks = [pipeline_of(corpus, rank=rank, num_ranks=2, fixed_shapes=True) for rank in range(2)]
    assert len(expected := rows_of(whole)) == 12 and same_batches(rows_of(*ranks), expected)
    assert len({tuple(values.shape for values in batch.values()) for batch in batches(ranks[0])}) <= 2
    epoch = batches(whole)
    assert same_batches(batches(whole, start_step=2), epoch[2:])
    for name, planned in whole.plan(0).items():
        if name.endswith("_lengths"):
            assert planned.tolist() == [n for batch in epoch for n in batch[name][batch["index"] >= 0]]
    testing.assert_within_batch_budget(whole)
    testing.assert_serializable(whole)


@pytest.mark.slow
def test_a_resumed_run_notices_other_values_of_a_target(corpus):
    state = (pipeline := pipeline_of(corpus)).state(0, 1)
    assert pickle.loads(pickle.dumps(pipeline)).resume(state) == (0, 1)
    for name, changed in (("score", {"score": range(1, 13)}), ("frames", {"events": [[(0, 0.01, "a")]] * 12})):
        with pytest.raises(ValueError, match=name):
            pipeline_of(corpus.with_fields(**changed)).resume(state)


def test_explain_tells_the_draws_that_made_the_row(corpus):
    augment = [tad.RandomCrop(0.05), tad.Gain(-6, 6), tad.Mixup(2), tad.TimeShift(0.01)]
    pipeline = tad.Pipeline(corpus, channel=0, augment=augment, exclude=["u03", "u04", "u05", "u06"])
    (batch,), rows = batches(pipeline), pipeline.explain(0, 0)

    def cut(name, seconds):
        return corpus[corpus.ids.index(name)].samples()[round(seconds * 16000) :, 0][:800]

    unmixed = 0
    for row, inputs, weight in zip(rows, batch["inputs"], batch["weight"], strict=True):
        if weight:
            crop, gain, mixup, shift = (row["augment"][item.type_name] for item in augment)
            expected = cut(row["id"], crop["start_seconds"]) * 10 ** (gain["db"] / 20) * mixup["weight"]
            if mixup["applied"]:
                expected += cut(mixup["partner"], mixup["partner_start_seconds"]) * (1 - mixup["weight"])
            unmixed += not mixup["applied"]
            delayed = np.pad(expected, 160)[160 - round(shift["delay_seconds"] * 16000) :][:800]
            np.testing.assert_allclose(inputs, delayed, atol=1e-6)
    assert 0 < unmixed < 8
