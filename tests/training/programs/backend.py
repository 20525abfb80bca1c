"""Checks Keras on the back end that KERAS_BACKEND names, and prints what all back ends have to agree on."""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import tfaudio_data as tad

tad.keep_off_gpu()
corpus, folder = tad.open_corpus(sys.argv[1]), Path(sys.argv[2])
characters, backend = tad.Characters("abc"), keras.backend.backend()
options = {"labels": characters, "num_buckets": 1, "batch_size": 4, "fixed_shapes": True}
train = tad.Pipeline(corpus, augment=[tad.Gain(-20, 0)], **options)
dev = tad.Pipeline(corpus, shuffle=False, **options)


def ctc_model():
    """With its front end inside, and a stride that leaves the shortest utterance too few frames."""
    waveforms, lengths = keras.Input((None,), name="inputs"), keras.Input((), dtype="int32", name="input_lengths")
    features, frames = tad.FrontEndLayer(tad.LogMel(8), masking=False)(waveforms, lengths)
    outputs = tad.CTCOutput()(keras.layers.Conv1D(4, 1, strides=2)(features), (frames + 1) // 2)
    model = keras.Model({"inputs": waveforms, "input_lengths": lengths}, outputs)
    model.set_weights([np.random.default_rng(0).normal(0, 0.05, each.shape) for each in model.get_weights()])
    model.compile(keras.optimizers.SGD(1e-3), tad.CTCLoss(), jit_compile=backend == "jax")
    return model


def fit(model, name, *callbacks):
    backup = keras.callbacks.BackupAndRestore(str(folder / name), save_freq=1)
    arguments = train.fit_args([backup, *callbacks], validation=dev)
    return model.fit(**arguments, epochs=2, verbose=0).history


class Kill(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        if int(self.model.optimizer.iterations.numpy()) == train.steps_per_epoch + 1:
            raise KeyboardInterrupt


model, stopped = ctc_model(), ctc_model()
history = fit(model, "whole", tad.ErrorRate(dev, characters.decode_ctc, "character"), tad.DataWait())
assert all(0 <= share <= 1 for share in history.pop("data_wait"))
with pytest.raises(KeyboardInterrupt):
    fit(stopped, "stopped", Kill())
stopped.set_weights([0 * each for each in stopped.get_weights()])
fit(stopped, "stopped")
for pair in zip(model.get_weights(), stopped.get_weights(), strict=True):
    assert np.isfinite(pair[0]).all()
    np.testing.assert_array_equal(*pair)

model.save(folder / "model.keras")
outputs, loaded = dev.predict(model), dev.predict(keras.models.load_model(folder / "model.keras"))
assert list(outputs) == list(corpus.ids)
np.testing.assert_allclose(list(loaded.values()), list(outputs.values()), atol=1e-5)


def classify():
    """A Sequential model on `dataset()`, with filler, class weights and a plain metric."""
    classes = tad.Classes.from_corpus(corpus, field="speaker")
    clips = tad.Pipeline(corpus, augment=[tad.RandomCrop(0.03)], **options | {"labels": classes})
    model = keras.Sequential([keras.Input((480,)), keras.layers.Dense(2, "softmax", kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model.fit(clips.dataset(), epochs=3, class_weight={0: 2.0, 1: 0.5}, shuffle=False, verbose=0).history


classified = classify()
if backend == "jax":
    import jax

    # Three devices do not divide four rows.
    with keras.distribution.DataParallel(devices=jax.devices()[:3]).scope():
        for name, values in classify().items():
            assert values == pytest.approx(classified[name], rel=1e-4)

if backend != "tensorflow":
    for ours, plain in zip(dev.batches(0, as_type=backend), dev.batches(0), strict=True):
        assert all(keras.ops.is_tensor(ours[name]) and np.array_equal(ours[name], plain[name]) for name in plain)

results = history | {f"classifier_{name}": values for name, values in classified.items()}
print(json.dumps(results | {"output": np.exp(outputs["u1"]).ravel().tolist()}))
