"""The speed of `Pipeline.batches` as a share of the dataset's own: backends.py CORPUS."""

import argparse
import importlib.util
import statistics
import time

import tfaudio_data as tad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--hours", type=float, default=1.5)
parser.add_argument("--repeats", type=int, default=7)
args = parser.parse_args()

corpus = tad.open_corpus(args.corpus)
if (share := args.hours * 3600 / corpus.durations.sum()) < 1:
    corpus = corpus.split(share)[0]
kinds = ["dataset", "numpy", *filter(importlib.util.find_spec, ("torch", "jax"))]

for features in ("logmel", None):
    pipeline = tad.Pipeline(
        corpus, speeds=(0.9, 1.0, 1.1), features=features, labels=tad.Characters.from_corpus(corpus)
    )
    seconds = {kind: [] for kind in kinds}
    for epoch in range(args.repeats + 1):  # the first warms up
        for kind in kinds[epoch % len(kinds) :] + kinds[: epoch % len(kinds)]:
            start = time.perf_counter()
            for batch in pipeline.epoch(epoch) if kind == "dataset" else pipeline.batches(epoch, as_type=kind):
                if kind == "jax":
                    batch["inputs"].block_until_ready()
            seconds[kind].append(time.perf_counter() - start)
    own = seconds.pop("dataset")[1:]
    shares = {
        kind: statistics.median(a / b for a, b in zip(own, times[1:], strict=True)) for kind, times in seconds.items()
    }
    speed = corpus.durations.sum() / statistics.median(own)
    print(f"{features or 'waveforms'}: dataset {speed:,.0f} s/s;", ", ".join(f"{k} {v:.0%}" for k, v in shares.items()))
