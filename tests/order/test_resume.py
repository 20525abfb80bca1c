"""Going on from a step, in a loop of one's own."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, same_batches, write_manifest, write_shards_of, write_spans

import tfaudio_data as tad

OPTIONS = {"speeds": (0.9, 1.0, 1.1), "batch_seconds": 1, "num_buckets": 3}
LENGTHS = np.random.default_rng(0).integers(500, 6000, 40)


@pytest.mark.parametrize(
    "options", [{"shuffle_shards": 1, "fixed_shapes": True}, {"rank": 1, "num_ranks": 3, "sync_buckets": True}]
)
def test_looking_steps_up_gives_the_batches_that_streaming_gives(tmp_path, options):
    lengths = np.random.default_rng(0).lognormal(7, 0.9, 3500).astype(int) + 1
    corpus = tad.open_corpus(write_spans(tmp_path, np.sort(lengths)))
    pipeline = tad.Pipeline(corpus, speeds=(0.5, 1, 2), batch_seconds=2, num_buckets=8, **options)
    steps = np.random.default_rng(0).permutation(pipeline.steps_per_epoch + 2)
    tasks = pipeline._schedule.tasks.at(tf.data.Dataset.from_tensor_slices(steps), np.int64(1), np.int64(1))
    expected = [rows.tolist() for rows in pipeline.batch_indices(1)] + [[-1], [-1]]
    assert [rows.tolist() for _, rows, _ in tasks.as_numpy_iterator()] == [expected[step] for step in steps]


def test_a_stream_is_the_epochs_in_a_row_and_each_row_has_its_epoch(tmp_path):
    pipeline = tad.Pipeline(tad.open_corpus(write_shards_of(tmp_path, [9, 20])), sub_epochs=2, **OPTIONS)
    expected = [batch | {"epoch": np.full(len(batch["index"]), e)} for e in range(4) for batch in batches(pipeline, e)]
    for start in (0, pipeline.steps_per_epoch + 1):
        stream = pipeline.stream(start)
        assert stream.cardinality() == tf.data.INFINITE_CARDINALITY
        assert same_batches(list(stream.take(len(expected) - start).as_numpy_iterator()), expected[start:])


def test_a_state_outlives_a_move_of_the_corpus_and_other_threads_and_caches(tmp_path):
    def pipeline(folder, **options):
        corpus = tad.open_corpus(tmp_path / folder / "manifest.jsonl")
        noise = tad.Noise(tad.open_corpus(tmp_path / folder / "u1.wav"))
        labels = tad.Characters.from_corpus(corpus)
        return tad.Pipeline(corpus, features="logmel", labels=labels, augment=[noise], **OPTIONS, **options)

    write_manifest(tmp_path / "here", LENGTHS)
    before = pipeline("here", threads=2)
    state, expected = json.loads(json.dumps(before.state(3, 2))), batches(before, 3)[2:]
    shutil.move(tmp_path / "here", tmp_path / "there")
    after = pipeline("there", threads=1, cache="decoded", on_error="skip")
    assert after.resume(state) == (3, 2)
    assert same_batches(list(after.epoch(*after.resume(state)).as_numpy_iterator()), expected)
    assert after.resume(before.state(3, before.steps_per_epoch)) == (4, 0)


def test_other_data_is_refused_with_the_difference_named(tmp_path):
    manifest = write_manifest(tmp_path / "a", LENGTHS)
    corpus, options = tad.open_corpus(manifest), OPTIONS | {"features": tad.LogMel(80)}
    state = tad.Pipeline(corpus, **options).state(1, 0)
    other = manifest.with_name("other.jsonl")
    other.write_text(manifest.read_text().replace('"bb"', '"bc"'))
    for data, changes, named in [
        (corpus, {"seed": 1}, "seed was 0, and is 1"),
        (corpus, {"speeds": (1.0,), "sub_epochs": 2}, "sub_epochs was 1, and is 2; speeds was"),
        (corpus, {"features": tad.LogMel(40)}, "features.num_bins was 80, and is 40"),
        (corpus, {"augment": [tad.Gain(-3, 3)]}, "augment was .*Gain"),
        (tad.open_corpus(write_manifest(tmp_path / "b", LENGTHS + 1)), {}, "corpus's ids, lengths"),
        (tad.open_corpus(other), {}, "corpus's texts"),
    ]:
        with pytest.raises(ValueError, match=named):
            tad.Pipeline(data, **options | changes).resume(state)


def test_the_number_of_ranks_may_change_only_at_the_start_of_a_pass(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, LENGTHS))
    two, three = (tad.Pipeline(corpus, rank=ranks - 1, num_ranks=ranks, sub_epochs=2, **OPTIONS) for ranks in (2, 3))
    assert three.resume(two.state(4)) == (4, 0)
    assert three.resume(two.state(1, two.steps_per_epoch)) == (2, 0)
    for place in ((4, 1), (5, 0)):
        with pytest.raises(ValueError, match="num_ranks was 2, and is 3, which may change only at the start of a pass"):
            three.resume(two.state(*place))
    with pytest.raises(ValueError, match="state must come from"):
        three.resume({"epoch": 1})


def test_a_state_of_a_release_goes_on_with_the_batches_that_its_run_had_left(tmp_path):
    """Users hold such states. With another order of batches, they would lose and repeat utterances."""
    lengths = [500 + i * 2357 % 5500 for i in range(60)]
    corpus = tad.open_corpus(write_spans(tmp_path, lengths, text="ab" * 30))
    options = {"features": tad.LogMel(80), "labels": tad.Characters.from_corpus(corpus), "augment": [tad.Gain(-3, 3)]}
    pipeline = tad.Pipeline(corpus, rank=1, num_ranks=2, **options, **OPTIONS)
    state = json.loads(Path(__file__).with_name("released_state.json").read_text())
    rest = [batch["index"].numpy().tolist() for batch in pipeline.epoch(*pipeline.resume(state))]
    assert rest[:7] == [[11, 9], [36, 57, 20], [55, 15, 48], [25, 53], [1, 6, 8], [35, 16], [7, 42]]
    assert rest[7:] == [[31], [5], [51], [24], [59]]


def test_other_values_of_labels_or_other_groups_are_refused(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 8, speaker="xy" * 4, language="aaaabbbb"))
    labels = tad.Classes(["x", "y"], field="speaker")
    state = tad.Pipeline(corpus, labels=labels).state(0)
    with pytest.raises(ValueError, match="label_values"):
        tad.Pipeline(corpus.with_fields(speaker=list("yx" * 4)), labels=labels).resume(state)
    assert tad.Pipeline(corpus.with_fields(language=list("ab" * 4)), labels=labels).resume(state) == (0, 0)
    with pytest.raises(ValueError, match="mixture's groups"):
        tad.Pipeline(tad.balance(corpus, "language")).resume(tad.Pipeline(tad.balance(corpus, "speaker")).state(0))
