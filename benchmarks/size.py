"""Start-up time, memory and the graph's size for corpora of up to ten million utterances: size.py FOLDER.

The index is synthetic: spans of 1 to 20 s from one WAV file, each with an id, a file name and 60 characters of text, in
shards of 1,000. It is put into the cache, and a new process opens it and runs a pipeline with speeds, log-mels and
characters. Times count from after TensorFlow's import, and memory is what the process adds to that in 300 batches:
at its peak, with the pages of mapped files that it has touched, and privately at the end.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scale.synthetic import RATE, make


def memory() -> np.ndarray:
    """In bytes: the peak, and what is private now."""
    status = Path("/proc/self/status").read_text()
    return 1024 * np.array([int(status.partition(name)[2].split()[0]) for name in ("VmHWM:", "RssAnon:")])


def measure(manifest: Path, case: str) -> dict[str, float]:
    import tensorflow as tf

    tf.constant(1) + 1
    base, started = memory(), time.perf_counter()
    import tfaudio_data as tad

    corpus = tad.open_corpus(manifest)
    labels = tad.Characters.from_corpus(corpus)
    ranks = {"rank": 3, "num_ranks": 8} if case == "rank 3 of 8" else {}
    pipeline = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), features="logmel", labels=labels, **ranks)
    dataset = pipeline.epoch(1, start_step=pipeline.steps_per_epoch * 95 // 100 if case == "resume at 95%" else 0)
    batches = iter(dataset)
    next(batches)
    seconds = time.perf_counter() - started
    for _ in zip(range(300), batches, strict=False):
        pass
    peak, private = (memory() - base) / 1e6
    graph = len(dataset._as_serialized_graph().numpy())
    return {"first batch, s": seconds, "peak, MB": peak, "private, MB": private, "graph, kB": graph / 1e3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="scratch space, of 4 GB for ten million")
    parser.add_argument("--sizes", nargs="+", type=int, default=[10**5, 10**6, 10**7])
    parser.add_argument("--case", help=argparse.SUPPRESS)
    args = parser.parse_args()
    folder = args.folder.resolve()
    os.environ["TFAUDIO_DATA_CACHE"] = str(folder / "cache")
    for size in args.sizes:
        manifest = folder / str(size) / "manifest.jsonl"
        if args.case:
            print(json.dumps(measure(manifest, args.case)))
            return
        if not manifest.exists():
            make(manifest, np.random.default_rng(0).integers(RATE, 20 * RATE, size))
        for derived in (*folder.glob("cache/derived-*"), *folder.glob("cache/columns-*")):
            shutil.rmtree(derived)
        for case in ("only the index cached", "epoch", "rank 3 of 8", "resume at 95%"):
            command = [sys.executable, __file__, folder, "--sizes", str(size), "--case", case]
            figures = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
            print(f"{size:>10} {case:<22}", *(f"{name}: {value:.1f} " for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
