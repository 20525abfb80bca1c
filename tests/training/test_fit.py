import time

import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import batches, write_manifest
from tensorflow.python.framework import config

import tfaudio_data as tad

LENGTHS = np.random.default_rng(0).integers(2000, 8000, 25)


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_manifest(tmp_path, LENGTHS))


class Recorder(keras.Model):
    """Its logs are a checksum of the batch."""

    def call(self, batch):
        return batch["speed"]

    def train_step(self, batch):
        return {"checksum": checksum(batch)}


def checksum(batch):
    return tf.reduce_sum(tf.cast(batch["index"] ** 2, tf.float32) * tf.round(10 * batch["speed"]))


def model_of(outputs_of):
    inputs = {
        "inputs": keras.Input((None, 80), name="inputs"),
        "input_lengths": keras.Input((), dtype="int32", name="input_lengths"),
    }
    return keras.Model(inputs, outputs_of(inputs["inputs"], inputs["input_lengths"]))


def ctc_model():
    keras.utils.set_random_seed(0)
    return model_of(lambda x, lengths: tad.CTCOutput()(keras.layers.Dense(4)(x / 10), lengths))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("initial_epoch", "jit_compile", "device"),
    [(0, False, None), (3, False, None), (1, True, None), (2, False, "CPU:1")],
)
def test_each_keras_epoch_is_that_epoch_of_the_pipeline(corpus, initial_epoch, jit_compile, device, capsys):
    pipeline = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), batch_seconds=2, num_buckets=2, fixed_shapes=jit_compile)
    seen, model = [], Recorder()
    model.compile(jit_compile=jit_compile)
    record = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: seen.append((step, float(logs["checksum"])))
    )
    args = pipeline.fit_args([record], lambda batch: batch, device=device)
    for _ in range(2):  # the arguments can be used again
        seen.clear()
        model.fit(**args, initial_epoch=initial_epoch, epochs=initial_epoch + 3, verbose=2)
        epochs = range(initial_epoch, initial_epoch + 3)
        expected = [(step, float(checksum(batch))) for e in epochs for step, batch in enumerate(batches(pipeline, e))]
        assert sorted(seen, key=lambda pair: pair[0]) == sorted(expected, key=lambda pair: pair[0])
    assert capsys.readouterr().out.count(f"{pipeline.steps_per_epoch}/{pipeline.steps_per_epoch} - ") == 6


def test_fit_args_prefetches_to_the_gpu_where_there_is_one(corpus, monkeypatch):
    if not tf.config.list_logical_devices("GPU"):
        devices = tf.config.list_logical_devices
        monkeypatch.setattr(
            tf.config, "list_logical_devices", lambda kind=None: devices()[1:] if kind == "GPU" else devices()
        )
    (inputs,) = next(iter(tad.Pipeline(corpus).fit_args()["x"]))
    assert inputs["inputs"].backing_device.endswith(tf.config.list_logical_devices("GPU")[0].name)


@pytest.mark.thorough
@pytest.mark.parametrize("jit_compile", [False, True])
def test_ctc_trains_with_validation_and_filler_rows(corpus, decoder, jit_compile):
    options = {
        "features": tad.LogMel(80),
        "labels": tad.Characters("abc"),
        "num_buckets": 1,
        "batch_size": 10,
        "decoder": decoder,
    }
    train = tad.Pipeline(corpus, speeds=(0.9, 1.1), fixed_shapes=True, **options)
    dev = tad.Pipeline(corpus, shuffle=False, fixed_shapes=True, **options)
    model = ctc_model()
    model.compile(keras.optimizers.SGD(0.01, clipnorm=1.0), tad.CTCLoss(), jit_compile=jit_compile)
    losses = model.fit(**train.fit_args(validation=dev), epochs=4, verbose=0).history["val_loss"]
    assert 0 < losses[-1] < losses[0]
    assert model.evaluate(dev.keras_dataset(), verbose=0) == pytest.approx(losses[-1], rel=1e-5)


@pytest.mark.parametrize("fixed_shapes", [False, True])
def test_predictions_are_matched_to_ids(corpus, fixed_shapes):
    pipeline = tad.Pipeline(corpus, features=tad.LogMel(80), batch_size=4, num_buckets=3, fixed_shapes=fixed_shapes)
    model = model_of(lambda x, lengths: keras.ops.cast(lengths, "float32") + 0 * keras.ops.sum(x, (1, 2)))
    frames = 1 + (LENGTHS - 400) // 160
    assert pipeline.predict(model) == dict(zip(corpus.ids, frames, strict=True))
    index = np.concatenate(pipeline.batch_indices())
    np.testing.assert_array_equal(
        model.predict(pipeline.keras_dataset(), verbose=0)[index >= 0], frames[index[index >= 0]]
    )


@pytest.mark.thorough
@pytest.mark.parametrize("slow", ["data", "model"])
def test_data_wait_tells_a_slow_pipeline_from_a_slow_model(corpus, slow):
    def pause(value):
        return tf.ensure_shape(tf.numpy_function(lambda x: (time.sleep(0.1), x)[1], [value], tf.float32), [None])

    class Model(Recorder):
        def train_step(self, batch):
            return {"total": tf.reduce_sum(pause(batch["speed"]) if slow == "model" else batch["speed"])}

    model, pipeline = Model(), tad.Pipeline(corpus, batch_size=2, num_buckets=1)
    model.compile(jit_compile=False)
    args = pipeline.fit_args(
        [tad.DataWait()], lambda batch: {"speed": pause(batch["speed"]) if slow == "data" else batch["speed"]}
    )
    shares = model.fit(**args, epochs=2, verbose=0).history["data_wait"]
    assert [round(share) for share in shares] == [slow == "data"] * 2


@pytest.mark.thorough
def test_training_under_op_determinism_repeats_itself_and_still_tells_the_wait(corpus, request):
    request.addfinalizer(config.disable_op_determinism)
    tf.config.experimental.enable_op_determinism()
    pipeline = tad.Pipeline(corpus, speeds=(0.9, 1.1), batch_size=9, num_buckets=1)
    model = Recorder()
    model.compile(jit_compile=False)
    history = model.fit(**pipeline.fit_args([tad.DataWait()], lambda batch: batch), epochs=2, verbose=0).history
    assert all(0 <= share <= 1 for share in history["data_wait"])
    expected = [float(checksum(batches(pipeline, epoch)[-1])) for epoch in range(2)]
    assert (
        model.fit(pipeline.dataset(lambda batch: batch), epochs=2, shuffle=False, verbose=0).history["checksum"]
        == expected
    )
    assert history["checksum"] == expected
