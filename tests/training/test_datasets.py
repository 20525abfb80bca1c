import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import batches, same_batches, write_spans

import tfaudio_data as tad


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(
        write_spans(tmp_path, np.arange(800, 812), label=["cat", "dog", "owl"] * 4, other=["dog", "owl"] * 6)
    )


def indices(dataset):
    return [rows.tolist() for rows in dataset.as_numpy_iterator()]


def test_a_dataset_goes_on_to_the_next_epoch_only_after_its_last_batch(corpus):
    pipeline = tad.Pipeline(corpus, batch_size=6, num_buckets=1)
    dataset = pipeline.dataset(lambda batch: batch["index"], start_epoch=3)
    expected = {epoch: [rows.tolist() for rows in pipeline.batch_indices(epoch)] for epoch in range(3, 7)}
    assert len(dataset) == 2
    for _ in range(2):
        assert next(iter(dataset)).numpy().tolist() == expected[3][0]
    assert indices(dataset) == expected[3]
    assert indices(dataset.take(2)) == expected[4]
    assert indices(dataset.map(tf.identity).repeat(2)) == expected[5] + expected[6]


def test_a_sequential_model_trains_on_each_epoch_of_a_dataset_and_predicts(corpus):
    classes = tad.Classes.from_corpus(corpus, field="label")
    pipeline = tad.Pipeline(corpus, augment=[tad.RandomCrop(0.01)], labels=classes, batch_size=5)
    model = keras.Sequential([keras.Input((160,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.0), "mse", jit_compile=False)
    losses = model.fit(pipeline.dataset(), epochs=3, shuffle=False, verbose=0).history["loss"]
    kernel = model.get_weights()[0][:, 0]
    errors = [np.concatenate([b["inputs"] @ kernel - b["labels"] for b in batches(pipeline, e)]) for e in range(3)]
    assert losses == pytest.approx([np.mean(each**2) for each in errors], rel=1e-5)
    assert list(pipeline.predict(model)) == list(corpus.ids)


@pytest.mark.parametrize("options", [{"speeds": (0.9, 1)}, {"augment": [tad.Gain(-6, 6)]}, {"sub_epochs": 2}])
def test_one_epoch_stands_for_all_only_if_they_are_alike(corpus, options):
    pipeline = tad.Pipeline(corpus, **options)
    with pytest.raises(ValueError, match=rf"through {next(iter(options))}\. Train on fit_args"):
        pipeline.keras_dataset()
    assert same_batches(
        list(pipeline.keras_dataset(lambda batch: batch, epoch=1).as_numpy_iterator()), batches(pipeline, 1)
    )


def test_validation_is_a_whole_pass_with_its_own_targets(corpus):
    train = tad.Pipeline(corpus, labels=tad.Classes(["cat", "dog", "owl", "yak"], field="label"))
    dev = tad.Pipeline(corpus, labels=tad.Classes(["cat", "dog", "owl"], field="other"), sub_epochs=3)
    labels = np.concatenate([labels for _, labels, _ in train.fit_args(validation=dev)["validation_data"]])
    assert sorted(labels) == [1] * 6 + [2] * 6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"labels": tad.Classes(["dog", "owl"], field="other")},
            r"labels.names was \['cat', 'dog', 'owl'\] in training",
        ),
        ({"features": tad.LogMel(40)}, "features.num_bins was 80 in training, and is 40"),
        ({"features": tad.KaldiFbank(80)}, "features was"),
        ({"features": None}, "features was"),
    ],
)
def test_validation_with_other_numbers_or_features_is_refused(corpus, options, cause):
    shared = {"features": tad.LogMel(80), "labels": tad.Classes.from_corpus(corpus, field="label")}
    with pytest.raises(ValueError, match=cause):
        tad.Pipeline(corpus, **shared).fit_args(validation=tad.Pipeline(corpus, **shared | options))


def test_validation_with_another_function_of_the_same_shape_is_refused(corpus):
    train, dev = (tad.Pipeline(corpus, features=lambda x, gain=gain: gain * x[:, None]) for gain in (1.0, 2.0))
    with pytest.raises(ValueError, match="other code or weights"):
        train.fit_args(validation=dev)


def test_the_default_weights_fit_keras_s_losses_for_each_kind_of_target(tmp_path):
    fields = {"tags": ["a,b", "b"], "score": [1.5, 2.5], "states": [[1] * 10, [0, 1] * 10]}
    write_spans(tmp_path, [1600, 3200], **fields)
    (tmp_path / "events.rttm").write_text("".join(f"SPEAKER u{i} 1 0 0.05 <NA> <NA> a <NA> <NA>\n" for i in range(2)))
    corpus = tad.open_corpus(tmp_path / "spans.jsonl", events=tmp_path / "events.rttm")
    targets = {
        "tags": (tad.MultiHot(["a", "b"], field="tags"), None),
        "score": (tad.Floats(field="score"), None),
        "clean": (tad.Audio(), None),
        "frames": (tad.FrameLabels(["a"], hop_seconds=0.02), [5, 10]),
        "states": (tad.Integers(2, field="states", hop_seconds=0.01), [10, 20]),
        "mel": (tad.Audio(features=tad.LogMel(8)), [8, 18]),
    }
    pipeline = tad.Pipeline(
        corpus, labels={name: each for name, (each, _) in targets.items()}, num_buckets=1, shuffle=False
    )
    ((_, labels, weights),) = pipeline.dataset().as_numpy_iterator()
    for name, (_, lengths) in targets.items():
        expected = np.ones(2) if lengths is None else np.arange(lengths[1]) < np.array(lengths)[:, None]
        assert weights[name].tolist() == expected.tolist(), name
        assert weights[name].shape == labels[name].shape[: weights[name].ndim]
