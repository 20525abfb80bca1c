"""The speed of `Pipeline.batches` as a share of the dataset's own: backends.py CORPUS.

A machine's speed drifts by more within an epoch than the kinds differ. So they take turns at a few batches of one
stream, in changing order, and a share is the median of those within each turn, with its standard error. The
second line is steadier: the share that follows from the CPU time that each kind adds to the thread of the loop.
"""

import argparse
import importlib.util
import time
from itertools import islice

import numpy as np

import tfaudio_data as tad
from tfaudio_data.training.batches import Batches


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.thread_time(), time.process_time()])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--turns", type=int, default=55)
parser.add_argument("--batches", type=int, default=10, help="of each kind in a turn")
args = parser.parse_args()

corpus, rng = tad.open_corpus(args.corpus), np.random.default_rng(0)
kinds = ["dataset", "numpy", *filter(importlib.util.find_spec, ("torch", "jax"))]

for features in ("logmel", None):
    labels = tad.Characters.from_corpus(corpus)
    pipeline = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), features=features, labels=labels)
    stream = (batch for epoch in range(2**31) for batch in pipeline.epoch(epoch))
    speeds, in_loop, in_all = np.zeros((3, args.turns + 1, len(kinds)))
    for turn in range(args.turns + 1):  # the first warms up
        for number in rng.permutation(len(kinds)):
            some, size = islice(stream, args.batches), 0
            batches, start = Batches(some, kinds[number]) if number else some, clocks()
            for batch in batches:
                if kinds[number] == "jax":
                    batch["inputs"].block_until_ready()
                size += batch["inputs"].shape[0] * batch["inputs"].shape[1]
            seconds, in_loop[turn, number], in_all[turn, number] = clocks() - start
            speeds[turn, number] = size / seconds
    stream.close()
    shares = speeds[1:, 1:] / speeds[1:, :1]
    errors = np.median(rng.choice(shares, (1000, len(shares))), axis=1).std(axis=0)
    told = (f"{k} {s:.0%} ± {e:.0%}" for k, s, e in zip(kinds[1:], np.median(shares, axis=0), errors, strict=True))
    speed = np.median(speeds[1:, 0]) / (100 if features else pipeline.sample_rate)
    print(f"{features or 'waveforms'}: dataset {speed:,.0f} s/s;", ", ".join(told), flush=True)
    added = np.median(in_loop[1:, 1:] - in_loop[1:, :1], axis=0) / np.median(in_all[1:, 0])
    print("  by CPU time:", ", ".join(f"{k} {1 / (1 + a):.1%}" for k, a in zip(kinds[1:], added, strict=True)))
