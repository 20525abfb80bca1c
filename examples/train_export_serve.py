"""Train a classifier on the texts as classes, export it with its front end, and serve audio files with it.

train_export_serve.py TRAIN OUT AUDIO...   OUT is a folder, a .tflite file or an .onnx file.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import keras
from keras import layers

import tfaudio_data as tad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("out")
parser.add_argument("audio", nargs="+")
parser.add_argument("--epochs", type=int, default=15)
args = parser.parse_args()

# Train. The native kernel makes the features, normalised with the corpus's own statistics.
corpus = tad.open_corpus(args.train)
rate = min(16000, int(corpus.sample_rates.max()))
classes = tad.Classes.from_corpus(corpus)
plain = tad.Pipeline(corpus, sample_rate=rate, features=tad.KaldiFbank(40, sample_rate=rate))
features = tad.front_end(plain.features, normalize=tad.Statistics.from_pipeline(plain))
train = tad.Pipeline(
    corpus, sample_rate=rate, speeds=(0.9, 1.0, 1.1), features=features, labels=classes, batch_size=32, num_buckets=4
)

keras.utils.set_random_seed(0)
convolutions = [layers.Conv1D(64, 5, strides=stride, padding="same", activation="relu") for stride in (2, 2, 1)]
model = keras.Sequential(
    [keras.Input((None, features.num_bins)), *convolutions, layers.GlobalMaxPooling1D(), layers.Dense(len(classes))]
)
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(keras.optimizers.Adam(2e-3), loss, weighted_metrics=["accuracy"], jit_compile=False)
arguments = train.fit_args(select=lambda batch: (batch["inputs"], batch["labels"], batch["weight"]))
model.fit(**arguments, epochs=args.epochs, verbose=2)

# Export. One graph holds the front end, the statistics and the model.
record = tad.export(train, args.out, model=model)
print(f"exported; it differs from training by {record['max_difference']:.1e} at most", flush=True)

# Serve, in a process that does not import tfaudio_data.
serve = Path(__file__).with_name("serve.py")
subprocess.run([sys.executable, serve, args.out, *args.audio, "--classes", *classes.names], check=True)
