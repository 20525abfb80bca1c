import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import write_spans
from strategies import two_replicas

import tfaudio_data as tad

LOGITS = np.random.default_rng(0).normal(size=(4, 12, 4)).astype(np.float32)
LABELS, LENGTHS = np.array([[1, 1, 2], [3, 0, 0], [0, 0, 0], [0, 0, 0]], np.int32), np.array([12, 5, 3, 1])


def alone(row, count):
    one = slice(row, row + 1)
    return tf.nn.ctc_loss(LABELS[one], LOGITS[one, : LENGTHS[row]], [count], LENGTHS[one], False, blank_index=0)


@pytest.mark.parametrize("last", [lambda x: x, keras.ops.softmax, keras.ops.log_softmax])
def test_the_loss_is_tensorflow_s_on_each_utterance_alone_also_after_a_softmax(last):
    loss = tad.CTCLoss()(LABELS, tad.CTCOutput()(last(LOGITS), LENGTHS), np.array([1, 1, 1, 0], np.float32))
    assert float(loss) == pytest.approx(np.mean([alone(0, 3), alone(1, 1), alone(2, 0)]), rel=1e-5)
    assert float(tad.CTCLoss()(LABELS[:1], last(LOGITS[:1]))) == pytest.approx(float(alone(0, 3)[0]), rel=1e-5)


@pytest.mark.parametrize(("frames", "fits"), [(0, False), (3, False), (4, True)])
def test_a_row_with_too_few_frames_has_a_fixed_loss_and_no_gradient(frames, fits):
    logits = tf.Variable(LOGITS[:1])
    with tf.GradientTape() as tape:
        loss = tad.CTCLoss()(LABELS[:1], tad.CTCOutput()(logits, np.array([frames])))
    assert (float(loss) != 1000) == np.any(tape.gradient(loss, logits)) == fits


@pytest.mark.parametrize("wrap", [lambda loss: loss, tf.function])
def test_a_zero_inside_the_labels_is_refused(wrap):
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="Count the labels from 1"):
        wrap(lambda labels: tad.CTCLoss()(labels, LOGITS[:1]))(tf.constant([[3, 0, 1]]))


def ctc_model():
    keras.utils.set_random_seed(0)
    inputs = {
        "inputs": keras.Input((None, 80), name="inputs"),
        "input_lengths": keras.Input((), dtype="int32", name="input_lengths"),
    }
    model = keras.Model(inputs, tad.CTCOutput()(keras.layers.Dense(5)(inputs["inputs"] / 10), inputs["input_lengths"]))
    model.compile("sgd", tad.CTCLoss(), jit_compile=False)
    return model


def test_a_pipeline_whose_labels_end_in_zero_is_refused_until_select_shifts_them(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [2000] * 2, states=[[1, 0], [2]]))
    pipeline, model = tad.Pipeline(corpus, features="logmel", labels=tad.Integers(3, field="states")), ctc_model()
    with pytest.raises(ValueError, match='"labels" hold a 0'):
        model.fit(**pipeline.fit_args())

    def shifted(batch):
        labels = batch["labels"] + tf.sequence_mask(batch["label_lengths"], dtype=tf.int32)
        return {name: batch[name] for name in ("inputs", "input_lengths")}, labels, batch["weight"]

    assert 0 < model.evaluate(pipeline.keras_dataset(shifted), verbose=0) < 100


@pytest.mark.slow
@pytest.mark.skipif(keras.__version__ == "3.3.3", reason="this Keras logs the first replica's values alone")
def test_the_loss_is_the_same_on_two_replicas(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [2000, 2400, 3000], text=["ab", "b", "ca"]))
    pipeline = tad.Pipeline(corpus, features="logmel", labels=tad.Characters("abc"), num_buckets=1, batch_size=2)
    with two_replicas().scope():
        mirrored = ctc_model()
    one, two = (model.evaluate(pipeline.keras_dataset(), verbose=0) for model in (ctc_model(), mirrored))
    assert two == pytest.approx(one, rel=1e-5)


def test_a_ctc_model_saves_and_loads(tmp_path):
    model, inputs = ctc_model(), {"inputs": np.ones((1, 5, 80)), "input_lengths": np.array([3])}
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    assert isinstance(loaded.loss, tad.CTCLoss)
    np.testing.assert_array_equal(loaded(inputs), model(inputs))
