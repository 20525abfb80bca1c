"""Train a recogniser with CTC and an attention decoder, on any back end of Keras: attention_decoder.py TRAIN DEV."""

import argparse

import keras
import numpy as np
from keras import layers, ops

import tfaudio_data as tad

UNITS, BINS = 64, 40


class Places(layers.Layer):
    """Adds sinusoids of each place, counted in units of `scale`."""

    def __init__(self, scale=1.0, **options):
        super().__init__(**options)
        self.rates = np.geomspace(2, 0.05, UNITS // 2, dtype="float32") / scale

    def call(self, x):
        angles = ops.arange(ops.shape(x)[1], dtype="float32")[:, None] * self.rates
        return x + ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=1)


class Attend(layers.Layer):
    """Attention to the frames within each row's length."""

    def __init__(self, **options):
        super().__init__(**options)
        self.attention = layers.MultiHeadAttention(2, UNITS // 2)

    def call(self, queries, frames, lengths):
        inside = ops.arange(ops.shape(frames)[1], dtype="int32") < lengths[:, None, None]
        return queries + self.attention(queries, frames, attention_mask=inside)


def build_model():
    features = keras.Input((None, BINS), name="inputs")
    lengths = keras.Input((), dtype="int32", name="input_lengths")
    said = keras.Input((None,), dtype="int32", name="words_inputs")
    x = features
    for stride in (2, 2, 1):
        x = layers.ReLU()(layers.LayerNormalization()(layers.Conv1D(UNITS, 5, stride, padding="same")(x)))
    frames = (lengths + 3) // 4
    y = Places()(layers.Embedding(len(words), UNITS)(said))
    y = layers.Conv1D(UNITS, 3, padding="causal")(y) + y
    y = layers.Dense(UNITS, "relu")(layers.LayerNormalization()(Attend()(y, Places(4)(x), frames)))
    outputs = {
        "ctc": tad.CTCOutput(name="ctc")(layers.Dense(len(characters))(x), frames),
        "words": layers.Dense(len(words), name="words")(y),
    }
    return keras.Model({"inputs": features, "input_lengths": lengths, "words_inputs": said}, outputs)


def greedy_search(model, inputs):
    """Fills in one label after another, in an array of one shape."""
    said = np.zeros((len(inputs["inputs"]), longest), np.int32)
    said[:, 0] = words.start
    for place in range(1, longest):
        said[:, place] = model.predict_on_batch(inputs | {"words_inputs": said})["words"][:, place - 1].argmax(axis=1)
        if (said == words.end).any(axis=1).all():
            break
    return said


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("dev")
parser.add_argument("--epochs", type=int, default=15)
args = parser.parse_args()

corpus = tad.open_corpus(args.train)
characters = tad.Characters.from_corpus(corpus)
words, longest = tad.DecoderLabels(characters), 2 + max(map(len, corpus.texts))
shared = {"features": tad.LogMel(BINS, normalize="utterance"), "labels": {"ctc": characters, "words": words}}
shared |= {"fixed_shapes": True, "num_buckets": 1, "batch_size": 16}
train = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), **shared)
dev = tad.Pipeline(tad.open_corpus(args.dev), shuffle=False, **shared)

keras.utils.set_random_seed(0)
model = build_model()
losses = {"ctc": tad.CTCLoss(), "words": keras.losses.SparseCategoricalCrossentropy(from_logits=True)}
model.compile(keras.optimizers.Adam(3e-3), losses, loss_weights={"ctc": 0.1, "words": 1.0})
callbacks = [
    tad.ErrorRate(dev, words.decode, "character", predict=greedy_search),
    keras.callbacks.EarlyStopping("val_cer", patience=5, restore_best_weights=True),
]
model.fit(**train.fit_args(callbacks), epochs=args.epochs, verbose=2)
