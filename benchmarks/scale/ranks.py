"""The time that ranks lose waiting for the slowest, by simulation, beside Lhotse's sampler: ranks.py DURATIONS.

All have 30 buckets and batches of 200 s. For more ranks the durations are repeated. A batch of `rows` padded to `d`
seconds takes `rows * (d + d * d / 15)`, as with attention, or `rows * d` for a linear model. "epoch" is the sum over
the steps of the slowest rank's time with attention, for each second of audio and relative to ours with
sync_buckets. Lhotse is slow to sample, so it counts only with its first 2,048 batches, and without an incomplete step.
"""

import argparse
import os
import tempfile
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
from synthetic import RATE, make

QUADRATIC_SECONDS, REPEATS = 15, {8: 1, 64: 4, 512: 10}
LHOTSE_BATCHES = 2048


def lhotse_workload(durations: np.ndarray, ranks: int, sync: bool):
    warnings.filterwarnings("ignore", "You are using DynamicBucketingSampler with an eagerly")
    from lhotse import CutSet, MonoCut
    from lhotse.dataset import DynamicBucketingSampler

    from tfaudio_data.plan.workload import Workload

    shuffled = np.random.default_rng(0).permutation(durations).tolist()
    cuts = CutSet.from_cuts(MonoCut(str(i), 0, seconds, 0) for i, seconds in enumerate(shuffled))
    # The buffer grows with the ranks, as synchronising needs a batch for each rank in one bucket.
    options = {"max_duration": 200, "num_buckets": 30, "buffer_size": max(20_000, 400 * ranks), "sync_buckets": sync}
    sampler = iter(DynamicBucketingSampler(cuts, world_size=ranks, rank=0, **options))
    # Each rank's sampler makes these same batches, and takes every `ranks`th.
    lengths = [[cut.duration for cut in batch] for batch in islice(sampler.cuts_iter, LHOTSE_BATCHES)]
    lengths = lengths[: len(lengths) // ranks * ranks]
    rows, widths, audio = (np.reshape([*map(total, lengths)], (-1, ranks)).T for total in (len, max, sum))
    return Workload(np.zeros_like(rows), rows, rows, widths, audio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("durations", type=Path, help="a text file with the seconds of an utterance on each line")
    parser.add_argument("--ranks", nargs="+", type=int, choices=REPEATS, default=list(REPEATS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TFAUDIO_DATA_CACHE"] = f"{folder}/cache"
        import tfaudio_data as tad

        print(f"{'ranks':>5} {'hours':>5} {'sampler':<22} steps  waiting  if linear  epoch")
        for ranks in args.ranks:
            durations, manifest = np.tile(np.loadtxt(args.durations), REPEATS[ranks]), Path(folder, f"{ranks}/m.jsonl")
            make(manifest, np.rint(durations * RATE).astype(int))
            corpus, works = tad.open_corpus(manifest), {}
            for sync, suffix in ((True, ", sync_buckets"), (False, "")):
                pipeline = tad.Pipeline(corpus, rank=0, num_ranks=ranks, sync_buckets=sync)
                works[f"ours{suffix}"] = pipeline._schedule.workload(0)
                works[f"Lhotse{suffix}"] = lhotse_workload(durations, ranks, sync)
            times = [work.times(QUADRATIC_SECONDS).max(axis=0).sum() / work.audio.sum() for work in works.values()]
            for (name, work), time in zip(works.items(), times, strict=True):
                print(
                    f"{ranks:>5} {durations.sum() / 3600:>5.0f} {name:<22} {work.rows.shape[1]:>5}",
                    f"{work.waiting(QUADRATIC_SECONDS):>8.1%} {work.waiting(None):>10.1%} {time / times[0]:>5.2f}x",
                    flush=True,
                )


if __name__ == "__main__":
    main()
