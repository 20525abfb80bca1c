"""The planned steps against parts that are cut and drawn here, in NumPy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfaudio_data.plan.buckets import choose_boundaries, plan_buckets
from tfaudio_data.plan.budget import Budget
from tfaudio_data.plan.kinds import Kinds
from tfaudio_data.plan.steps import fewest_batches


def planned(samples, speeds, parts, limit=10**6, *, num_buckets, batch_samples, batch_size, divisions=1):
    rates = np.full(len(samples), 16000)
    kinds = Kinds.of(samples, rates, np.ones(len(samples), bool), None, limit)
    lengths, budget = lengths_at(kinds.num_samples, np.array(speeds)[:, None]), Budget(batch_samples, batch_size)
    boundaries = choose_boundaries(lengths, np.tile(kinds.counts, len(speeds)), budget, num_buckets, "auto")
    plan = plan_buckets(
        lengths, kinds, boundaries, budget, parts=parts, shares=np.full((len(boundaries), divisions), 1 / divisions)
    )
    return plan, kinds.by_row(plan.costs, samples, rates).astype(np.int64)


def lengths_at(samples, speeds):
    return 1 + (samples / speeds).astype(int)


def bucket_counts(plan, costs, samples, speeds, parts, order, rng):
    cuts = [int(costs.sum()) * part // parts for part in range(1, parts)]
    numbers = np.searchsorted(cuts, np.cumsum(costs[order]) - costs[order], "right")
    buckets = np.searchsorted(plan.boundaries, lengths_at(samples[order], rng.choice(speeds, len(order))))
    return [np.bincount(buckets[numbers == part], minlength=len(plan.boundaries)) for part in range(parts)]


@settings(max_examples=200)
@given(
    size=st.integers(1, 3000),
    parts=st.integers(1, 24),
    spread=st.floats(0, 1.5),
    budget=st.integers(300, 100_000),
    num_buckets=st.integers(1, 30),
    batch_size=st.none() | st.integers(1, 50),
    speeds=st.sampled_from([(1,), (0.9, 1, 1.1), (0.5, 2)]),
    limit=st.sampled_from([10**6, 20]),
    is_sorted=st.booleans(),
    divisions=st.sampled_from([1, 1, 2]),
    seed=st.integers(0, 99),
)
def test_no_part_is_empty_and_each_fits_the_steps(
    size, parts, spread, budget, num_buckets, batch_size, speeds, limit, is_sorted, divisions, seed
):
    rng, parts = np.random.default_rng(seed), min(parts, size)
    samples = 1 + rng.lognormal(7, spread, size).astype(int)
    options = {"num_buckets": num_buckets, "batch_samples": budget, "batch_size": batch_size, "divisions": divisions}
    plan, costs = planned(samples, speeds, parts, limit, **options)
    order = np.argsort(samples) if is_sorted else rng.permutation(size)
    for counts in bucket_counts(plan, costs, samples, speeds, parts, order, rng):
        assert 1 <= fewest_batches(counts, plan.capacities) <= plan.steps
        assert divisions == 1 or np.ceil(counts / plan.capacities).sum() <= plan.steps


def test_librispeech_over_8_ranks_takes_at_most_2_percent_over_the_natural_batches(shared):
    samples = np.rint(np.loadtxt(shared / "durations/librispeech_train_clean_100.txt") * 16000).astype(int)
    speeds, rng = (0.9, 1.0, 1.1), np.random.default_rng(0)
    plan, costs = planned(samples, speeds, 8, num_buckets=30, batch_samples=3_200_000, batch_size=None)
    counts = [bucket_counts(plan, costs, samples, speeds, 8, rng.permutation(len(samples)), rng) for _ in range(5)]
    natural = np.ceil(np.concatenate(counts) / plan.capacities).sum(axis=1).mean()
    print(plan.steps, natural)
    assert 0.98 <= plan.steps / natural <= 1.02
