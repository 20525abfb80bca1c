"""CPU time of an epoch, beside the tutorials' kind of pipeline with the same features: speed.py [--repeats N]."""

import argparse
import io
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import stock
import tensorflow as tf
from scipy.signal import lfilter

import tfaudio_data as tad

NUM_CLIPS, NUM_SENTENCES = 2560, 960
SIZES = {"CTC": (256, 160, 384), "Transformer": (200, 80, 256)}


def write_data(folder: Path) -> None:
    """Noise with the slope of speech, in the layouts and lengths of Speech Commands and LJSpeech."""
    rng = np.random.default_rng(0)
    noise = lfilter([1], [1, -0.95], rng.normal(0, 300, 1 << 21)).astype(np.int16)

    def write(path: Path, num_samples: int, rate: int, start: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file := io.BytesIO(), noise[start : start + num_samples], rate, format=path.suffix[1:])
        path.write_bytes(file.getvalue())

    for i in range(NUM_CLIPS):
        write(folder / f"commands/word{i % 8}/{i}.wav", 16000 if i % 10 else 12000, 16000, 300 * i)
    lengths = (rng.triangular(1.1, 8.5, 10.1, NUM_SENTENCES) * 22050).astype(int)
    for codec in ("wav", "flac"):
        for i, length in enumerate(lengths):
            write(folder / f"{codec}/wavs/LJ001-{i}.{codec}", length, 22050, 1000 * i)
    texts = ["Some words " * (length // 15000) for length in lengths]
    (folder / "wav/metadata.csv").write_text("".join(f"LJ001-{i}|{text}|{text}\n" for i, text in enumerate(texts)))
    (folder / "flac/metadata.csv").write_text("".join(f"wavs/LJ001-{i}.flac|{text}\n" for i, text in enumerate(texts)))


def our_clips(folder: Path) -> tad.Pipeline:
    corpus = tad.open_corpus(folder)
    words = tad.Classes.from_corpus(corpus, field="label")
    features = tad.Spectrogram(255, 128)
    return tad.Pipeline(corpus, augment=[tad.FixedLength(1)], features=features, labels=words, batch_size=64)


def our_sentences(folder: Path, sizes: tuple[int, int, int], cache: str | None = None) -> tad.Pipeline:
    return tad.Pipeline(
        tad.open_corpus(folder / "metadata.csv"),
        sample_rate=22050,
        features=tad.Spectrogram(*sizes, power=0.5, sample_rate=22050, normalize="frame"),
        labels=tad.Characters(stock.ALPHABET, lower=True),
        batch_size=32,
        batch_seconds=330,
        cache=cache,
    )


def check_features(pipeline: tad.Pipeline, sizes: tuple[int, int, int]) -> None:
    batch = next(pipeline.epoch(0).as_numpy_iterator())
    expected = stock.roots(pipeline.corpus[int(batch["index"][0])].place, sizes)
    np.testing.assert_allclose(batch["inputs"][0, : batch["input_lengths"][0]], expected, atol=0.02)


def cpu_seconds(dataset: tf.data.Dataset, num_rows: int) -> float:
    start = time.process_time()
    rows = sum(np.count_nonzero(batch[2]) if len(batch) > 2 else len(batch[0]) for batch in dataset)
    seconds = time.process_time() - start
    assert rows == num_rows, rows
    return seconds


def medians(datasets: list[tf.data.Dataset], num_rows: int, repeats: int) -> np.ndarray:
    """The repeats are interleaved, after a batch of each to warm up."""
    for dataset in datasets:
        next(iter(dataset))
    return np.median([[cpu_seconds(each, num_rows) for each in datasets] for _ in range(repeats)], axis=0)


def main(folder: Path, repeats: int) -> None:
    os.environ["TFAUDIO_DATA_CACHE"] = str(folder / "cache")
    write_data(folder)
    jobs = {"one-second clips": (stock.clips(folder / "commands"), our_clips(folder / "commands"))}
    for name, sizes in SIZES.items():
        check_features(ours := our_sentences(folder / "wav", sizes), sizes)
        jobs[f"sentences, {name}"] = stock.sentences(folder / "wav", sizes), ours
    print(f"{'CPU seconds of an epoch from WAV':34}{'stock ops':>10}{'ours':>8}{'ratio':>8}")
    for name, (theirs, ours) in jobs.items():
        slow, fast = medians([theirs, ours.dataset()], ours.num_utterances, repeats)
        print(f"{name:34}{slow:10.3f}{fast:8.3f}{slow / fast:7.1f}x", flush=True)

    cached = our_sentences(folder / "flac", SIZES["CTC"], "features").dataset()
    datasets = {
        'ours from FLAC, cache="features"': cached,
        "stock from WAV, Dataset.cache()": stock.sentences(folder / "wav", SIZES["CTC"], cached=True),
    }
    firsts = [cpu_seconds(dataset, NUM_SENTENCES) for dataset in datasets.values()]
    print(f"\n{'sentences, CTC':34}{'first':>10}{'later':>8}{'ratio':>8}")
    for name, first, later in zip(datasets, firsts, medians([*datasets.values()], NUM_SENTENCES, repeats), strict=True):
        print(f"{name:34}{first:10.3f}{later:8.3f}{first / later:7.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().repeats)
