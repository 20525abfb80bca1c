import math

import numpy as np
import pytest
from builders import batches, same_batches, write_shards_of, write_spans

import tfaudio_data as tad
from tfaudio_data.plan.kinds import ONCE
from tfaudio_data.plan.visits import plan_visits


def spans(folder, lengths, **fields):
    folder.mkdir()
    names = [f"{folder.name}{i}" for i in range(len(lengths))]
    return tad.open_corpus(write_spans(folder, lengths, id=names, **fields))


@pytest.fixture
def corpora(tmp_path):
    return {"big": spans(tmp_path / "big", [800] * 3000), "small": spans(tmp_path / "small", [400] * 600)}


def counts_of(pipelines, epochs):
    index = np.concatenate([rows for p in pipelines for epoch in epochs for rows in p.batch_indices(epoch)])
    return np.bincount(index[index >= 0], minlength=len(pipelines[0].corpus))


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"weights": {"small": 1, "big": 3}}, 0.25),
        ({"temperature": 2}, 1 / (1 + math.sqrt(10))),
        ({"temperature": math.inf, "unit": "utterances", "hours": 0.03}, 0.5),
    ],
)
def test_the_realised_shares_are_the_wanted_ones(corpora, options, share):
    pipeline = tad.Pipeline(tad.mix(corpora, **options), batch_seconds=2)
    counts, shares = counts_of([pipeline], [0]), pipeline.shares(0)
    amounts = counts * (1 if "unit" in options else pipeline.corpus.durations)
    assert shares["small"].share == pytest.approx(amounts[3000:].sum() / amounts.sum())
    assert shares["small"].share == pytest.approx(share, abs=0.015)
    assert (shares["small"].wanted, shares["small"].utterances) == (pytest.approx(share), counts[3000:].sum())
    assert shares["big"].hours + shares["small"].hours == pytest.approx(options.get("hours", 165 / 3600), rel=0.03)


def test_utterances_take_turns_over_ranks_and_passes_in_equal_steps(corpora):
    mixture = tad.mix(corpora, [0.6, 0.4])
    ranks = [tad.Pipeline(mixture, rank=i, num_ranks=2, speeds=(0.9, 1.1), batch_seconds=2) for i in range(2)]
    rates = np.repeat([0.6 * 165 / 150, 0.4 * 165 / 15], [3000, 600])
    passes = np.array([counts_of(ranks, [epoch]) for epoch in range(4)])
    assert np.abs(passes - rates).max() < 1
    assert np.abs(passes.cumsum(axis=0) - rates * np.c_[1:5]).max() < 1
    for pipeline in ranks:
        sizes = [(rows >= 0).sum() for rows in pipeline.batch_indices(3)]
        assert len(sizes) == ranks[0].steps_per_epoch
        assert min(sizes) >= 1


def test_a_repeated_utterance_gets_fresh_draws_and_the_run_resumes(tmp_path):
    corpora = [tad.open_corpus(write_shards_of(tmp_path / "a", [30, 30])), spans(tmp_path / "b", [1000])]
    pipeline = tad.Pipeline(tad.mix(corpora, [3, 1]), speeds=(0.9, 1.0, 1.1), augment=[tad.Gain(-6, 6)], batch_size=4)
    epoch = batches(pipeline, 1)
    repeats = [(b["speed"][i], b["inputs"][i].max()) for b in epoch for i in np.flatnonzero(b["index"] == 60)]
    assert len(set(repeats)) == len(repeats) > 10
    assert len({speed for speed, _ in repeats}) == 3
    assert same_batches(batches(pipeline, 1, start_step=5), epoch[5:])
    with pytest.raises(ValueError, match=r"mixture\.weights was"):
        tad.Pipeline(tad.mix(corpora, [1, 1])).resume(pipeline.state(1))


def test_balancing_gives_each_speaker_the_same_audio_of_what_the_pipeline_keeps(tmp_path):
    speakers = np.repeat(["ann", "bo", "cy"], [2000, 700, 300])
    lengths = np.where(np.arange(3000) < 1000, 4000, 400)
    corpus = tad.balance(spans(tmp_path / "c", lengths, speaker=speakers.tolist()), "speaker")
    with pytest.warns(tad.CorpusWarning, match="max_seconds"):
        pipeline = tad.Pipeline(corpus, max_seconds=0.1, batch_seconds=2)
    counts = counts_of([pipeline], [0])
    assert [counts[speakers == name].sum() for name in ("ann", "bo", "cy")] == pytest.approx([667] * 3, rel=0.06)
    assert not counts[:1000].any()


def test_what_cannot_be_mixed_is_named(corpora):
    for make, error, words in [
        (lambda: tad.mix(corpora, {"big": 1, "smal": 1}), ValueError, "'smal', 'small'"),
        (lambda: tad.mix(corpora, [1]), ValueError, "a number for each"),
        (lambda: tad.mix(corpora, [1, -1]), ValueError, "each of weights"),
        (lambda: tad.mix(corpora, [1, 1], temperature=2), ValueError, "not both"),
        (lambda: tad.balance(corpora["big"], "language"), tad.CorpusError, 'no "language"'),
        (lambda: tad.mix(corpora).filter(max_seconds=1), TypeError, "mix last"),
        (lambda: corpora["big"] + tad.mix(corpora), TypeError, "mix last"),
        (lambda: tad.Pipeline(tad.mix(corpora, hours=100)), ValueError, "limit of 1000"),
    ]:
        with pytest.raises(error, match=words):
            make()


def test_under_a_crop_the_shares_are_those_of_what_is_delivered(tmp_path):
    corpus = spans(tmp_path / "c", [8000, 800, 200] * 200, label=["long", "short", "shorter"] * 200)
    pipeline = tad.Pipeline(tad.balance(corpus, "label"), augment=[tad.RandomCrop(0.025, short="keep")])
    plan = pipeline.plan(0)
    delivered = np.bincount(plan["index"] % 3, plan["input_lengths"]) / plan["input_lengths"].sum()
    assert delivered == pytest.approx([1 / 3] * 3, abs=0.02)
    assert [share.share for share in pipeline.shares(0).values()] == pytest.approx(delivered)


def test_the_repeats_of_a_rare_utterance_do_not_open_its_whole_shard():
    repeats = np.where(np.arange(2000) % 1000, ONCE // 2, 500 * ONCE)
    visits, members = plan_visits(np.array([1000, 1000]), np.ones(2000, bool), None, repeats)
    assert visits.counts.tolist() == [1000, *[1] * 499] * 2
    assert members[visits.firsts[-1]] == 1000
    assert visits.sizes.sum() == repeats.sum()


def test_values_that_mean_the_same_are_one_group(tmp_path):
    mixture = tad.balance(spans(tmp_path / "c", [400] * 4, speaker=[7, 7.0, "7", "007"]), "speaker", {7.0: 1, "007": 2})
    assert (mixture.names, mixture.groups.tolist()) == (["007", "7"], [1, 1, 1, 0])
