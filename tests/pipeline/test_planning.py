"""The plan, the largest batches and the explanation of a step, against real batches."""

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, write_spans
from hypothesis import given, settings
from hypothesis import strategies as st

import tfaudio_data as tad

SPEEDS = (0.9, 1.0, 1.1)
OPTIONS = st.fixed_dictionaries(
    {
        "speeds": st.sampled_from([SPEEDS, (0.5, 2.0), (1.0,)]),
        "augment": st.sampled_from(
            [
                [tad.Speed(0.95, 1.05)],
                [],
                [tad.RandomCrop(0.1, short="keep", probability=0.7), tad.TimeStretch(0.9, 0.92)],
            ]
        ),
        "features": st.sampled_from([None, "logmel"]),
        "batch_seconds": st.sampled_from([0.6, 0.15, 3]),
        "batch_size": st.sampled_from([None, 5]),
        "quadratic_seconds": st.sampled_from([None, 0.3]),
        "rows_multiple_of": st.sampled_from([3, 1]),
        "num_buckets": st.sampled_from([4, 1, 30]),
        "label_buckets": st.sampled_from([2, 1]),
        "fixed_shapes": st.booleans(),
        "shuffle": st.sampled_from([True, False]),
        "sync_buckets": st.booleans(),
        "num_ranks": st.integers(1, 3),
        "sub_epochs": st.integers(1, 2),
        "exclude": st.sampled_from([["u0", "u3"], None]),
        "seed": st.integers(0, 2**40),
    }
)


def corpus_of(folder, size, seed=0):
    rng = np.random.default_rng(seed)
    fields = {
        "text": ["a" * count for count in rng.integers(1, 30, size)],
        "label": rng.choice(["x", "y"], size).tolist(),
    }
    return tad.open_corpus(write_spans(folder, rng.integers(100, 4000, size), **fields))


def sizes_of(batch):
    rows, width = batch["inputs"].shape[:2]
    real = batch["input_lengths"] * batch["weight"]
    return [rows, width, rows * width, real.max(), real.sum(), batch["text"].shape[1], batch["text_lengths"].max()]


@pytest.mark.slow
@settings(max_examples=5)
@given(size=st.integers(6, 80), options=OPTIONS)
def test_the_plan_is_the_batches_and_the_largest_bound_them(tmp_path_factory, size, options):
    corpus = corpus_of(tmp_path_factory.mktemp("spans"), size, options["seed"])
    labels = {"text": tad.Characters("a"), "label": tad.Classes(["x", "y"], field="label")}
    if len(options["augment"]) > 1:  # no transcript fits a crop
        labels, options = labels | {"text": tad.Audio()}, options | {"label_buckets": 1}
    pipeline = tad.Pipeline(corpus, labels=labels, rank=options["num_ranks"] - 1, **options)
    largest = list(pipeline.largest_batches().as_numpy_iterator())
    assert len(largest) <= 5
    assert options["exclude"] or all(batch["weight"].any() for batch in largest)
    bound = np.max([*map(sizes_of, largest)], axis=0)
    for epoch in (0, 1, 7):
        real, plan = batches(pipeline, epoch), pipeline.plan(epoch)
        assert plan["step"].tolist() == [step for step, batch in enumerate(real) for _ in batch["index"]]
        for key in ("index", "speed", "weight", "input_lengths", "text_lengths", "label_lengths"):
            assert plan[key].tolist() == np.concatenate([batch[key] for batch in real]).tolist()
        assert (np.array([sizes_of(batch) for batch in real]) <= bound).all()
        assert not np.any([len(batch["index"]) % options["rows_multiple_of"] for batch in real + largest])


def test_the_longest_input_is_that_of_the_slowest_draws(tmp_path):
    augment = [tad.Speed(0.8, 1.2, probability=0.5), tad.TimeStretch(0.9, 1.1)]
    pipeline = tad.Pipeline(tad.open_corpus(write_spans(tmp_path, [648, 300])), speeds=SPEEDS, augment=augment)
    assert max(batch["input_lengths"].numpy().max() for batch in pipeline.largest_batches()) == 1000


def test_batch_sizes_are_the_most_that_fit_with_the_longest_inputs_and_labels(tmp_path):
    corpus = corpus_of(tmp_path, 80)
    options = {"speeds": SPEEDS, "labels": tad.Characters("a"), "boundaries": [0.001, 0.1, 0.2, 0.3]}

    def step(batch):
        if np.prod(batch["inputs"].shape) * batch["labels"].shape[1] > 1_000_000:
            raise tf.errors.ResourceExhaustedError(None, None, "OOM")

    pipeline = tad.Pipeline(corpus, **options)
    sizes = tad.fit_batch_sizes(pipeline, step)
    lengths = np.floor(corpus.num_samples / np.array(SPEEDS)[:, None] + 0.5)
    labels = np.array([len(text) for text in corpus.texts])
    most = [1_000_000 // (lengths[lengths <= n].max() * labels[lengths[2] <= n].max()) for n in (1600, 3200, 4800)]
    assert sizes == [most[0], *most]
    for batch in tad.Pipeline(corpus, batch_size=sizes, **options).epoch(0):
        step(batch)

    assert tad.fit_batch_sizes(pipeline, lambda batch: None, max_rows=11) == [11] * 4
    for error, words in ((RuntimeError("CUDA out of memory"), "on 1 row"), (RuntimeError("a bug"), "a bug")):

        def fail(batch, error=error):
            raise error

        with pytest.raises((MemoryError, RuntimeError), match=words):
            tad.fit_batch_sizes(pipeline, fail)


def test_a_step_is_explained_well_enough_to_make_its_rows_again(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [800, 1600, 2400, 3200]))
    pipeline = tad.Pipeline(corpus, augment=[tad.Gain(-9, 9, probability=0.6)], batch_size=2, num_buckets=1)
    for step, batch in enumerate(batches(pipeline, 2)):
        for row, index, inputs in zip(pipeline.explain(2, step), batch["index"], batch["inputs"], strict=True):
            assert (row["id"], row["file"]) == (f"u{index}", str(tmp_path / "long.wav"))
            assert row["span"] == pytest.approx((0, 0.05 * (index + 1)))
            gain = row["augment"]["Gain"]
            expected = corpus[int(index)].samples()[:, 0] * (10 ** (gain["db"] / 20) if gain["applied"] else 1)
            np.testing.assert_allclose(inputs[: row["input_lengths"]], expected, atol=1e-5)


@pytest.mark.parametrize("excluded", ["u0", "u1"])
def test_the_largest_batches_bound_those_of_excluded_rows(tmp_path, excluded):
    corpus = tad.open_corpus(write_spans(tmp_path, [100, 900]))
    pipeline = tad.Pipeline(corpus, exclude=excluded, fixed_shapes=True)
    assert max(batch["inputs"].shape[1] for batch in pipeline.largest_batches()) == 900
