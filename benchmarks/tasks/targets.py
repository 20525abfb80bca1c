"""What targets cost, and paired audio and windows beside Lhotse: targets.py CORPUS.

CORPUS is a folder that make_corpus.py wrote. Speeds are seconds of delivered audio for each second of CPU time, so
Lhotse runs in this process and pays nothing for workers. Its epochs are shorter, as their start costs it little.
Repeats are interleaved, and the figures are medians.
"""

import argparse
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import soundfile

import tfaudio_data as tad

RATE, CLASSES, WINDOW_SECONDS, BATCH_SECONDS, BUCKETS = 16000, 10, 5.0, 200, 10
TIMES = 8  # our epochs are so much longer than Lhotse's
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
    pipeline = tad.Pipeline(corpus, batch_seconds=BATCH_SECONDS, num_buckets=BUCKETS, **options)
    per_second = 100 if pipeline.features else RATE

    def run(epoch: int) -> float:
        return sum(batch["input_lengths"].numpy().sum() for batch in pipeline.epoch(epoch)) / per_second

    return run


def our_jobs(files: list[Path], recordings: list[Path], events: dict[str, list]) -> dict[str, Job]:
    rng, corpus = np.random.default_rng(0), tad.open_corpus(files)
    tags = [rng.choice(CLASSES, 3).tolist() for _ in files]
    tagged = corpus.with_fields(tags=tags, events=[events_in(seconds, rng) for seconds in corpus.durations])
    paired = tad.open_corpus(files, join={"clean": files})
    windows, frames = repeated(recordings, events, 3 * TIMES).windows(WINDOW_SECONDS), tad.FrameLabels(range(CLASSES))
    long = repeated(recordings, {name: [] for name in events}, len(windows))
    mels = {"features": "logmel", "speeds": (0.9, 1.0, 1.1)}
    return {
        "log-mels": ours(tagged, **mels),
        "with tags": ours(tagged, labels=tad.MultiHot(range(CLASSES), field="tags"), **mels),
        "with tags from events": ours(tagged, labels=tad.MultiHot(range(CLASSES), field="events"), **mels),
        "with frame labels": ours(tagged, labels=frames, **mels),
        "waveforms": ours(paired),
        "paired waveforms": ours(paired, labels=tad.Audio("clean")),
        "crops": ours(long, augment=[tad.RandomCrop(WINDOW_SECONDS)]),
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


def measure(jobs: dict[str, Job], repeats: int) -> dict[str, float]:
    """The first epoch is a warm-up."""
    speeds = defaultdict(list)
    for turn in range(repeats + 1):
        for name in np.random.default_rng(turn).permutation(list(jobs)).tolist():  # a job pays for the one before it
            start = time.process_time()
            seconds = jobs[name](turn)
            speeds[name].append(seconds / (time.process_time() - start))
    return {name: median(speeds[name][1:]) for name in jobs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--utterances", type=int, default=640)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-lhotse", action="store_true")
    args = parser.parse_args()
    files, rng = sorted((args.corpus / "flac").glob("*.flac"))[: args.utterances], np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        recordings = write_recordings(files[::TIMES], Path(folder))
        events = {path.stem: events_in(soundfile.info(path).duration, rng) for path in recordings}
        peers = {} if args.no_lhotse else lhotse_jobs(files[::TIMES], recordings, events)
        jobs = our_jobs(files, recordings, events) | {f"Lhotse: {name}": job for name, job in peers.items()}
        speeds = measure(jobs, args.repeats)
    print("| | audio s / CPU s | ratio | to |\n|---|--:|--:|---|")
    bases = dict.fromkeys(["with tags", "with tags from events", "with frame labels"], "log-mels")
    bases |= dict.fromkeys(["paired waveforms", "crops", "windows"], "waveforms")
    for name, speed in speeds.items():
        ratio = f"{speed / speeds[bases[name]]:.2f} | {bases[name]}" if name in bases else "|"
        print(f"| {name} | {speed:,.0f} | {ratio} |")
    for name in peers:
        print(f"{name}, over Lhotse: {speeds[name] / speeds[f'Lhotse: {name}']:.1f}x")


if __name__ == "__main__":
    main()
