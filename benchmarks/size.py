"""Start-up time, memory and the graph's size for corpora of up to ten million utterances: size.py FOLDER.

The index is synthetic: spans of 1 to 20 s from one WAV file, each with an id, a file name and 60 characters of text, in
shards of 1,000. It is put into the cache, and a new process opens it and runs a pipeline with speeds, log-mels and
characters. Times count from after TensorFlow's import, and memory is what the process adds to that in 300 batches:
at its peak, with the pages of mapped files that it has touched, and privately at the end.
"""

import argparse
import dataclasses
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

RATE, SECONDS, TEXT_BYTES, SHARD_SIZE = 16000, 20, 60, 1000


def make(manifest: Path, size: int) -> None:
    import soundfile

    import tfaudio_data as tad
    from tfaudio_data.index import columns as layout
    from tfaudio_data.indexing.slot import Slot
    from tfaudio_data.indexing.sources import found_sources

    rng = np.random.default_rng(0)
    soundfile.write(manifest.with_name("recording.wav"), rng.uniform(-0.1, 0.1, SECONDS * RATE), RATE)
    manifest.write_text(json.dumps({"audio_filepath": "recording.wav", "offset": 0, "text": "a"}))
    one, num_shards = tad.open_corpus(manifest, reindex=True)._index, size // SHARD_SIZE
    arrays = {name: np.broadcast_to(one[name][:1], size) for name in layout.COLUMNS}
    arrays |= {name: np.repeat(one[name], num_shards) for name in layout.SHARD_COLUMNS}
    for name in layout.STRINGS:
        arrays |= {name: one[name][:0], f"{name}_sizes": np.broadcast_to(np.int32(0), size)}
    for name in layout.SHARD_STRINGS:
        arrays |= {key: np.tile(one[key], num_shards) for key in (name, f"{name}_sizes")}
    arrays |= layout.pack_strings("root", [os.fsencode(f"{manifest.parent}/")] * num_shards)
    digits = (48 + np.arange(size)[:, None] // 10 ** np.arange(9, -1, -1) % 10).astype(np.uint8)
    names = np.tile(np.frombuffer(b"recording.wav", np.uint8), (size, 1))
    for name, rows in {
        "id": digits,
        "name": names,
        "text": rng.integers(97, 123, (size, TEXT_BYTES), np.uint8),
    }.items():
        arrays |= {name: rows.ravel(), f"{name}_sizes": np.broadcast_to(np.int32(rows.shape[1]), size)}
    arrays["num_samples"] = rng.integers(RATE, SECONDS * RATE, size, np.int32)
    arrays["start"] = rng.integers(0, SECONDS * RATE - arrays["num_samples"])
    arrays["position"] = np.arange(size, dtype=np.int32) % SHARD_SIZE
    arrays["shard_size"] = np.full(num_shards, SHARD_SIZE)
    arrays["fingerprint"] = rng.integers(0, 2**64, num_shards, np.uint64)
    with found_sources(manifest) as (sources, _):
        Slot(sources).get(lambda: dataclasses.replace(one, arrays=arrays), mapped=False, rebuild=True)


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
            manifest.parent.mkdir(parents=True)
            make(manifest, size)
        for derived in (*folder.glob("cache/derived-*"), *folder.glob("cache/columns-*")):
            shutil.rmtree(derived)
        for case in ("only the index cached", "epoch", "rank 3 of 8", "resume at 95%"):
            command = [sys.executable, __file__, folder, "--sizes", str(size), "--case", case]
            figures = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
            print(f"{size:>10} {case:<22}", *(f"{name}: {value:.1f} " for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
