"""The same bucket on all ranks."""

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, same_batches, write_spans
from hypothesis import given, settings
from hypothesis import strategies as st

import tfaudio_data as tad
from tfaudio_data.order.dealing import Dealer
from tfaudio_data.order.parts import Opened
from tfaudio_data.plan.buckets import choose_boundaries, plan_buckets
from tfaudio_data.plan.budget import Budget
from tfaudio_data.plan.kinds import Kinds

SPEEDS = (0.9, 1.0, 1.1)


def planned(possible, budget, num_buckets, divisions=1, **options):
    boundaries = choose_boundaries(possible, np.ones(possible.shape), budget, num_buckets, "auto")
    shares = np.full((len(boundaries), divisions), 1 / divisions)
    return plan_buckets(
        possible, Kinds.counted(np.ones(possible.shape[1], int)), boundaries, budget, shares=shares, **options
    )


@settings(max_examples=50)
@given(
    size=st.integers(1, 2000),
    ranks=st.integers(2, 9),
    spread=st.floats(0, 1.5),
    budget=st.integers(300, 100_000),
    num_buckets=st.integers(1, 12),
    divisions=st.sampled_from([1, 3]),
    speeds=st.sampled_from([(1,), SPEEDS, (0.5, 2)]),
    seed=st.integers(0, 99),
)
def test_any_draw_is_dealt_once_into_steps_of_one_bucket(
    size, ranks, spread, budget, num_buckets, divisions, speeds, seed
):
    rng = np.random.default_rng(seed)
    possible = 1 + (rng.lognormal(7, spread, size) / np.array(speeds)[:, None]).astype(int)
    plan = planned(possible, Budget(budget), num_buckets, lanes=ranks, divisions=divisions)
    lengths = possible[rng.integers(len(speeds), size=size), np.arange(size)]
    buckets = np.searchsorted(plan.boundaries, lengths) + rng.integers(divisions, size=size)
    opened = Opened(*map(tf.constant, (np.arange(size), rng.integers(2**33, size=size), np.arange(size) // 100)))
    dealer = Dealer(plan, ranks, ranks, 2, tf.constant(seed, tf.uint64) if seed % 3 else None)

    def deal(rank):
        layout = dealer.deal(opened, tf.constant(buckets, tf.int32), np.int64(size // 100 + 1), plan.steps, rank)
        return [values.numpy() for values in layout]

    references, sizes, of_step = deal(-1)
    assert sorted(references) == list(range(size))
    assert (of_step.reshape(ranks, plan.steps) == of_step[: plan.steps]).all()
    assert sizes.reshape(ranks, plan.steps).any(axis=0).all()
    assert (sizes <= plan.most_rows[of_step]).all()
    assert (buckets[references] <= of_step.repeat(sizes)).all()
    assert (
        divisions == 1 or (lengths[references] > np.append(0, plan.boundaries[::3])[of_step // 3].repeat(sizes)).all()
    )
    assert deal(ranks - 1)[0].tolist() == references[sizes[: -plan.steps].sum() :].tolist()


def test_all_ranks_have_one_shape_at_each_step_also_in_filler(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["a" * count for count in rng.integers(1, 30, 61)]
    corpus = tad.open_corpus(write_spans(tmp_path, [*rng.integers(300, 3000, 60), 9000], text=texts))
    options = {"speeds": SPEEDS, "labels": tad.Characters("a"), "batch_seconds": 0.8, "num_buckets": 3}
    options |= {"label_buckets": 2, "fixed_shapes": True, "sync_buckets": True, "num_ranks": 2}
    ranks = [tad.Pipeline(corpus, rank=rank, **options) for rank in range(2)]
    first, second = (batches(pipeline, 3) for pipeline in ranks)
    for mine, other in zip(first, second, strict=True):
        assert {key: mine[key].shape for key in mine} == {key: other[key].shape for key in other}
    assert any(not batch["weight"].any() and batch["inputs"].shape[1] >= 9000 for batch in first + second)
    index = np.concatenate([batch["index"] for batch in first + second])
    assert sorted(index[index >= 0]) == list(range(61))
    assert same_batches(batches(ranks[1], 3, start_step=4), second[4:])


def test_a_rank_reads_about_its_share_of_the_shards_in_a_full_shuffle(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, np.random.default_rng(0).integers(200, 4000, 16_000)))
    pipeline = tad.Pipeline(corpus, rank=1, num_ranks=4, sync_buckets=True, batch_seconds=5, num_buckets=5)
    steps = pipeline.batch_indices(1)
    assert len(np.unique(np.concatenate(steps) // 1000)) <= 6
    assert np.mean([len(set(rows // 1000)) for rows in steps]) > 3.9
    buckets = np.searchsorted(pipeline.boundaries, [corpus.durations[rows].max() for rows in steps])
    assert abs(np.corrcoef(buckets, np.arange(len(steps)))[0, 1]) < 0.15
    assert not set(map(frozenset, steps)) & set(map(frozenset, pipeline.batch_indices(2)))


@pytest.mark.parametrize("speeds", [(1.0,), SPEEDS])
def test_librispeech_over_8_ranks_takes_at_most_5_percent_more_steps(shared, speeds):
    samples = np.loadtxt(shared / "durations/librispeech_train_clean_100.txt") * 16000
    possible = np.rint(samples / np.array(speeds)[:, None]).astype(int)
    apart, synced = (planned(possible, Budget(3_200_000), 30, **{name: 8}).steps for name in ("parts", "lanes"))
    print(apart, synced)
    assert synced <= 1.05 * apart
