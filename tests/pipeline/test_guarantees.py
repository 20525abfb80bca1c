import shutil

import numpy as np
import pytest
import tensorflow as tf
from builders import (
    batches,
    clips,
    rows_by_id,
    same_batches,
    write_manifest,
    write_oggzip,
    write_shar,
    write_shards_of,
    write_spans,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import tfaudio_data as tad

SPEEDS = (0.9, 1.0, 1.1)
LENGTHS = np.random.default_rng(0).integers(500, 16000, 60)


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_manifest(tmp_path, LENGTHS))


@settings(max_examples=14)
@given(
    sizes=st.lists(st.integers(1, 90), min_size=1, max_size=5),
    options=st.fixed_dictionaries(
        {
            "speeds": st.sampled_from([SPEEDS, (0.5, 2.0), (1.0,)]),
            "batch_seconds": st.sampled_from([0.4, 0.1, 2]),
            "batch_size": st.sampled_from([None, 3, 1]),
            "num_buckets": st.sampled_from([7, 1, 30]),
            "shuffle": st.sampled_from([True, False]),
            "shuffle_shards": st.sampled_from([None, 1, 2]),
            "fixed_shapes": st.booleans(),
            "seed": st.integers(0, 2**40),
        }
    ),
)
def test_each_epoch_holds_each_utterance_once_in_the_same_steps_within_the_budget(tmp_path_factory, sizes, options):
    pipeline = tad.Pipeline(tad.open_corpus(write_shards_of(tmp_path_factory.mktemp("shar"), sizes)), **options)
    for epoch in (0, 1, 1000):
        epoch_batches = batches(pipeline, epoch)
        index = np.concatenate([batch["index"] for batch in epoch_batches])
        assert sorted(index[index >= 0]) == list(range(sum(sizes)))
        assert options["fixed_shapes"] or index.min() >= 0
        assert len(epoch_batches) == pipeline.steps_per_epoch
        for batch in epoch_batches:
            rows, width = batch["inputs"].shape
            assert rows * width <= options["batch_seconds"] * 16000 or rows == 1
            assert rows <= (options["batch_size"] or rows)


@pytest.mark.parametrize("warp", ["lognormal", "fitted_lognormal", "quantile", "equal_duration", "kmeans"])
def test_every_warp_keeps_the_budget_beside_an_outlier(tmp_path, warp):
    corpus = tad.open_corpus(write_spans(tmp_path, [*LENGTHS, 100_000]))
    epoch = batches(tad.Pipeline(corpus, speeds=SPEEDS, warp=warp, batch_seconds=3, fixed_shapes=True))
    assert [batch["index"].tolist() for batch in epoch if batch["inputs"].size > 48000] == [[60]]
    assert sum(batch["weight"].sum() for batch in epoch) == 61


def test_batches_are_the_same_for_any_threads_and_global_seed(corpus, decoder):
    def run(threads):
        tf.random.set_seed(threads)
        options = {"speeds": SPEEDS, "features": tad.LogMel(80), "batch_seconds": 3, "num_buckets": 4}
        return batches(tad.Pipeline(corpus, threads=threads, decoder=decoder, **options), 2)

    assert same_batches(run(1), run(5))


def test_order_and_speeds_are_new_for_each_epoch_and_seed(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 900))
    first, second = (tad.Pipeline(corpus, speeds=SPEEDS, num_buckets=1, batch_size=50, seed=seed) for seed in (0, 1))
    runs = [rows_by_id(first, 0), rows_by_id(first, 1), rows_by_id(second, 0)]
    speeds = np.array([[run[name]["speed"] for name in corpus.ids] for run in runs])
    places = np.array([np.argsort([row["index"] for row in run.values()]) for run in runs])
    assert np.unique(speeds).tolist() == np.float32(SPEEDS).tolist()
    assert np.unique(speeds, return_counts=True)[1].min() > 800
    # Nor does the order say anything about the speeds or the stored order.
    assert np.abs(np.corrcoef([*speeds, *places, np.arange(900)]) - np.eye(7)).max() < 0.12


def test_speed_depends_only_on_seed_epoch_and_place_in_the_shard(tmp_path):
    for part in "abc":
        write_oggzip(tmp_path / "here" / part / "out.ogg.zip", clips([f"{part}{i}" for i in range(20)], "wav"))
    shutil.copytree(tmp_path / "here", tmp_path / "there")

    def speeds(paths, **options):
        pipeline = tad.Pipeline(tad.open_corpus(paths), speeds=SPEEDS, **options)
        return {name: row["speed"] for name, row in rows_by_id(pipeline, 3).items()}

    base = speeds(tmp_path / "here/*/out.ogg.zip")
    with pytest.warns(tad.CorpusWarning, match="min_seconds"):
        other = speeds(
            [tmp_path / "there" / part / "out.ogg.zip" for part in "ca"], batch_size=3, min_seconds=0.28, shuffle=False
        )
    assert len(other) == 30
    assert other.items() <= base.items()
    assert [base[f"a{i}"] for i in range(20)] != [base[f"b{i}"] for i in range(20)]


def test_start_step_leaves_out_batches_and_reads_none_of_their_audio(corpus, tmp_path):
    pipeline = tad.Pipeline(corpus, speeds=SPEEDS, batch_seconds=3, num_buckets=3)
    whole = batches(pipeline, 1)
    for row in np.concatenate([batch["index"] for batch in whole[:5]]):
        (tmp_path / f"u{row}.wav").unlink()
    assert len(pipeline.epoch(1, start_step=5)) == len(whole) - 5
    assert same_batches(batches(pipeline, 1, start_step=5), whole[5:])
    assert batches(pipeline, 1, start_step=len(whole)) == []


def test_a_corpus_sorted_by_speaker_is_as_varied_as_a_full_shuffle(tmp_path):
    speakers = np.arange(20_000) // 400
    pipeline = tad.Pipeline(tad.open_corpus(write_spans(tmp_path, [400] * len(speakers))), batch_size=40)
    shuffled = np.random.default_rng(0).permutation(speakers).reshape(-1, 40)
    ours = np.mean([len(set(speakers[index])) for index in pipeline.batch_indices(0)])
    assert ours > 0.98 * np.mean([len(set(batch)) for batch in shuffled])


def test_a_narrow_window_takes_shards_in_a_new_order_each_epoch(tmp_path):
    corpus = tad.open_corpus(write_shar(tmp_path, [clips([f"{s}-{i}" for i in range(4)]) for s in range(10)]))
    pipeline = tad.Pipeline(corpus, shuffle_shards=1, num_buckets=1, batch_size=4)
    epochs = [np.array(pipeline.batch_indices(epoch)) // 4 for epoch in range(2)]
    assert all((shards == shards[:, :1]).all() for shards in epochs)
    assert epochs[0].tolist() != epochs[1].tolist()


def test_without_shuffle_there_is_one_order(corpus):
    pipeline = tad.Pipeline(corpus, shuffle=False, speeds=SPEEDS, batch_seconds=3, num_buckets=4)
    assert [*map(list, pipeline.batch_indices(0))] == [list(batch["index"]) for batch in batches(pipeline, 7)]
    stored = tad.Pipeline(corpus, shuffle=False, num_buckets=1, batch_size=8).batch_indices(0)
    assert [*map(list, stored)] == [list(range(start, min(start + 8, 60))) for start in range(0, 60, 8)]


def test_buckets_hold_the_perturbed_lengths(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [2000] * 600))
    epoch = batches(tad.Pipeline(corpus, speeds=(0.5, 2.0), batch_size=10))
    assert sum(len(set(batch["input_lengths"])) > 1 for batch in epoch) <= 1


def test_the_graph_holds_no_python_and_survives_serialization(corpus, kernels):
    labels = tad.Characters.from_corpus(corpus)
    dataset = tad.Pipeline(corpus, speeds=SPEEDS, features=tad.LogMel(80), labels=labels, num_buckets=3).epoch(1)
    serialized = dataset._as_serialized_graph()
    graph = tf.compat.v1.GraphDef.FromString(serialized.numpy())
    ops = {node.op for node in graph.node} | {node.op for f in graph.library.function for node in f.node_def}
    assert {"ParallelInterleaveDatasetV4", "ParallelMapDatasetV2"} <= ops
    assert any(op.startswith("TfaudioLoad") for op in ops)
    assert not [op for op in ops if "PyFunc" in op or "Generator" in op]
    restored = tf.data.experimental.from_variant(
        tf.raw_ops.DatasetFromGraph(graph_def=serialized), dataset.element_spec
    )
    assert same_batches(list(restored.as_numpy_iterator()), list(dataset.as_numpy_iterator()))
