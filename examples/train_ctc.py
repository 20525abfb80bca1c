"""Train a small CTC recogniser and print its error rate after each epoch: train_ctc.py TRAIN DEV."""

import argparse

import keras
from keras import layers

import tfaudio_data as tad


def build_model(num_labels):
    features = keras.Input((None, 80), name="inputs")
    lengths = keras.Input((), dtype="int32", name="input_lengths")
    x = layers.BatchNormalization(momentum=0.9)(features)
    for stride in (2, 2, 1):
        x = layers.Conv1D(96, 5, strides=stride, padding="same")(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    outputs = tad.CTCOutput()(layers.Dense(num_labels)(x), (lengths + 3) // 4)  # the lengths after the strides
    return keras.Model({"inputs": features, "input_lengths": lengths}, outputs)


def report(epoch, logs):
    loss, wait, rate = logs["loss"], logs["data_wait"], logs["val_cer"]
    print(f"epoch {epoch + 1}: loss {loss:.2f}, data wait {wait:.1%}, error rate {rate:.1%}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("dev")
parser.add_argument("--epochs", type=int, default=8)
args = parser.parse_args()

corpus = tad.open_corpus(args.train)
characters = tad.Characters.from_corpus(corpus)
train = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), features=tad.LogMel(80), labels=characters, batch_seconds=40)
dev = tad.Pipeline(tad.open_corpus(args.dev), features=tad.LogMel(80), shuffle=False, num_buckets=4)

keras.utils.set_random_seed(0)
model = build_model(len(characters))
# XLA would compile every batch shape; with it, pass fixed_shapes=True above.
model.compile(keras.optimizers.Adam(2e-3), tad.CTCLoss(), jit_compile=False)
error_rate = tad.ErrorRate(dev, characters.decode_ctc, "character")
callbacks = [tad.DataWait(), error_rate, keras.callbacks.LambdaCallback(on_epoch_end=report)]
model.fit(**train.fit_args(callbacks), epochs=args.epochs, verbose=0)
