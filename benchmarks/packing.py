"""How `write_shards` uses the cores, and how it compares with Lhotse's `to_shar`: packing.py [--minutes 60]."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import loky
import soundfile

import tfaudio_data as tad
from tfaudio_data.testing import synthetic_utterances

SECONDS = 12


def timed(write: Callable[[str], object]) -> tuple[float, float]:
    """Wall and CPU seconds of the faster of two runs."""
    runs = []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as out:
            wall, cpu = time.perf_counter(), time.process_time()
            write(out)
            runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(runs)


def lhotse_writer(files: list[Path], cores: int) -> Callable[[str], object]:
    import lhotse

    cuts = lhotse.CutSet.from_cuts(lhotse.Recording.from_file(file).to_cut() for file in files)
    return partial(cuts.to_shar, fields={"recording": "flac"}, shard_size=50, num_jobs=cores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    minutes, cores = parser.parse_args().minutes, loky.cpu_count()
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.wav") for number in range(round(minutes * 60 / SECONDS))]
        for number, file in enumerate(files):
            soundfile.write(file, synthetic_utterances(durations=[SECONDS], seed=number)[0]["waveform"], 16000)
        corpus = tad.open_corpus(folder)
        audio_seconds = corpus.durations.sum()
        for codec in ("flac", "ogg", "copy"):
            write = partial(tad.write_shards, corpus, codec=codec, shard_size=50, progress=False)
            (one, _), (wall, cpu) = (timed(partial(write, threads=threads)) for threads in (1, cores))
            figures = {"times_real_time": audio_seconds / wall, "over_one_thread": one / wall, "cores_busy": cpu / wall}
            if codec == "flac" and find_spec("lhotse"):
                figures["over_lhotse"] = timed(lhotse_writer(files, cores))[0] / wall
            print(codec, json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
