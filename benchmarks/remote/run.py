"""Training from a slow server, as a share of the speed from a local disk: run.py CLIPS.

CLIPS is `flac` or `ogg` of make_corpus.py. They are packed into tar shards, indexed, and served on loopback by
server.py, with twice the bandwidth that the local epoch consumes. Each remote epoch starts with an empty cache.
"""

import argparse
import gc
import importlib.util
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import tfaudio_data as tad

HERE = Path(__file__).parent
RANKS = 3  # which share some shards


def start(script: str, *args: object) -> subprocess.Popen:
    command = [sys.executable, HERE / script, *map(str, args)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


class Bench:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder, self.server = args, folder, start("server.py", folder)
        self.url, self.bandwidth = f"http://127.0.0.1:{self.server.stdout.readline().strip()}", math.inf
        self.clips = sorted([*args.clips.rglob("*.flac"), *args.clips.rglob("*.ogg")])
        self.shards = [folder / f"shard-{number:02d}.tar" for number in range(args.shards)]
        self.urls = [f"{self.url}/{shard.name}" for shard in self.shards]
        for number, shard in enumerate(self.shards):
            with tarfile.open(shard, "w", format=tarfile.USTAR_FORMAT, dereference=True) as tar:
                for repeat in range(args.repeats):
                    for clip in self.clips[number :: args.shards]:
                        tar.add(clip, f"{clip.stem}-{repeat}{clip.suffix}")
        self.size = sum(shard.stat().st_size for shard in self.shards)
        self.empty_cache()
        subprocess.run(
            [sys.executable, "-m", "tfaudio_data", "index", *self.shards], check=True, stdout=subprocess.PIPE
        )

    def empty_cache(self) -> None:
        for old in self.folder.glob("cache-*/files-*"):
            shutil.rmtree(old, ignore_errors=True)
        os.environ["TFAUDIO_DATA_CACHE"] = tempfile.mkdtemp(prefix="cache-", dir=self.folder)
        os.sync()
        self.sent()

    def sent(self) -> int:
        """Bytes since the last call."""
        print(self.args.latency_seconds, self.bandwidth, self.args.connections, file=self.server.stdin)
        return int(self.server.stdout.readline().split()[0])

    def epoch(self, corpus: tad.Corpus, **options: int) -> tuple[float, int]:
        """Its seconds, with the wait for the first batch, and its steps."""
        pipeline = tad.Pipeline(corpus, **options)
        gc.collect()  # or what tracing left sets off a full collection in some epochs and not in others
        started, rows = time.perf_counter(), 0.0
        for batch in pipeline.epoch(0):
            rows += batch["weight"].numpy().sum()
            time.sleep(self.args.step_seconds)
        assert options or rows == len(corpus)
        return time.perf_counter() - started, pipeline.steps_per_epoch

    def opening(self, path: Path) -> float:
        """The share of a file that is downloaded to index it."""
        self.empty_cache()
        tad.open_corpus(f"{self.url}/{path.name}")
        return self.sent() / path.stat().st_size

    def without_an_index(self) -> dict[str, float]:
        import pyarrow
        import pyarrow.parquet

        clips = self.clips[:100]
        with zipfile.ZipFile(zipped := self.folder / "a.zip", "w") as archive:
            archive.writestr("a.txt", repr([{"file": clip.name, "text": ""} for clip in clips]))
            for clip in clips:
                archive.write(clip, f"a/{clip.name}")
        table = pyarrow.Table.from_pylist([{"audio": {"bytes": c.read_bytes(), "path": c.name}} for c in clips])
        pyarrow.parquet.write_table(table, parquet := self.folder / "a.parquet", 10, compression="none")
        return {"bytes to index a zip": self.opening(zipped), "bytes to index Parquet": self.opening(parquet)}

    def loose(self) -> float:
        (self.folder / "clips").symlink_to(self.clips[0].parent.resolve())
        rows = (json.dumps({"audio_filepath": f"clips/{clip.name}"}) for clip in self.clips[:800])
        (manifest := self.folder / "loose.jsonl").write_text("\n".join(rows))
        self.empty_cache()
        return self.epoch(tad.open_corpus(manifest))[0] / self.epoch(tad.open_corpus(f"{self.url}/loose.jsonl"))[0]

    def run(self) -> Iterator[tuple[str, float]]:
        has_peers = not self.args.no_peers and all(map(importlib.util.find_spec, ("webdataset", "datasets", "torch")))
        peers = start("peers.py", self.args.step_seconds, self.args.shards, *self.urls) if has_peers else None
        corpus = tad.open_corpus(self.shards)
        self.epoch(corpus.filter(max_seconds=corpus.durations.min()))  # TensorFlow starts
        assert not peers or peers.stdout.readline()
        rounds = []
        for _ in range(self.args.rounds):
            self.empty_cache()
            local, steps = self.epoch(corpus)
            self.bandwidth = self.args.bandwidth * self.size / local
            self.sent()
            remote = tad.open_corpus(self.urls)
            opening = self.sent()
            rounds.append((local, local / self.epoch(remote)[0]))
        local, shares = statistics.median(seconds for seconds, _ in rounds), sorted(share for _, share in rounds)
        yield from {"local epoch, s": local, "bandwidth, MB/s": self.bandwidth / 1e6}.items()
        yield "bytes to open by a shipped index", opening / self.size
        yield "speed of the first epoch", statistics.median(shares)
        yield from {"  at worst": shares[0], "  at best": shares[-1]}.items()
        yield "bytes of the first epoch", self.sent() / self.size
        self.empty_cache()
        self.epoch(tad.open_corpus(self.urls), rank=1, num_ranks=RANKS)
        yield f"bytes of one of {RANKS} ranks, over its share", self.sent() * RANKS / self.size
        if peers:
            print(round(len(corpus) / steps), len(corpus), file=peers.stdin)
            for name in ("WebDataset", "Hugging Face streaming"):
                yield f"speed of {name}", local / float(peers.stdout.readline())
        yield from self.without_an_index().items()
        yield "speed from loose files", self.loose()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--shards", type=int, default=4, help="the peers get a worker process for each")
    parser.add_argument("--repeats", type=int, default=1, help="of each clip in the shards")
    parser.add_argument("--rounds", type=int, default=3, help="of a local and a remote epoch")
    parser.add_argument("--latency-seconds", type=float, default=0.05)
    parser.add_argument("--bandwidth", type=float, default=2.0, help="in all, times what is needed")
    parser.add_argument("--connections", type=int, default=8, help="that it takes to fill the bandwidth")
    parser.add_argument("--step-seconds", type=float, default=0.02, help="that a model takes for each batch")
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, value in Bench(args, Path(folder)).run():
            print(f"{name:45}{value:8.4g}", flush=True)


if __name__ == "__main__":
    main()
