"""The speed from throttled storage through the file cache, as a share of that from a local disk: file_cache.py CLIPS.

CLIPS is `flac` or `ogg` of make_corpus.py. Shards are packed from these files and put on ram://, where
all readers share one line with a fixed bandwidth and wait for each request. The bandwidth is a multiple of what the
pipeline consumes at its local speed. The cache is too small for the corpus, so copying never ends.
"""

import argparse
import json
import os
import shutil
import tarfile
import tempfile
import threading
import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

import tfaudio_data as tad


class Line:
    """Throttles `tf.io.gfile`, and gives its files a time as real storage does."""

    def __init__(self, latency_seconds: float) -> None:
        self.bytes_per_second, self.sent_bytes, self._free_at, self._lock = np.inf, 0, 0.0, threading.Lock()
        line, stat = self, tf.io.gfile.stat

        class File(tf.io.gfile.GFile):
            is_new = True

            def read(self, n: int = -1) -> bytes:
                time.sleep(latency_seconds * self.is_new)
                self.is_new = False
                data = super().read(n)
                line.send(len(data))
                return data

        def stat_with_time(path: str) -> SimpleNamespace:
            time.sleep(latency_seconds)
            status = stat(path)
            return SimpleNamespace(length=status.length, is_directory=status.is_directory, mtime_nsec=10**18)

        tf.io.gfile.GFile, tf.io.gfile.stat = File, stat_with_time

    def send(self, size: int) -> None:
        with self._lock:
            self.sent_bytes += size
            done_at = self._free_at = max(self._free_at, time.perf_counter()) + size / self.bytes_per_second
        time.sleep(max(0, done_at - time.perf_counter()))


def pack(args: argparse.Namespace, folder: Path) -> list[Path]:
    clips, rng = sorted([*args.clips.rglob("*.flac"), *args.clips.rglob("*.ogg")]), np.random.default_rng(0)
    shards = [folder / f"shard-{number:04d}.tar" for number in range(args.shards)]
    for shard in shards:
        with tarfile.open(shard, "w", dereference=True) as tar:
            for row, clip in enumerate(rng.integers(len(clips), size=args.shard_size)):
                tar.add(clips[clip], f"{shard.stem}-{row}{clips[clip].suffix}")
    os.sync()  # or the writing of the shards would fall into the first run
    return shards


def speed(pipeline: tad.Pipeline, args: argparse.Namespace) -> tuple[float, float]:
    """Seconds of audio per second and per CPU second, over whole epochs but for the first window of shards."""
    durations = pipeline.corpus.durations
    batches = (batch["index"].numpy() for epoch in range(args.epochs) for batch in pipeline.epoch(epoch))
    first = pipeline.steps_per_epoch * args.shuffle_shards // pipeline.corpus.num_shards + 1
    with closing(batches):
        list(islice(batches, first))
        started, cpu, seconds = time.perf_counter(), time.process_time(), 0.0
        for rows in batches:
            seconds += durations[rows].sum()
            time.sleep(args.step_seconds)
    return seconds / (time.perf_counter() - started), seconds / (time.process_time() - cpu)


def compare(files: list[Path], args: argparse.Namespace) -> dict[str, float]:
    for path in files:
        tf.io.gfile.copy(str(path), f"ram://corpus/{path.name}")
    size, line = sum(path.stat().st_size for path in files), Line(args.latency_seconds)
    local, remote = tad.open_corpus(files), tad.open_corpus("ram://corpus")
    for copies in Path(os.environ["TFAUDIO_DATA_CACHE"]).glob("files-*"):
        shutil.rmtree(copies)  # that indexing has left for the training
    options = {"speeds": (0.9, 1.0, 1.1), "features": tad.LogMel(80), "shuffle_shards": args.shuffle_shards}
    runs = []
    for _ in range(args.repeats):
        local_speed, local_per_cpu = speed(tad.Pipeline(local, **options), args)
        line.bytes_per_second, line.sent_bytes = args.bandwidth * size * local_speed / local.durations.sum(), 0
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            cache = tad.FileCache(folder, max_bytes=args.cache_share * size)
            staged_speed, staged_per_cpu = speed(tad.Pipeline(remote, file_cache=cache, **options), args)
            assert line.sent_bytes >= size, "the shards did not come over the line"
            runs.append(
                {
                    "local_speed": local_speed,
                    "staged_speed": staged_speed,
                    "share": staged_speed / local_speed,
                    "share_by_cpu_time": staged_per_cpu / local_per_cpu,
                    "storage_mb_per_second": line.bytes_per_second / 1e6,
                    "corpora_sent_per_epoch": line.sent_bytes / size / args.epochs,
                }
            )
            time.sleep(2 * size * args.shuffle_shards / args.shards / line.bytes_per_second)  # copies ahead end
    return {name: round(median(run[name] for run in runs), 3) for name in runs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--shards", type=int, default=16)
    parser.add_argument("--shard-size", type=int, default=1000, help="utterances")
    parser.add_argument("--bandwidth", type=float, default=2.0, help="times what is needed")
    parser.add_argument("--latency-seconds", type=float, default=0.005)
    parser.add_argument("--step-seconds", type=float, default=0.0, help="that a model would take for each batch")
    parser.add_argument("--shuffle-shards", type=int, default=2)
    parser.add_argument("--cache-share", type=float, default=0.5, help="of the corpus")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["TFAUDIO_DATA_CACHE"] = folder
        print(json.dumps(compare(pack(args, Path(folder)), args)))


if __name__ == "__main__":
    main()
