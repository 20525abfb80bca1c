"""How fast a million utterances are ordered, planned and continued on other ranks.

The order is timed without loading audio, on one-second clips and on sentences of 1 to 20 s, beside tf.data's
bucket_by_sequence_length on the same shuffled lengths. Planning and continuing count from a built Pipeline.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from synthetic import RATE, make

STOCK_UTTERANCES = 50_000


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    started = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - started[0], time.process_time() - started[1]


def order_rates(pipeline) -> str:
    import tensorflow as tf

    from tfaudio_data.order.tasks import job

    schedule, plan = pipeline._schedule, pipeline._schedule.buckets
    tasks = schedule.tasks.whole.flat_map(job(1))
    lengths = np.random.default_rng(0).choice(pipeline.corpus.num_samples, STOCK_UTTERANCES).astype(np.int32)
    stock = tf.data.Dataset.from_tensor_slices(lengths).bucket_by_sequence_length(
        lambda length: length, (plan.boundaries[:-1] + 1).tolist(), plan.capacities.tolist(), no_padding=True
    )
    # The filter takes each element inside the graph, as the parallel map of a pipeline does.
    ours, theirs = (timed(lambda each=each: list(each.filter(lambda *_: False)))[0] for each in (tasks, stock))
    ours, theirs = pipeline.num_utterances / ours, STOCK_UTTERANCES / theirs
    return f"{ours:,.0f} utterances/s, {ours / theirs:.0f}x bucket_by_sequence_length's {theirs:,.0f}"


def first_batch(pipeline, state: dict) -> None:
    continued = pipeline.continued_from(state)
    next(iter(continued.epoch(*continued.resume(state))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10**6)
    size = parser.parse_args().size
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TFAUDIO_DATA_CACHE"] = f"{folder}/cache"
        import tfaudio_data as tad

        for name, longest in (("clips", 1.2), ("sentences", 20)):
            manifest = Path(folder, name, "manifest.jsonl")
            make(manifest, np.random.default_rng(0).integers(RATE, int(longest * RATE), size))
            corpus = tad.open_corpus(manifest)
            options = {"speeds": (0.9, 1.0, 1.1), "features": "logmel", "labels": tad.Characters.from_corpus(corpus)}
            print(f"order of {name}: {order_rates(tad.Pipeline(corpus, **options))}", flush=True)

        def report(name: str, work: Callable[[], object]) -> None:
            print(name + ": {:.1f} s, {:.1f} s of CPU".format(*timed(work)), flush=True)

        def rank_of(count: int, **more: object) -> "tad.Pipeline":
            return tad.Pipeline(corpus, rank=1, num_ranks=count, **options, **more)

        report("plan", tad.Pipeline(corpus, **options).plan)
        report("plan of 1 of 8 ranks with sync_buckets", rank_of(8, sync_buckets=True).plan)
        for before, after, sync in ((8, 7, False), (512, 504, False), (512, 504, True)):
            old, new = (rank_of(count, sync_buckets=sync) for count in (before, after))
            state = old.state(1, old.steps_per_epoch // 2)
            name = f"first batch, continued from {before} on {after} ranks" + " with sync_buckets" * sync
            report(name, lambda new=new, state=state: first_batch(new, state))


if __name__ == "__main__":
    main()
