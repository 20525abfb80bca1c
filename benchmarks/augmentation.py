"""What each augmentation costs, and what worker processes gain: augmentation.py CORPUS.

CORPUS is a folder that make_corpus.py wrote. Every case gives 80 log-mels of its FLAC audio. Repeats are interleaved,
and the figures are medians, in seconds of source audio.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
import soundfile
from job import MELS, RATE, SPEEDS, WORKERS

import tfaudio_data as tad

Cases = dict[str, tad.Pipeline]


def write_sounds(folder: Path) -> tuple[Path, Path]:
    """Half an hour of noise in clips of 2 to 58 s, and 100 impulse responses of 1 s."""
    rng = np.random.default_rng(0)
    noise, responses = folder / "noise", folder / "responses"
    noise.mkdir()
    responses.mkdir()
    for i, seconds in enumerate(np.linspace(2, 58, 60)):
        soundfile.write(noise / f"{i}.wav", rng.normal(0, 0.1, int(seconds * RATE)), RATE)
    for i in range(100):
        soundfile.write(responses / f"{i}.wav", rng.normal(0, 0.1, RATE) * np.logspace(0, -3, RATE), RATE)
    return noise, responses


def muffle(waveform: np.ndarray, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """A low-pass filter as a loop in Python, which holds the GIL all the time."""
    keep, level, out = rng.uniform(0.5, 0.9), 0.0, []
    for sample in waveform.tolist():
        level = keep * level + (1 - keep) * sample
        out.append(level)
    return np.array(out, np.float32)


def unchanged(waveform: np.ndarray, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    return waveform


def measure(cases: Cases, repeats: int) -> dict[str, tuple[float, float]]:
    """Audio seconds per second, and this process's CPU milliseconds per audio second."""
    for pipeline in cases.values():
        list(pipeline.epoch(0).take(8))
    speeds, costs = defaultdict(list), defaultdict(list)
    for epoch in range(1, repeats + 1):
        for name, pipeline in cases.items():
            wall, cpu = time.perf_counter(), time.process_time()
            rows = sum(len(batch["index"]) for batch in pipeline.epoch(epoch))
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            if rows != len(pipeline.corpus):
                raise SystemExit(f"{name} gave {rows} of {len(pipeline.corpus)} utterances")
            speeds[name].append(pipeline.corpus.durations.sum() / wall)
            costs[name].append(1000 * cpu / pipeline.corpus.durations.sum())
    return {name: (median(speeds[name]), median(costs[name])) for name in cases}


def report_costs(corpus: tad.Corpus, noise: Path, responses: Path, repeats: int, only: list[str]) -> None:
    speed, gain, masks = tad.Speed(0.9, 1.1), tad.Gain(-6, 6), tad.SpecAugment()
    held, read = tad.Noise(noise), tad.Noise(noise, memory_bytes=0)
    lists = {
        "plain": [],
        "plain with three speeds": [],
        "Speed, Gain, Noise, SpecAugment": [speed, gain, held, masks],
        "the same, noise from disk": [speed, gain, read, masks],
        "Speed": [speed],
        "Gain": [gain],
        "Noise": [held],
        "Noise from disk": [read],
        "Reverb": [tad.Reverb(responses)],
        "TimeStretch": [tad.TimeStretch(0.9, 1.1)],
        "PitchShift": [tad.PitchShift(-2, 2)],
        "RandomCrop of 2 s": [tad.RandomCrop(2)],
        "SpecAugment": [masks],
        "SpecAugment with a time warp": [tad.SpecAugment(time_warp=40)],
        "a Python function that does nothing": [unchanged],
    }
    cases = {
        name: tad.Pipeline(corpus, speeds=SPEEDS if "three" in name else (1,), augment=items, features=tad.LogMel(MELS))
        for name, items in lists.items()
        if not items or not only or any(word in name for word in only)
    }
    results = measure(cases, repeats)
    (plain, plain_cost), (three, _) = results["plain"], results["plain with three speeds"]
    print("| | audio s / s | of plain | of plain with three speeds | CPU ms / audio s | added |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (rate, cost) in results.items():
        shares = f"{rate / plain:.0%} | {rate / three:.0%}"
        print(f"| {name} | {rate:,.0f} | {shares} | {cost:.3f} | {cost - plain_cost:+.3f} |")


def report_workers(corpus: tad.Corpus, repeats: int) -> None:
    cases = {
        name: tad.Pipeline(corpus, augment=[tad.PythonAugmentation(muffle, workers=workers)], features=tad.LogMel(MELS))
        for name, workers in (("threads", 0), ("workers", WORKERS))
    }
    (threads, _), (workers, _) = measure(cases, repeats).values()
    print(f"\nA Python loop: {threads:,.0f} audio s / s in threads, {workers:,.0f} in {WORKERS} worker processes")
    print(f"workers over threads: {workers / threads:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="WORD", help='parts of the cases\' names, or "workers"'
    )
    args = parser.parse_args()
    corpus = tad.open_corpus(args.corpus / "shar_flac")
    print(f"{corpus}, {WORKERS} cores, medians of {args.repeats}\n")
    if args.only != ["workers"]:
        with tempfile.TemporaryDirectory() as folder:
            report_costs(corpus, *write_sounds(Path(folder)), args.repeats, args.only)
    if not args.only or "workers" in args.only:
        first_shards = sorted((args.corpus / "shar_flac").glob("cuts.*"))[:6]
        report_workers(tad.open_corpus(first_shards), args.repeats)


if __name__ == "__main__":
    main()
