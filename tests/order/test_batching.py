"""The planned number of steps, and the cut that meets it, over many corpora and draws."""

import numpy as np
import pytest
import tensorflow as tf
from builders import write_spans
from hypothesis import given, settings
from hypothesis import strategies as st

import tfaudio_data as tad
from tfaudio_data.order.batching import cut
from tfaudio_data.plan.buckets import choose_boundaries, plan_buckets
from tfaudio_data.plan.budget import Budget
from tfaudio_data.plan.kinds import Kinds


def planned(possible, budget, num_buckets):
    boundaries = choose_boundaries(possible, np.ones(possible.shape), budget, num_buckets, "auto")
    return plan_buckets(possible, Kinds.counted(np.ones(possible.shape[1], int)), boundaries, budget)


@settings(max_examples=150)
@given(
    size=st.integers(1, 3000),
    spread=st.floats(0, 1.5),
    budget=st.integers(300, 100_000),
    num_buckets=st.integers(1, 40),
    batch_size=st.none() | st.integers(1, 50),
    speeds=st.sampled_from([(1,), (0.9, 1, 1.1), (0.5, 2)]),
    seed=st.integers(0, 99),
)
def test_any_draw_is_cut_into_the_planned_steps(size, spread, budget, num_buckets, batch_size, speeds, seed):
    rng = np.random.default_rng(seed)
    possible = 1 + (rng.lognormal(7, spread, size) / np.array(speeds)[:, None]).astype(int)
    plan = planned(possible, Budget(budget, batch_size), num_buckets)
    lengths = possible[rng.integers(len(speeds), size=size), np.arange(size)]
    buckets = tf.constant(np.searchsorted(plan.boundaries, lengths), tf.int32)
    batches = [row[row >= 0] for row in cut(buckets, plan.capacities, 1, plan.steps).numpy()]

    assert len(batches) == plan.steps
    assert sorted(np.concatenate(batches)) == list(range(size))
    for batch in batches:
        bucket = np.searchsorted(plan.boundaries, lengths[batch].max())
        assert len(batch) <= min(plan.most_rows[bucket], batch_size or size)
        assert plan.most_rows[bucket] * plan.boundaries[bucket] <= budget or (
            len(batch) == 1 and lengths[batch[0]] > budget
        )


def test_steps_are_close_to_the_natural_count_on_librispeech(shared):
    samples = np.loadtxt(shared / "durations/librispeech_train_clean_100.txt") * 16000
    possible = np.rint(samples / np.array([[0.9], [1.0], [1.1]])).astype(int)
    plan = planned(possible, Budget(3_200_000), 30)
    drawn = possible[np.random.default_rng(0).integers(3, size=len(samples)), np.arange(len(samples))]
    natural = np.ceil(np.bincount(np.searchsorted(plan.boundaries, drawn)) / plan.capacities).sum()
    assert abs(plan.steps / natural - 1) < 0.005


@pytest.mark.parametrize("options", [{"shuffle_shards": 1}, {"shuffle": False}, {"rank": 1, "num_ranks": 3}])
def test_full_batches_come_as_from_bucket_by_sequence_length(tmp_path, options):
    lengths = np.sort(np.random.default_rng(0).lognormal(7, 0.9, 3500).astype(int) + 1)
    corpus = tad.open_corpus(write_spans(tmp_path, lengths))
    pipeline = tad.Pipeline(corpus, speeds=(0.5, 1, 2), batch_seconds=2, num_buckets=8, **options)
    parts, plan = pipeline._schedule.parts, pipeline._schedule.buckets
    stock = (
        parts.windows(parts.of(tf.constant(1, tf.int64), pipeline.rank))
        .unbatch()
        .bucket_by_sequence_length(
            lambda _, length: tf.cast(length, tf.int32), (plan.boundaries[:-1] + 1).tolist(), plan.capacities.tolist()
        )
    )
    count = plan.steps // 2
    assert count > 20
    expected = [rows.tolist() for rows, _ in stock.take(count).as_numpy_iterator()]
    assert [rows.tolist() for rows in pipeline.batch_indices(1)[:count]] == expected
