"""Train an utterance classifier on the texts as classes: train_classifier.py TRAIN TEST."""

import argparse

import keras
from keras import layers, ops

import tfaudio_data as tad

EPOCHS = 30


class Masked(layers.Layer):
    """Zeroes the padding, so that a prediction does not depend on the batch."""

    def call(self, x, lengths):
        return x * ops.cast(ops.arange(ops.shape(x)[1])[:, None] < lengths[:, None, None], x.dtype)


def mean_over_time(x, lengths):
    return ops.sum(Masked()(x, lengths), axis=1, keepdims=True) / ops.cast(lengths[:, None, None], "float32")


def build_model(num_bins, num_classes):
    features = keras.Input((None, num_bins), name="inputs")
    lengths = keras.Input((), dtype="int32", name="input_lengths")
    x = (features - mean_over_time(features, lengths)) / 4
    for dilation in (1, 2, 4):
        x = layers.Conv1D(96, 5, padding="same", dilation_rate=dilation)(Masked()(x, lengths))
        x = layers.ReLU()(layers.LayerNormalization()(x))
    x = layers.Dropout(0.2)(layers.GlobalMaxPooling1D()(Masked()(x, lengths)))
    return keras.Model({"inputs": features, "input_lengths": lengths}, layers.Dense(num_classes)(x))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("test")
args = parser.parse_args()

corpus = tad.open_corpus(args.train)
rate = min(16000, int(corpus.sample_rates.max()))
classes = tad.Classes.from_corpus(corpus)
shared = {"sample_rate": rate, "features": tad.LogMel(40, sample_rate=rate), "labels": classes, "batch_size": 32}
train = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), num_buckets=4, **shared)
test = tad.Pipeline(tad.open_corpus(args.test), shuffle=False, **shared)

keras.utils.set_random_seed(0)
model = build_model(40, len(classes))
model.compile(
    keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(2e-3, EPOCHS * train.steps_per_epoch)),
    keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    weighted_metrics=["accuracy"],
    jit_compile=False,  # XLA would compile every batch shape; with it, pass fixed_shapes=True above
)
model.fit(**train.fit_args(), epochs=EPOCHS, verbose=2)
print(f"test accuracy: {model.evaluate(test.keras_dataset(), verbose=0, return_dict=True)['accuracy']:.1%}")
