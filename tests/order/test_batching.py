"""The planned number of steps, and the cut that meets it, over many corpora and draws."""

import numpy as np
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfaudio_data.order.batching import cut
from tfaudio_data.plan.buckets import plan_buckets
from tfaudio_data.plan.kinds import Kinds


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
    plan = plan_buckets(
        possible,
        Kinds.counted(np.ones(size, int)),
        num_buckets=num_buckets,
        warp="auto",
        batch_samples=budget,
        batch_size=batch_size,
    )
    lengths = possible[rng.integers(len(speeds), size=size), np.arange(size)]
    buckets = tf.constant(np.searchsorted(plan.boundaries, lengths), tf.int32)
    batches = [
        row[row >= 0] for row in cut(tf.range(size, dtype=tf.int64), buckets, plan.capacities, plan.steps).numpy()
    ]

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
    plan = plan_buckets(
        possible,
        Kinds.counted(np.ones(len(samples), int)),
        num_buckets=30,
        warp="auto",
        batch_samples=3_200_000,
        batch_size=None,
    )
    drawn = possible[np.random.default_rng(0).integers(3, size=len(samples)), np.arange(len(samples))]
    natural = np.ceil(np.bincount(np.searchsorted(plan.boundaries, drawn)) / plan.capacities).sum()
    assert abs(plan.steps / natural - 1) < 0.005
