"""Train on batches that other machines make: train_with_service.py CORPUS HOST:5050.

Start `tfaudio-data serve dispatcher --trusted-network` on HOST first, and
`tfaudio-data serve worker HOST:5050 --trusted-network` on each CPU machine. Whoever reaches them can read their files.
"""

import argparse

from small_classifier import LOSS, build_model

import tfaudio_data as tad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("dispatcher")
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()

corpus = tad.open_corpus(args.corpus)
classes = tad.Classes.from_corpus(corpus)
train = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), features="logmel", labels=classes, num_buckets=4, batch_size=32)
model = build_model(len(classes))
model.compile("adam", LOSS, weighted_metrics=["accuracy"], jit_compile=False)
model.fit(**train.fit_args(service=args.dispatcher), epochs=args.epochs, verbose=2)
