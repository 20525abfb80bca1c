"""Going on inside a pass with other ranks or other batching."""

import json
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from builders import batches, same_batches, write_shards_of, write_spans
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import tfaudio_data as tad
from tfaudio_data.order.continuation import deal_rest
from tfaudio_data.order.schedule import Schedule
from tfaudio_data.order.settings import Batching
from tfaudio_data.order.tasks import ALL_RANKS

SPEEDS = (0.9, 1.0, 1.1)
LENGTHS = [500 + i * 2357 % 5500 for i in range(60)]
STATES = Path(__file__).with_name("states")
BATCHINGS = st.fixed_dictionaries(
    {
        "num_ranks": st.integers(1, 3),
        "sub_epochs": st.sampled_from([1, 2]),
        "batch_seconds": st.sampled_from([0.5, 0.1, 2]),
        "num_buckets": st.sampled_from([4, 1, 30]),
        "sync_buckets": st.booleans(),
        "fixed_shapes": st.booleans(),
        "label_buckets": st.sampled_from([1, 2]),
        "rows_multiple_of": st.sampled_from([1, 2]),
        "shuffle": st.sampled_from([True, True, False]),
    }
)


def drawn(pipeline, start, stop):
    """The row and the speed of each utterance in these steps, counted from the start of epoch 0."""
    steps, rows = pipeline.steps_per_epoch, []
    for epoch in range(start // steps, -(-stop // steps)):
        plan = pipeline.plan(epoch)
        wanted = (plan["step"] + epoch * steps >= start) & (plan["step"] + epoch * steps < stop) & (plan["index"] >= 0)
        rows += zip(plan["index"][wanted].tolist(), plan["speed"][wanted].tolist(), strict=True)
    return rows


def run_legs(corpus, legs):
    """Pass 1, each leg to a share of its steps and the last to the end."""
    shared = {"speeds": SPEEDS, "labels": tad.Characters.from_corpus(corpus)}
    state, had = tad.Pipeline(corpus, **shared).state(1), Counter()
    for number, (options, share) in enumerate(legs):
        ranks = [tad.Pipeline(corpus, rank=rank, **shared, **options) for rank in range(options["num_ranks"])]
        ranks = [pipeline.continued_from(state) for pipeline in ranks]
        ((steps, (epoch, step)),) = {(pipeline.steps_per_epoch, pipeline.resume(state)) for pipeline in ranks}
        start, end = epoch * steps + step, 2 * options["sub_epochs"] * steps
        stop = end if number == len(legs) - 1 else start + int(share * (end - start))
        for pipeline in ranks:
            had.update(drawn(pipeline, start, stop))
        state = json.loads(json.dumps(ranks[0].state(*divmod(stop, steps))))
        assert len(json.dumps(state)) < 2000 + 500 * number
    whole = tad.Pipeline(corpus, **shared)
    assert had == Counter(drawn(whole, whole.steps_per_epoch, 2 * whole.steps_per_epoch))


@pytest.mark.slow
@settings(max_examples=2, phases=[Phase.explicit, Phase.generate])  # shrinking would take minutes
@given(
    sizes=st.lists(st.integers(6, 60), min_size=1, max_size=4),
    is_mixed=st.booleans(),
    legs=st.lists(st.tuples(BATCHINGS, st.floats(0.1, 0.9)), min_size=3, max_size=3),
)
@example(
    sizes=[40, 9, 30],
    is_mixed=True,
    legs=[
        ({"num_ranks": 2, "sub_epochs": 2, "batch_seconds": 0.4, "num_buckets": 3, "sync_buckets": True}, 0.6),
        ({"num_ranks": 2, "sub_epochs": 1, "batch_seconds": 0.2, "num_buckets": 2, "label_buckets": 2}, 0.4),
        ({"num_ranks": 1, "sub_epochs": 3, "batch_seconds": 0.2, "fixed_shapes": True}, 1),
    ],
)
def test_any_chain_of_changes_gives_each_utterance_once_with_its_draws(tmp_path_factory, sizes, is_mixed, legs):
    corpus = tad.open_corpus(write_shards_of(tmp_path_factory.mktemp("shar"), sizes))
    corpus = corpus.with_fields(text=["a" * (1 + i * 7 % 11) for i in range(len(corpus))])
    run_legs(tad.mix(corpus.split(2), [3, 1]) if is_mixed else corpus, legs)


@pytest.fixture(scope="module")
def materials(tmp_path_factory):
    rng = np.random.default_rng(0)
    texts = ["a" * count for count in rng.integers(1, 30, 150)]
    manifest = write_spans(tmp_path_factory.mktemp("spans"), rng.lognormal(7, 0.8, 150).astype(int) + 1, text=texts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFAUDIO_DATA_CACHE", str(tmp_path_factory.mktemp("cache")))
        corpus, labels = tad.open_corpus(manifest), tad.Characters("a")
        return [tad.Pipeline(corpus, speeds=each, labels=labels)._schedule.material for each in (SPEEDS, (1,))]


@settings(max_examples=30)
@given(which=st.integers(0, 1), options=BATCHINGS, more_ranks=st.sampled_from([1, 9]), share=st.floats(0, 1))
def test_whatever_is_left_of_a_pass_fits_the_new_steps(materials, which, options, more_ranks, share):
    batching = Batching(**options | {"num_ranks": options["num_ranks"] * more_ranks})
    schedule, order = Schedule(materials[which], batching), np.random.default_rng(0).permutation(150)
    had, left = np.split(order, [int(share * 150)])
    (references, sizes, buckets), first = deal_rest(schedule, 1, had, ALL_RANKS)
    assert sorted(references) == sorted(left)
    assert len(sizes) == (schedule.buckets.steps * batching.sub_epochs - first) * batching.num_ranks
    assert first >= 0
    assert (sizes <= schedule.buckets.most_rows[buckets]).all()
    lengths = schedule.rows_of(np.int64(batching.sub_epochs), references).lengths.numpy()
    assert (lengths <= schedule.buckets.boundaries[buckets].repeat(sizes)).all()
    widest = schedule.bucketing.widest(labels := materials[which].label_lengths)
    assert (labels[references] <= widest[buckets].repeat(sizes)).all()


def pinned(corpus, **changes):
    options = {"speeds": SPEEDS, "augment": [tad.Gain(-3, 3)], "labels": tad.Characters("ab"), "num_buckets": 3}
    return tad.Pipeline(corpus, **options | changes)


FIRST = {"batch_seconds": 1, "num_ranks": 2, "sub_epochs": 2}
SECOND = {"batch_seconds": 0.6, "num_ranks": 3, "sync_buckets": True, "label_buckets": 2}
THIRD = {"boundaries": [0.2, 0.5], "batch_size": [5, 2]}


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_spans(tmp_path, LENGTHS, text=["ab" * (1 + i % 5) for i in range(60)]))


def test_a_stored_state_of_a_continued_pass_gives_what_no_rank_had(corpus):
    """Users hold such states. `had` is what the ranks of FIRST and then of SECOND read."""
    stored = json.loads((STATES / "format_2.json").read_text())
    plain = pinned(corpus, **THIRD)
    pipeline = plain.continued_from(stored["state"])
    epoch, step = pipeline.resume(stored["state"])
    rest = batches(pipeline, epoch, start_step=step)
    assert [batch["index"].tolist() for batch in rest] == stored["rest"]
    assert sorted(np.concatenate([stored["had"], *stored["rest"]])) == list(range(60))
    assert (np.concatenate(pipeline.batch_indices(epoch)[:step]) == -1).all()

    unbroken = {row: (batch, i) for batch in batches(plain, epoch) for i, row in enumerate(batch["index"])}
    for batch in rest:
        for i, (row, length) in enumerate(zip(batch["index"], batch["input_lengths"], strict=True)):
            np.testing.assert_array_equal(
                batch["inputs"][i, :length], unbroken[row][0]["inputs"][unbroken[row][1], :length]
            )
    assert same_batches(batches(pipeline, epoch + 1), batches(plain, epoch + 1))

    own = pipeline.state(epoch, step + 1)
    assert pipeline.resume(own) == (epoch, step + 1)
    with pytest.raises(ValueError, match=r"has had 2 change.*continued_from"):
        plain.resume(own)
    assert plain.resume(pipeline.state(epoch, pipeline.steps_per_epoch)) == (epoch + 1, 0)


@pytest.mark.slow
def test_a_stored_state_goes_on_unchanged_also_after_pickling(corpus):
    stored = json.loads((STATES / "format_2.json").read_text())
    pipeline = pickle.loads(pickle.dumps(pinned(corpus, rank=2, **SECOND).continued_from(stored["state"])))
    epoch, step = pipeline.resume(stored["state"])
    assert (epoch, step) == (stored["state"]["epoch"], stored["state"]["step"])
    assert [rows.tolist() for rows in pipeline.batch_indices(epoch)[step:]] == stored["rest_of_rank_2"]


def test_only_the_batching_may_change_inside_a_pass_and_anything_at_its_start(corpus):
    before, after = pinned(corpus, rank=0, **FIRST), pinned(corpus.filter(slice(50)), seed=1, sub_epochs=3)
    with pytest.raises(ValueError, match=r"seed was 0, and is 1.*finish the pass first"):
        after.continued_from(before.state(3))
    assert after.continued_from(before.state(4)).resume(before.state(4)) == (6, 0)
    with pytest.raises(ValueError, match=r"batch_seconds was 1\.0, and is 0\.5.*continued_from"):
        pinned(corpus, rank=0, **FIRST | {"batch_seconds": 0.5}).resume(before.state(4))
    with pytest.raises(ValueError, match="damaged"):
        before.continued_from(before.state(3) | {"earlier": [1]})


RELEASED = {
    "padded": lambda corpus: tad.Pipeline(corpus, features=tad.WhisperLogMel(80, pad_seconds=0.5), batch_seconds=1),
    "cropped": lambda corpus: tad.Pipeline(
        tad.mix([corpus.filter(max_seconds=0.2), corpus.filter(min_seconds=0.2)], [1, 1]),
        augment=[tad.RandomCrop(0.1)],
        batch_size=8,
    ),
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_pass_of_format_1_is_finished_by_the_rules_that_it_began_with(corpus, name):
    stored, pipeline = json.loads((STATES / "format_1.json").read_text())[name], RELEASED[name](corpus)
    assert pipeline.resume(stored["state"] | {"step": 0}) == (1, 0)
    assert [rows.tolist() for rows in pipeline.batch_indices(1)[2:]] != stored["rest"]
    assert pipeline.resume(stored["state"]) == (1, 2)
    assert [rows.tolist() for rows in pipeline.batch_indices(1)[2:]] == stored["rest"]
    assert RELEASED[name](corpus).resume(pipeline.state(1, 3)) == (1, 3)
