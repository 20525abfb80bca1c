"""Losses and metrics against NumPy's, over the real rows alone."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import write_spans
from strategies import two_replicas

import tfaudio_data as tad

LENGTHS = np.array([400, 800, 1200, 1600, 2000])
CLASSES = np.array([1, 0, 1, 1, 0])
LOGITS = np.array([1.0, -0.5]) * (LENGTHS[:, None] / 1000) + [-1, 0]
LOSSES = np.logaddexp(*LOGITS.T) - LOGITS[np.arange(5), CLASSES]


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_spans(tmp_path, LENGTHS, label=CLASSES.tolist(), text=["a", "ab", "", "bba", "b"]))


def classifier(learning_rate=0.0, reduction="sum_over_batch_size", **options):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(2)])
    model.set_weights([np.array([[1, -0.5]]), np.array([-1, 0])])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction=reduction)
    model.compile(
        keras.optimizers.SGD(learning_rate), loss, **{"metrics": ["accuracy"], "jit_compile": False, **options}
    )
    return model


def select(batch):
    return tf.cast(batch["input_lengths"][:, None], tf.float32) / 1000, batch["labels"], batch["weight"]


def pipeline_of(corpus, **options):
    return tad.Pipeline(corpus, labels=tad.Classes([0, 1], field="label"), num_buckets=1, **options)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_filler_counts_in_no_loss_or_metric_whichever_way_the_data_comes(corpus, jit_compile, tmp_path):
    pipeline, model = pipeline_of(corpus, batch_size=4, fixed_shapes=True), classifier(jit_compile=jit_compile)
    expected = {"loss": LOSSES.mean(), "accuracy": np.mean(LOGITS.argmax(axis=1) == CLASSES)}
    model.evaluate(np.ones((4, 1)), np.ones(4), verbose=0)  # its step is traced already
    assert model.evaluate(pipeline.keras_dataset(select), verbose=0, return_dict=True) == pytest.approx(expected)
    history = model.fit(**pipeline.fit_args(select=select, validation=pipeline), verbose=0).history
    assert {name: history[name][0] for name in expected} == pytest.approx(expected)
    assert {name: history[f"val_{name}"][0] for name in expected} == pytest.approx(expected)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    assert loaded.fit(pipeline.dataset(select), shuffle=False, verbose=0).history["loss"] == pytest.approx(
        [LOSSES.mean()]
    )


@pytest.mark.parametrize(
    ("mirrored", "reduction"), [(False, "sum_over_batch_size"), (False, "sum"), (True, "sum_over_batch_size")]
)
def test_a_step_with_filler_and_class_weights_is_keras_s_step_without_filler(corpus, mirrored, reduction):
    if mirrored and keras.__version__ == "3.3.3":
        pytest.skip("this Keras logs the first replica's values alone")
    strategy = two_replicas() if mirrored else tf.distribute.get_strategy()
    with strategy.scope():
        model = classifier(0.1, reduction)
    pipeline, options = pipeline_of(corpus, batch_size=8), {"class_weight": {0: 0.5, 1: 3.0}, "verbose": 0}
    if not mirrored:
        pipeline = pipeline_of(corpus, batch_size=8, on_error="skip")

    def with_filler(batch):
        return select(batch) if mirrored else tuple(tf.concat([each, 0 * each[:2]], 0) for each in select(batch))

    ours = model.fit(**pipeline.fit_args(select=with_filler), **options).history
    plain = classifier(0.1, reduction)
    theirs = plain.fit(LENGTHS[:, None] / 1000, CLASSES, **options).history
    assert {name: values[0] for name, values in ours.items()} == pytest.approx(
        {name: values[0] for name, values in theirs.items()}
    )
    for pair in zip(model.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-5)


def test_a_select_that_drops_the_weight_is_refused_where_there_may_be_filler(corpus):
    def pair(batch):
        return select(batch)[:2]

    assert classifier().evaluate(pipeline_of(corpus).keras_dataset(pair), verbose=0)[0] == pytest.approx(LOSSES.mean())
    with pytest.raises(ValueError, match="Let `select` give the weight too"):
        classifier().fit(**pipeline_of(corpus).fit_args(select=pair, validation=pipeline_of(corpus, fixed_shapes=True)))


def test_joint_ctc_and_attention_score_no_padding_by_default(corpus):
    characters = tad.Characters("ab")
    labels = {"ctc": characters, "words": tad.DecoderLabels(characters, pad=-100)}
    inputs = {
        "inputs": keras.Input((None, 80), name="inputs"),
        "input_lengths": keras.Input((), dtype="int32", name="input_lengths"),
        "words_inputs": keras.Input((None,), dtype="int32", name="words_inputs"),
    }
    table = np.random.default_rng(0).normal(size=(5, 5))
    outputs = {
        "ctc": tad.CTCOutput(name="ctc")(keras.layers.Dense(3)(inputs["inputs"]), inputs["input_lengths"]),
        "words": keras.layers.Embedding(5, 5, name="words", embeddings_initializer=keras.initializers.Constant(table))(
            inputs["words_inputs"]
        ),
    }
    model = keras.Model(inputs, outputs)
    losses = {"ctc": tad.CTCLoss(), "words": keras.losses.SparseCategoricalCrossentropy(from_logits=True)}
    model.compile(keras.optimizers.SGD(0.0), losses, metrics={"words": "accuracy"}, jit_compile=False)
    pipeline = tad.Pipeline(corpus, features="logmel", labels=labels, num_buckets=1)
    logs = {name: values[0] for name, values in model.fit(**pipeline.fit_args(), verbose=0).history.items()}
    rows = [[3, *characters.encode(text), 4] for text in corpus.texts]
    given, said = (np.concatenate([row[part] for row in rows]) for part in (slice(-1), slice(1, None)))
    loss = np.mean(np.log(np.exp(table[given]).sum(axis=1)) - table[given, said])
    assert logs["words_accuracy"] == pytest.approx(np.mean(table[given].argmax(axis=1) == said))
    assert logs.get("words_loss", loss) == pytest.approx(loss)  # older versions log only the sum


def test_metrics_over_frames_and_classes_do_not_depend_on_the_batches(corpus):
    def framed(batch):
        inside = tf.sequence_mask(batch["input_lengths"] // 400, dtype=tf.float32)
        said = tf.cast(batch["labels"], tf.float32)[:, None, None] * tf.ones_like(inside)[:, :, None] * [1, 1, 1]
        return said, tf.ones_like(said), inside * batch["weight"][:, None]

    model = keras.Sequential([keras.Input((None, 3)), keras.layers.Activation("linear")])
    model.compile(loss="mae", metrics=["binary_accuracy", keras.metrics.Recall(name="recall")], jit_compile=False)
    logs = model.evaluate(pipeline_of(corpus, batch_size=2).keras_dataset(framed), verbose=0, return_dict=True)
    right = np.average(CLASSES, weights=LENGTHS)
    assert logs == pytest.approx({"loss": 1 - right, "binary_accuracy": right, "recall": right})
