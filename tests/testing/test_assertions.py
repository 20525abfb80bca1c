"""Each assertion passes on a sound pipeline, and fails on one with the fault that it is for."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import tfaudio_data as tad
from tfaudio_data import testing

SPEEDS = (0.9, 1.0, 1.1)
SIZE = 60


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFAUDIO_DATA_CACHE", str(tmp_path_factory.mktemp("cache")))
        return testing.make_corpus(tmp_path_factory.mktemp("corpus"), num_utterances=SIZE, max_seconds=0.5)


def build(corpus, **options):
    return tad.Pipeline(corpus, **{"speeds": SPEEDS, "batch_seconds": 2, "num_buckets": 3} | options)


@pytest.fixture(scope="module")
def train(corpus):
    return build(corpus, features=tad.LogMel(20))


@pytest.fixture(scope="module")
def ranks(corpus):
    return [build(corpus, rank=rank, num_ranks=2, sub_epochs=2) for rank in range(2)]


def fails(message):
    return pytest.raises(AssertionError, match=message)


def by_hand(order_seed, speed_seed, rank=0, num_ranks=1, per_utterance=False):
    """A loader of one's own. The seeds are functions of the epoch."""

    def epoch(number):
        index = np.random.default_rng(order_seed(number)).permutation(SIZE)
        speed = np.random.default_rng(speed_seed(number)).choice(SPEEDS, SIZE)
        index = index[rank::num_ranks]
        rows = {"index": index, "speed": speed[index] if per_utterance else speed[: len(index)]}
        return tf.data.Dataset.from_tensor_slices(rows).batch(5)

    return epoch


def test_each_utterance_once(corpus, train, ranks):
    testing.assert_each_utterance_once(train)
    testing.assert_each_utterance_once(ranks, epoch=3)
    epoch = train.epoch(0)
    with fails(r"of 60 utterances are missing:\n  index \d+ 100\d-0-"):
        testing.assert_each_utterance_once(epoch.unbatch().padded_batch(7, drop_remainder=True), corpus)
    with fails("are repeated"):
        testing.assert_each_utterance_once(epoch.concatenate(epoch.take(1)), corpus)
    with fails("60 of 60 utterances are missing"):
        testing.assert_each_utterance_once(epoch.map(lambda batch: batch | {"weight": 0 * batch["weight"]}), SIZE)
    with fails("1 of 59 utterances are not expected"):
        testing.assert_each_utterance_once(epoch, range(1, SIZE))
    with fails("are missing"):
        testing.assert_each_utterance_once(ranks[:1])
    with pytest.raises(ValueError, match="never ends"):
        testing.assert_each_utterance_once(epoch.repeat(), corpus)


def test_deterministic(corpus, train):
    def noisy(batch):
        return batch | {"inputs": batch["inputs"] + tf.random.normal([])}

    testing.assert_deterministic(lambda threads: build(corpus, threads=threads))
    testing.assert_deterministic(lambda x: x + tf.random.stateless_normal([3], [1, 2]), np.ones(3, np.float32))
    tf.random.set_seed(5)  # which must not hide the fault
    try:
        first = tf.random.normal([])
        with fails(r"Two runs differ at \[0, 'inputs'\]"):
            testing.assert_deterministic(lambda: train.epoch(0).map(noisy))
        assert tf.random.normal([]) == first
    finally:
        tf.random.set_seed(None)
    with fails("Two runs differ"):
        testing.assert_deterministic(
            lambda threads: tf.data.Dataset.range(3).interleave(lambda _: tf.data.Dataset.range(2), threads)
        )


def test_independent_across_epochs(train, ranks):
    testing.assert_independent_across_epochs(train)
    testing.assert_independent_across_epochs(ranks[0])
    testing.assert_independent_across_epochs(by_hand(lambda e: e, lambda e: [e, 1]), num_passes=4)
    with fails("same order"):
        testing.assert_independent_across_epochs(lambda epoch: train.epoch(0))
    with fails('same "speed" in passes 0 and 1: 60 of 60'):
        testing.assert_independent_across_epochs(by_hand(lambda e: e, lambda e: 9, per_utterance=True))
    with fails('same sequence of "speed"'):
        testing.assert_independent_across_epochs(by_hand(lambda e: e, lambda e: 9))
    frozen = by_hand(lambda e: e, lambda e: e)
    with fails("augmentation repeats"):
        testing.assert_independent_across_epochs(
            lambda e: frozen(e).map(lambda b: b | {"inputs": b["index"]}), "inputs"
        )


def test_a_hook_with_a_seed_of_its_own_is_not_independent_across_epochs(corpus):
    def hook(waveform, sample_rate, rng):
        return waveform * np.random.default_rng(0).uniform()

    with fails("augmentation repeats"):
        testing.assert_independent_across_epochs(build(corpus, augment=[hook]))


def test_independent_across_ranks(ranks):
    def loaders(speed_seed):
        return [by_hand(lambda e: e, lambda e, rank=rank: speed_seed(e, rank), rank, 2) for rank in range(2)]

    testing.assert_independent_across_ranks(ranks)
    testing.assert_independent_across_ranks(loaders(lambda epoch, rank: [epoch, rank, 1]))
    with fails(r"share \d+ utterance"):
        testing.assert_independent_across_ranks([ranks[0], ranks[0]])
    with fails("Rank 0 in pass 0 and rank 1 in pass 0 draw the same"):
        testing.assert_independent_across_ranks(loaders(lambda epoch, rank: epoch))
    with fails("Rank 0 in pass 1 and rank 1 in pass 0 draw the same"):
        testing.assert_independent_across_ranks(loaders(lambda epoch, rank: epoch + rank))


def test_within_batch_budget(train, ranks):
    testing.assert_within_batch_budget(train)
    testing.assert_within_batch_budget(ranks[0])
    with fails("rows of .* frames, but batch_seconds=2"):
        testing.assert_within_batch_budget(train.epoch(0).unbatch().padded_batch(9), 2, features=train.features)
    with fails("batch_size is 2"):
        testing.assert_within_batch_budget(train, batch_size=2)

    def one_batch(*shape):
        return tf.data.Dataset.from_tensors({"inputs": tf.zeros(shape)})

    testing.assert_within_batch_budget(one_batch(2, 8000), 1)
    testing.assert_within_batch_budget(one_batch(1, 99000), 1)
    testing.assert_within_batch_budget(one_batch(2, 51, 3), 1, features=0.01)
    for shape, options in (
        ((2, 8001), {}),
        ((2, 52, 3), {"features": 0.01}),
        ((2, 49, 3), {"features": train.features}),
    ):
        with fails("allows so many rows only"):
            testing.assert_within_batch_budget(one_batch(*shape), 1, **options)


def test_serializable(train, kernels):
    def in_python(x):
        return tf.numpy_function(np.negative, [x], x.dtype)

    testing.assert_serializable(train)
    testing.assert_serializable(lambda x, rate: tad.resample(x, rate, 8000), np.ones(99, np.float32), 16000)
    with fails("calls Python"):
        testing.assert_serializable(train.epoch(0).map(lambda batch: in_python(batch["inputs"])))
    with fails("calls Python|cannot be serialized"):
        testing.assert_serializable(tf.data.Dataset.from_generator(lambda: [1], tf.int32))
    with fails("calls Python"):
        testing.assert_serializable(in_python, np.ones(3))


def test_eager_equals_graph():
    batch, calls = {"inputs": np.ones((2, 900), np.float32), "name": "constant"}, itertools.count()
    testing.assert_eager_equals_graph(lambda batch: tad.LogMel(8)(batch["inputs"][0]), batch, atol=1e-3)
    with fails("Eager and graph differ: 1800 of 1800 values differ, by up to 1"):
        testing.assert_eager_equals_graph(lambda batch: batch["inputs"] + next(calls), batch)
    with fails("Eager and graph differ: one is float32"):
        testing.assert_eager_equals_graph(lambda batch: batch["inputs"][: batch["inputs"].shape[0] or 1], batch)
    with fails("cannot be traced"):
        testing.assert_eager_equals_graph(lambda batch: batch["inputs"].numpy(), batch)
    assert not tf.config.functions_run_eagerly()


def test_export_equals_training(train, tmp_path):
    testing.assert_export_equals_training(train)
    tad.export(tad.LogMel(20, floor=1e-2), tmp_path / "old", lengths=True, input_rate=48000)
    testing.assert_export_equals_training(tad.LogMel(20, floor=1e-2), tmp_path / "old")
    with fails("Training and the export differ on waveform 0: .* values differ"):
        testing.assert_export_equals_training(train, tmp_path / "old")
    with fails("Training and the export differ"):
        testing.assert_export_equals_training(lambda x: tad.LogMel(20, floor=1e-2)(x)[::2], tmp_path / "old")
