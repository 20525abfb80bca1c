"""The cost of each front end, natively and in stock ops, on one core: front_ends.py [--repeats N]."""

import argparse
import time

import numpy as np
import tensorflow as tf

import tfaudio_data as tad
from tfaudio_data.frontends.names import NAMES

ROWS, SECONDS = 16, 12

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--repeats", type=int, default=30)
args = parser.parse_args()
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)

waveforms = tf.constant(np.random.default_rng(0).normal(0, 0.1, (ROWS, SECONDS * 16000)), tf.float32)
lengths = tf.fill([ROWS], SECONDS * 16000)
front_ends = {name: tad.front_end(name) for name in NAMES if name != "waveform"}
front_ends["logmel, normalised by utterance"] = tad.LogMel(normalize="utterance")
front_ends["logmel, normalised globally"] = tad.LogMel(normalize=tad.Statistics([-5] * 80, [3] * 80))
functions = {name: [tf.function(each.batch), tf.function(each.stock_batch)] for name, each in front_ends.items()}

# The repeats are interleaved, so that a slow moment costs all alike. The first one traces.
seconds = np.zeros((args.repeats + 1, len(functions), 2))
for repeat, row, column in np.ndindex(seconds.shape):
    start = time.perf_counter()
    list(functions.values())[row][column](waveforms, lengths)
    seconds[repeat, row, column] = time.perf_counter() - start
medians = np.median(seconds[1:], axis=0)

print(f"{'front end':32}{'native, audio s per s':>23}{'cost against logmel':>21}{'against stock ops':>19}")
for name, (native, stock) in zip(functions, medians, strict=True):
    print(f"{name:32}{ROWS * SECONDS / native:23,.0f}{native / medians[0, 0]:21.2f}{stock / native:12.1f}x faster")
