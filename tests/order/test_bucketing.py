"""What decides the rows of a batch."""

import warnings

import numpy as np
import pytest
from builders import write_spans

import tfaudio_data as tad


def shapes(pipeline, key="input_lengths"):
    """The rows of each batch, those of them that are real, and its longest."""
    plan = pipeline.plan(0)
    firsts = np.flatnonzero(np.diff(plan["step"], prepend=-1))
    return np.bincount(plan["step"]), np.bincount(plan["step"], plan["weight"]), np.maximum.reduceat(plan[key], firsts)


@pytest.fixture
def corpus(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["a" * count for count in rng.integers(1, 100, 900)]
    return tad.open_corpus(write_spans(tmp_path, rng.integers(800, 16000, 900), text=texts))


def test_a_size_for_each_of_ones_own_buckets_stands_in_for_the_budget(corpus):
    pipeline = tad.Pipeline(corpus, boundaries=[0.01, 0.5, 30], batch_size=[60, 50, 20])
    rows, _, longest = shapes(pipeline)
    assert pipeline.boundaries.tolist() == [0.01, 0.5, 30]
    assert (np.sort(rows[longest <= 8000])[1:] == 50).all()
    assert (np.sort(rows[longest > 8000])[1:] == 20).all()
    capped = tad.Pipeline(corpus, boundaries=[0.5, 30], batch_size=[50, 20], batch_seconds=200)
    assert capped._schedule.buckets.capacities.tolist() == [50, 6]


def test_quadratic_cost_and_multiples_stay_within_the_budget(corpus):
    rows, real, longest = shapes(tad.Pipeline(corpus, batch_seconds=8, quadratic_seconds=0.5, rows_multiple_of=4))
    cost = longest / 16000 + (longest / 16000) ** 2 / 0.5
    assert not (rows % 4).any()
    assert real.sum() == 900
    assert (real * cost <= 8).all()
    assert ((rows * cost <= 8) | (rows == 4)).all()
    assert np.median(((rows + 4) * cost)[cost < 1]) > 8


def test_the_budget_counts_what_a_front_end_pads(corpus):
    pipeline = tad.Pipeline(corpus, features=tad.WhisperLogMel(80, pad_seconds=2), batch_seconds=21)
    rows, _, frames = shapes(pipeline)
    assert (pipeline.boundaries.tolist(), set(rows), set(frames)) == ([2], {10}, {200})


def test_label_buckets_pad_the_labels_less(corpus):
    options = {"labels": tad.Characters("a"), "batch_seconds": 5, "num_buckets": 3}
    whole, divided = (shapes(tad.Pipeline(corpus, label_buckets=n, **options), "label_lengths") for n in (1, 4))
    assert divided[0] @ divided[2] < 0.72 * whole[0] @ whole[2]
    assert len(divided[0]) <= len(whole[0]) + 9


def test_a_batch_size_that_the_default_budget_cuts_is_told_once(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [160_000] * 30))
    with pytest.warns(tad.CorpusWarning, match="as few as 20 rows. Pass batch_seconds=250 ") as told:
        tad.Pipeline(corpus, batch_size=25)._with(seed=1)
    assert len([each for each in told if "batch_seconds" in str(each.message)]) == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error", tad.CorpusWarning)
        tad.Pipeline(corpus, batch_size=25, batch_seconds=200)
        tad.Pipeline(corpus.filter(slice(20)), batch_size=25)
