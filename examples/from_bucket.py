"""Train a CTC model straight from a bucket: from_bucket.py 's3://speech/train/shard-{000..127}.tar'."""

import argparse
import json

import keras

import tfaudio_data as tad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url")
parser.add_argument("--storage-options", type=json.loads, help='such as {"anon": true}; by default the usual settings')
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()

corpus = tad.open_corpus(args.url, storage_options=args.storage_options)
characters = tad.Characters.from_corpus(corpus)
train = tad.Pipeline(corpus, features=tad.LogMel(80), labels=characters)

features = keras.Input((None, 80), name="inputs")
lengths = keras.Input((), dtype="int32", name="input_lengths")
hidden = keras.layers.Conv1D(128, 11, padding="same", activation="relu")(keras.layers.LayerNormalization()(features))
logits = keras.layers.Dense(len(characters))(hidden)
model = keras.Model({"inputs": features, "input_lengths": lengths}, tad.CTCOutput()(logits, lengths))
model.compile("adam", tad.CTCLoss(), jit_compile=False)
model.fit(**train.fit_args(), epochs=args.epochs, verbose=2)
