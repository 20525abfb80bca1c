"""Ranks and sub-epochs."""

import json
import pickle

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, rows_by_id, same_batches, write_shards_of, write_spans
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tfaudio_data as tad

SPEEDS = (0.9, 1.0, 1.1)


def ranks_of(corpus, num_ranks, **options):
    return [tad.Pipeline(corpus, rank=rank, num_ranks=num_ranks, **options) for rank in range(num_ranks)]


def rows_of(pipeline, epoch):
    index = np.concatenate(pipeline.batch_indices(epoch))
    return index[index >= 0]


@settings(max_examples=5)
@given(
    sizes=st.lists(st.integers(1, 70), min_size=1, max_size=6).filter(lambda sizes: sum(sizes) >= 9),
    num_ranks=st.integers(1, 3),
    sub_epochs=st.integers(1, 3),
    options=st.fixed_dictionaries(
        {
            "seed": st.integers(0, 2**40),
            "batch_seconds": st.sampled_from([0.4, 0.1, 2]),
            "num_buckets": st.sampled_from([5, 1, 30]),
            "shuffle": st.sampled_from([True, False]),
            "shuffle_shards": st.sampled_from([None, 1]),
            "fixed_shapes": st.booleans(),
        }
    ),
)
@example(sizes=[40, 3, 25], num_ranks=2, sub_epochs=2, options={"batch_seconds": 0.4, "num_buckets": 4, "seed": 5})
def test_the_six_guarantees_hold_over_ranks_and_sub_epochs(tmp_path_factory, sizes, num_ranks, sub_epochs, options):
    corpus = tad.open_corpus(write_shards_of(tmp_path_factory.mktemp("shar"), sizes))
    ranks = ranks_of(corpus, num_ranks, sub_epochs=sub_epochs, speeds=SPEEDS, threads=3, **options)
    alone = rows_by_id(tad.Pipeline(corpus, speeds=SPEEDS, seed=options["seed"]), 1)
    assert len({pipeline.steps_per_epoch for pipeline in ranks}) == 1
    seen = []
    for pipeline in ranks:
        for epoch in range(sub_epochs, 2 * sub_epochs):
            part = batches(pipeline, epoch)
            rows = [(batch, i) for batch in part for i in np.flatnonzero(batch["index"] >= 0)]
            assert len(part) == pipeline.steps_per_epoch
            assert rows
            assert len(rows) < len(part) or all(batch["weight"].any() for batch in part)
            for batch, i in rows:
                seen.append(batch["index"][i])
                expected = alone[corpus.ids[seen[-1]]]
                assert batch["speed"][i] == expected["speed"]
                np.testing.assert_array_equal(batch["inputs"][i, : batch["input_lengths"][i]], expected["inputs"])
                assert batch["inputs"].size <= options["batch_seconds"] * 16000 or len(batch["inputs"]) == 1
    assert sorted(seen) == list(range(sum(sizes)))
    again = tad.Pipeline(
        corpus, rank=num_ranks - 1, num_ranks=num_ranks, sub_epochs=sub_epochs, speeds=SPEEDS, threads=1, **options
    )
    assert same_batches(batches(again, epoch, start_step=len(part) // 2), part[len(part) // 2 :])


@pytest.mark.parametrize(
    ("sizes", "parts"), [([1, 1, 78, 120], 4), ([5, 5] + [10] * 7, 5), ([1, 5, 1, 1], 3), ([40], 8), ([8], 8)]
)
def test_hard_shard_sizes_give_even_parts_that_change_with_the_pass(tmp_path, sizes, parts):
    corpus = tad.open_corpus(write_shards_of(tmp_path, sizes, length=800))
    pipeline = tad.Pipeline(corpus, sub_epochs=parts, batch_size=2)
    first, second = ([sorted(rows_of(pipeline, start + i)) for i in range(parts)] for start in (0, parts))
    for one_pass in (first, second):
        assert sorted(np.concatenate(one_pass)) == list(range(sum(sizes)))
        assert np.ptp([len(part) for part in one_pass]) <= 1
    assert pipeline.steps_per_epoch == -(-sum(sizes) // (2 * parts))
    assert first != second


def test_a_long_utterance_leaves_no_part_empty(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [200] * 7 + [16000] * 2))
    pipeline = tad.Pipeline(corpus, sub_epochs=6, batch_seconds=1)
    assert min(len(rows_of(pipeline, epoch)) for epoch in range(12)) >= 1


def test_a_rank_has_its_share_of_the_audio_from_little_more_than_its_share_of_the_shards(tmp_path):
    lengths = np.sort(np.random.default_rng(0).integers(200, 4000, 24_000))
    corpus = tad.open_corpus(write_spans(tmp_path, lengths))
    pipeline = tad.Pipeline(corpus, rank=1, num_ranks=4, batch_seconds=5)
    for epoch in range(2):
        rows = rows_of(pipeline, epoch)
        assert lengths[rows].sum() == pytest.approx(lengths.sum() / 4, rel=0.03)
        shards = np.unique(rows // 1000, return_counts=True)[1]
        assert (shards < 1000).sum() <= 2


def test_more_parts_than_utterances_are_refused(tmp_path):
    with pytest.raises(ValueError, match="make 6 parts, but there are only 5"):
        tad.Pipeline(tad.open_corpus(write_spans(tmp_path, [400] * 5)), rank=0, num_ranks=3, sub_epochs=2)


def test_an_input_context_gives_the_rank_and_a_piece_of_each_batch_to_each_replica(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 22))
    context = tf.distribute.InputContext(num_input_pipelines=2, input_pipeline_id=1, num_replicas_in_sync=4)
    pieces = batches(tad.Pipeline(corpus, input_context=context, batch_size=3))
    whole = tad.Pipeline(corpus, rank=1, num_ranks=2, batch_size=3).batch_indices()
    assert len(pieces) == 2 * len(whole)
    for first, second, index in zip(pieces[::2], pieces[1::2], whole, strict=True):
        assert first["inputs"].shape == second["inputs"].shape
        assert [*first["index"], *second["index"]] == [*index, *[-1] * (len(index) % 2)]
    with pytest.raises(ValueError, match="input_context says rank 1 of 2"):
        tad.Pipeline(corpus, input_context=context, rank=0, num_ranks=2)


def test_one_of_several_processes_without_its_ranks_is_refused(tmp_path, monkeypatch):
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 4))

    def cluster(size):
        return json.dumps({"cluster": {"worker": ["localhost:1"] * size}, "task": {"type": "worker", "index": 0}})

    for name, value in {"TF_CONFIG": cluster, "SLURM_NTASKS": str, "HOROVOD_SIZE": str, "WORLD_SIZE": str}.items():
        monkeypatch.setenv(name, value(2))
        for half, lacking in (({}, "no rank"), ({"rank": 0}, "no num_ranks")):
            with pytest.raises(ValueError, match=f"{name}.* {lacking}.* duplicate"):
                tad.Pipeline(corpus, **half)
        monkeypatch.setenv(name, value(1))
    with pytest.raises(ValueError, match="num_ranks is 2, but no rank is given"):
        tad.Pipeline(corpus, num_ranks=2)
    with pytest.raises(ValueError, match="rank is 1, but num_ranks is not given"):
        tad.Pipeline(corpus, rank=1)
    pickled = pickle.dumps(tad.Pipeline(corpus))
    monkeypatch.setenv("WORLD_SIZE", "2")
    for whole in (tad.Pipeline(corpus, rank=0, num_ranks=1), pickle.loads(pickled)):
        assert sorted(rows_of(whole, 0)) == [0, 1, 2, 3]
