"""What targets cost, and paired audio and windows beside Lhotse: targets.py CORPUS [--long-files].

CORPUS is a folder that make_corpus.py wrote. Speeds are seconds of delivered audio for each second of CPU time, on one
thread, so Lhotse runs in this process and pays nothing for workers. Its epochs are shorter, as their start costs it
little. Jobs take turns in changing order, and a ratio is the median of those within each turn.

--long-files instead times the reading and decoding of windows and crops of an hour in each codec, against short files
that are read whole. Its first run takes half a minute more, for FFmpeg to encode the hours.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import soundfile

import tfaudio_data as tad
from tfaudio_data.ops.library import native

RATE, CLASSES, WINDOW_SECONDS, BATCH_SECONDS, BUCKETS = 16000, 10, 5.0, 200, 10
TIMES = 8  # our epochs are so much longer than Lhotse's
CODECS = {"WAV": "wav", "FLAC": "flac", "Vorbis": "ogg", "Opus": "opus", "MP3": "mp3", "M4A": "m4a"}
Job = Callable[[int], float]  # runs an epoch, and gives the seconds of audio that it delivered


def events_in(seconds: float, rng: np.random.Generator) -> list[tuple[float, float, str]]:
    """One a second, of 0.2 to 2 s."""
    starts = np.sort(rng.uniform(0, seconds - 0.2, int(seconds) + 1))
    return [(start, min(start + rng.uniform(0.2, 2), seconds), str(rng.integers(CLASSES))) for start in starts.tolist()]


def write_recordings(files: list[Path], folder: Path) -> list[Path]:
    """Three long FLAC files, joined from the utterances."""
    paths = [folder / f"recording{number}.flac" for number in range(3)]
    for number, path in enumerate(paths):
        soundfile.write(
            path, np.concatenate([soundfile.read(file, dtype="int16")[0] for file in files[number::3]]), RATE
        )
    return paths


def repeated(recordings: list[Path], events: dict[str, list], count: int) -> tad.Corpus:
    paths = [recordings[number % len(recordings)] for number in range(count)]
    corpus = tad.open_corpus({"id": list(map(str, range(count))), "audio": list(map(str, paths))})
    return corpus.with_fields(events=[events[path.stem] for path in paths])


def ours(corpus: tad.Corpus, **options: object) -> Job:
    pipeline = tad.Pipeline(corpus, batch_seconds=BATCH_SECONDS, num_buckets=BUCKETS, threads=1, **options)
    per_second = 100 if pipeline.features else RATE

    def run(epoch: int) -> float:
        return sum(batch["input_lengths"].numpy().sum() for batch in pipeline.epoch(epoch)) / per_second

    return run


def our_jobs(files: list[Path], recordings: list[Path], events: dict[str, list]) -> dict[str, Job]:
    rng, corpus = np.random.default_rng(0), tad.open_corpus(files[::2])
    tags = [rng.choice(CLASSES, 3).tolist() for _ in corpus]
    tagged = corpus.with_fields(tags=tags, events=[events_in(seconds, rng) for seconds in corpus.durations])
    paired = tad.open_corpus(files, join={"clean": files})
    windows, frames = repeated(recordings, events, 3 * TIMES).windows(WINDOW_SECONDS), tad.FrameLabels(range(CLASSES))
    mels = {"features": "logmel", "speeds": (0.9, 1.0, 1.1)}
    return {
        "log-mels": ours(tagged, **mels),
        "with tags": ours(tagged, labels=tad.MultiHot(range(CLASSES), field="tags"), **mels),
        "with tags from events": ours(tagged, labels=tad.MultiHot(range(CLASSES), field="events"), **mels),
        "with frame labels": ours(tagged, labels=frames, **mels),
        "waveforms": ours(paired),
        "paired waveforms": ours(paired, labels=tad.Audio("clean")),
        "windows": ours(windows),
        "windows with log-mels and frame labels": ours(windows, features="logmel", labels=frames),
    }


def lhotse_jobs(files: list[Path], recordings: list[Path], events: dict[str, list]) -> dict[str, Job]:
    import torch
    from lhotse import CutSet, Fbank, FbankConfig, Recording, SupervisionSegment
    from lhotse.dataset import DynamicBucketingSampler, OnTheFlyFeatures, SimpleCutSampler
    from lhotse.dataset.collation import collate_audio

    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "You are using DynamicBucketingSampler")
    paired, long = ([Recording.from_file(path).to_cut() for path in paths] for paths in (files, recordings))
    for cut in paired:
        cut.clean = cut.recording
    for cut in long:
        cut.supervisions = [
            SupervisionSegment(f"{cut.id}-{i}", cut.recording_id, start, end - start, speaker=label)
            for i, (start, end, label) in enumerate(events[cut.recording_id])
        ]
    windows = CutSet.from_cuts(long).cut_into_windows(WINDOW_SECONDS).to_eager()
    in_windows = SimpleCutSampler(windows, max_duration=BATCH_SECONDS, shuffle=True)
    in_pairs = DynamicBucketingSampler(
        CutSet.from_cuts(paired), max_duration=BATCH_SECONDS, num_buckets=BUCKETS, shuffle=True
    )
    mels = OnTheFlyFeatures(Fbank(FbankConfig(num_filters=80)), use_batch_extract=False)

    def with_frames(cuts: CutSet) -> None:
        labels = np.zeros((*mels(cuts)[0].shape[:2], CLASSES), np.float32)
        for row, cut in enumerate(cuts):
            for each in cut.supervisions:
                labels[row, max(0, round(100 * each.start)) : round(100 * each.end), int(each.speaker)] = 1

    def job(sampler: object, load: Callable[[CutSet], object]) -> Job:
        def run(epoch: int) -> float:
            sampler.set_epoch(epoch)
            seconds = 0.0
            for cuts in sampler:
                load(cuts)
                seconds += sum(cut.duration for cut in cuts)
            return seconds

        return run

    return {
        "paired waveforms": job(
            in_pairs, lambda cuts: (collate_audio(cuts), collate_audio(cuts, recording_field="clean"))
        ),
        "windows": job(in_windows, collate_audio),
        "windows with log-mels and frame labels": job(in_windows, with_frames),
    }


def measure(jobs: dict[str, Job], turns: int, clock: Callable[[], float] = time.process_time) -> dict[str, np.ndarray]:
    """The speeds in each turn, after one that warms up."""
    speeds = defaultdict(list)
    for turn in range(turns + 1):
        for name in np.random.default_rng(turn).permutation(list(jobs)).tolist():  # a job pays for the one before it
            start = clock()
            seconds = jobs[name](turn)
            speeds[name].append(seconds / (clock() - start))
    return {name: np.array(speeds[name][1:]) for name in jobs}


def compare_targets(files: list[Path], turns: int, with_lhotse: bool) -> None:
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        recordings = write_recordings(files[::TIMES], Path(folder))
        events = {path.stem: events_in(soundfile.info(path).duration, rng) for path in recordings}
        peers = lhotse_jobs(files[::TIMES], recordings, events) if with_lhotse else {}
        jobs = our_jobs(files, recordings, events) | {f"Lhotse: {name}": job for name, job in peers.items()}
        speeds = measure(jobs, turns)
    print("| | audio s / CPU s | ratio | to |\n|---|--:|--:|---|")
    bases = dict.fromkeys(["with tags", "with tags from events", "with frame labels"], "log-mels")
    bases |= dict.fromkeys(["paired waveforms", "windows"], "waveforms")
    for name, speed in speeds.items():
        ratio = f"{median(speed / speeds[bases[name]]):.2f} | {bases[name]}" if name in bases else "|"
        print(f"| {name} | {median(speed):,.0f} | {ratio} |")
    for name in peers:
        print(f"{name}, over Lhotse: {median(speeds[name] / speeds[f'Lhotse: {name}']):.1f}x")


def write_hours(files: list[Path], folder: Path) -> None:
    """For each codec `minute.*`, and `hour.*` with 60 times that. MP3 and AAC are joined as they are, to save time."""

    def write(kind: str) -> None:
        minute, hour, draft = (folder / f"{name}.{kind}" for name in ("minute", "hour", "draft"))
        if not hour.exists():
            ffmpeg, quick = ["ffmpeg", "-v", "error", "-y"], ["-compression_level", "0"] * (kind == "opus")
            subprocess.run([*ffmpeg, "-i", source, *quick, minute], check=True)
            looped = [minute, "-c", "copy"] if kind in ("mp3", "m4a") else [source, *quick]
            subprocess.run([*ffmpeg, "-stream_loop", "59", "-i", *looped, draft], check=True)
            draft.rename(hour)

    folder.mkdir(exist_ok=True)
    samples = np.concatenate([soundfile.read(file, dtype="int16")[0] for file in files[:30]])
    soundfile.write(source := folder / "source.wav", samples[: 60 * RATE], RATE)
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, CODECS.values()))


def compare_long_files(files: list[Path], turns: int, folder: Path) -> None:
    def times(path: Path, count: int) -> tad.Corpus:
        return tad.open_corpus({"id": list(map(str, range(count))), "audio": [str(path)] * count})

    def in_decoders() -> float:
        return sum(native().stage_seconds()[stage] for stage in ("reading", "decoding"))

    write_hours(files, folder)
    print(
        f"| ms for {WINDOW_SECONDS:g} s | of a whole minute | window of an hour | crop of an hour |\n|---|--:|--:|--:|"
    )
    for codec, kind in CODECS.items():
        hour = folder / f"hour.{kind}"
        jobs = {
            "whole": ours(times(folder / f"minute.{kind}", 6)),
            "windows": ours(tad.open_corpus(hour).windows(WINDOW_SECONDS).split(0.1)[0]),
            "crops": ours(times(hour, 72), augment=[tad.RandomCrop(WINDOW_SECONDS)]),
        }
        whole, *parts = (1000 * WINDOW_SECONDS / speeds for speeds in measure(jobs, turns, in_decoders).values())
        cells = (f"{median(part):.2f} ({median(part / whole):.2f}x)" for part in parts)
        print(f"| {codec} | {median(whole):.2f} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--utterances", type=int, default=480)
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--no-lhotse", action="store_true")
    parser.add_argument("--long-files", action="store_true")
    parser.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir(), "hours"), help="keeps the long files"
    )
    args = parser.parse_args()
    files = sorted((args.corpus / "flac").glob("*.flac"))[: args.utterances]
    if args.long_files:
        compare_long_files(files, args.repeats, args.folder)
    else:
        compare_targets(files, args.repeats, not args.no_lhotse)


if __name__ == "__main__":
    main()
