"""Time and memory of indexing at two sizes, or beside another checkout; and what a span of a long recording costs."""

import argparse
import io
import json
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
import timeit
import zipfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile

CHECKOUT = Path(__file__).resolve().parents[1]
SHARD_ROWS = 10_000
TEXT = "a sentence of about the length that read speech has, with some more words"
CODECS = {"wav": "pcm_s16le", "flac": "flac", "ogg": "libvorbis", "opus": "libopus", "mp3": "libmp3lame"}


def clip() -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.sin(np.arange(160)), 16000, format="FLAC")
    return file.getvalue()


def loose_rows(folder: Path, count: int) -> list[dict[str, str]]:
    """No shard names a file twice, so the audio is looked at for each row."""
    for i in range(1000):
        (folder / f"{i}.flac").write_bytes(clip())
    return [
        {"id": f"u{i}", "audio_filepath": f"{i % 1000}.flac", "text": TEXT, "speaker": f"s{i % 99}"}
        for i in range(count)
    ]


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def write_manifest(folder: Path, count: int) -> Path:
    return write_lines(folder / "manifest.jsonl", map(json.dumps, loose_rows(folder, count)))


def write_spans(folder: Path, count: int) -> Path:
    """A hundred in each recording."""
    rows = loose_rows(folder, count)
    for i, row in enumerate(rows):
        row |= {"audio_filepath": f"{i // 100 % 1000}.flac", "offset": i % 100 / 16000, "duration": 0.003}
    return write_lines(folder / "manifest.jsonl", map(json.dumps, rows))


def write_table(folder: Path, count: int) -> Path:
    rows = ("\t".join([*row.values(), str(i % 5)]) for i, row in enumerate(loose_rows(folder, count)))
    return write_lines(folder / "table.tsv", ["id\tpath\ttext\tspeaker\tfold", *rows])


def write_kaldi(folder: Path, count: int) -> Path:
    rows = loose_rows(folder, count)
    for name, key in {"wav.scp": "audio_filepath", "text": "text", "utt2spk": "speaker"}.items():
        write_lines(folder / name, (f"{row['id']} {row[key]}" for row in rows))
    return folder


def write_lhotse(folder: Path, count: int) -> Path:
    def cut(row: dict[str, str]) -> str:
        span = {"id": row["id"], "start": 0, "duration": 0.01, "channel": 0}
        sources = [{"type": "file", "channels": [0], "source": row["audio_filepath"]}]
        recording = {"id": row["id"], "sources": sources, "sampling_rate": 16000, "num_samples": 160, "duration": 0.01}
        supervision = span | {"recording_id": row["id"], "text": TEXT, "speaker": row["speaker"]}
        return json.dumps(span | {"supervisions": [supervision], "recording": recording, "type": "MonoCut"})

    return write_lines(folder / "cuts.jsonl", map(cut, loose_rows(folder, count)))


def write_folder(folder: Path, count: int) -> Path:
    audio = clip()
    for i in range(count):
        (folder / f"class{i % 10}").mkdir(exist_ok=True)
        (folder / f"class{i % 10}" / f"{i}.flac").write_bytes(audio)
    return folder


def write_parquet(folder: Path, count: int) -> Path:
    import pyarrow as pa
    import pyarrow.parquet as pq

    audio = clip()
    for start in range(0, count, SHARD_ROWS):
        rows = [
            {"audio": {"bytes": audio, "path": f"{i}.flac"}, "id": f"u{i}", "text": TEXT, "speaker_id": i % 99}
            for i in range(start, min(count, start + SHARD_ROWS))
        ]
        path = folder / f"{start // SHARD_ROWS}.parquet"
        pq.write_table(pa.Table.from_pylist(rows), path, compression="none", use_dictionary=False)
    return folder


def write_tfrecord(folder: Path, count: int) -> Path:
    import tensorflow as tf

    audio = clip()
    for start in range(0, count, SHARD_ROWS):
        with tf.io.TFRecordWriter(str(folder / f"{start // SHARD_ROWS}.tfrecord")) as file:
            for i in range(start, min(count, start + SHARD_ROWS)):
                example = tf.train.Example()
                for name, value in {"id": f"u{i}".encode(), "audio": audio, "text": TEXT.encode()}.items():
                    example.features.feature[name].bytes_list.value.append(value)
                file.write(example.SerializeToString())
    return folder


def write_webdataset(folder: Path, count: int) -> Path:
    """The keys of a shard are written once, and their folder's name is replaced by one with the same checksum."""
    buffer, members = io.BytesIO(), {"flac": clip(), "txt": TEXT.encode()}
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for i in range(min(count, SHARD_ROWS)):
            for suffix, content in members.items():
                member = tarfile.TarInfo(f"000999/{i}.{suffix}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    for shard in range(-(-count // SHARD_ROWS)):
        name = f"{shard:03d}{999 - shard:03d}/".encode()
        (folder / f"shard-{shard:06d}.tar").write_bytes(buffer.getvalue().replace(b"000999/", name))
    return folder


def write_hdf(folder: Path, count: int) -> Path:
    import h5py

    for start in range(0, count, SHARD_ROWS):
        with h5py.File(folder / f"{start // SHARD_ROWS}.hdf", "w") as file:
            rows = range(start, min(count, start + SHARD_ROWS))
            file.attrs["sample_rate"] = 16000
            file["inputs"], file["seqLengths"] = np.zeros((160 * len(rows), 1), np.int16), [[160, 0]] * len(rows)
            file["seqTags"] = [f"u{i}".encode() for i in rows]
    return folder


def write_oggzip(folder: Path, count: int) -> Path:
    """One zip, with one listing."""
    audio = clip()
    with zipfile.ZipFile(folder / "out.zip", "w") as archive:
        rows = (f"{{'file': '{i}.ogg', 'text': {TEXT!r}, 'duration': 0.01}},\n" for i in range(count))
        archive.writestr("out.txt", f"[\n{''.join(rows)}]")
        for i in range(count):
            archive.writestr(f"out/{i}.ogg", audio)
    return folder / "out.zip"


WRITERS = {
    writer.__name__.removeprefix("write_"): writer
    for writer in (
        *(write_manifest, write_spans, write_table, write_kaldi, write_lhotse, write_folder),
        *(write_webdataset, write_parquet, write_tfrecord, write_hdf, write_oggzip),
    )
}
SIZED = ["manifest", "webdataset", "hdf", "oggzip"]


def peak_mb() -> float:
    """Of this process alone: ru_maxrss would start from that of its parent."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def measure(path: str) -> dict[str, float]:
    from tfaudio_data import open_corpus

    base_mb, base_cpu, started = peak_mb(), cpu_seconds(), time.perf_counter()
    corpus = open_corpus(path)
    run = {"seconds": time.perf_counter() - started, "cpu": cpu_seconds() - base_cpu, "mb": peak_mb() - base_mb}
    for name, work in {"again": lambda: open_corpus(path), "iterate": lambda: list(islice(corpus, 4096))}.items():
        run[name] = min(timeit.repeat(work, timer=time.process_time, repeat=3, number=1))
    return run | {"count": len(corpus)}


def measured(path: Path, checkout: Path = CHECKOUT) -> dict[str, float]:
    """In a new process, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TFAUDIO_DATA_CACHE": cache, "PYTHONPATH": str(checkout)}
        command = [sys.executable, __file__, "--child", path]
        return json.loads(subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL))


def compare_sizes(formats: list[str], sizes: list[int]) -> None:
    print(f"{'format':11}{'utterances':>11}{'seconds':>9}{'CPU s':>8}{'added MB':>10}{'reopen ms':>11}")
    for name in formats:
        runs = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                runs.append(run := measured(WRITERS[name](Path(folder), size)))
            figures = f"{run['seconds']:9.1f}{run['cpu']:8.1f}{run['mb']:10.0f}{run['again'] * 1e3:11.0f}"
            print(f"{name:11}{run['count']:11}{figures}", flush=True)
        count, seconds, mb = (runs[-1][key] / runs[0][key] for key in ("count", "seconds", "mb"))
        print(f"{name}: {count:.0f}x the utterances take {seconds:.1f}x the time and {mb:.1f}x the memory")


def compare_checkouts(formats: list[str], size: int, other: Path, repeats: int) -> None:
    print(f"CPU ms for {size} utterances, here / in {other}: the least of {repeats} runs")
    print(f"{'format':11}{'first opening':>28}{'reopening':>28}{'iterating over 4096':>28}")
    for name in formats:
        with tempfile.TemporaryDirectory() as folder:
            path = WRITERS[name](Path(folder), size)
            sides = list(zip(*((measured(path), measured(path, other)) for _ in range(repeats)), strict=True))
        pairs = ([1e3 * min(run[key] for run in runs) for runs in sides] for key in ("cpu", "again", "iterate"))
        print(f"{name:11}" + "".join(f"{f'{a:.1f} / {b:.1f} = {a / b:.2f}':>28}" for a, b in pairs), flush=True)


def write_recording(path: Path, encoder: str, seconds: int) -> None:
    noise = ["-f", "lavfi", "-i", "anoisesrc=color=pink:amplitude=0.2:sample_rate=16000:seed=1"]
    subprocess.run(["ffmpeg", "-v", "error", *noise, "-t", str(seconds), "-c:a", encoder, path], check=True)


def compare_spans(seconds: int) -> None:
    import tfaudio_data as tad

    def cpu_ms(folder: Path, rows: list[dict[str, object]]) -> float:
        manifest = folder / "manifest.jsonl"
        manifest.write_text("".join(json.dumps(row | {"id": i}) + "\n" for i, row in enumerate(rows)))
        pipeline, times = tad.Pipeline(tad.open_corpus(manifest), threads=1), []
        for epoch in range(4):
            started = time.process_time()
            sum(1 for _ in pipeline.epoch(epoch))
            times.append(time.process_time() - started)
        return min(times) * 1e3 / len(rows)

    print(f"\nCPU ms for 10 s of audio: as a file, and as a span of {seconds} s")
    for suffix, encoder in CODECS.items():
        with tempfile.TemporaryDirectory() as name:
            os.environ["TFAUDIO_DATA_CACHE"], folder = name, Path(name)
            write_recording(folder / f"short.{suffix}", encoder, 10)
            write_recording(folder / f"long.{suffix}", encoder, seconds)
            offsets = np.linspace(0, seconds - 11, 100).tolist()
            alone = cpu_ms(folder, [{"audio_filepath": f"short.{suffix}"}] * 100)
            span = cpu_ms(folder, [{"audio_filepath": f"long.{suffix}", "offset": o, "duration": 10} for o in offsets])
        print(f"{suffix:6}{alone:7.2f}{span:7.2f}{span / alone:6.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--formats", nargs="*", choices=WRITERS)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="compare with it instead, at the first size")
    parser.add_argument("--repeats", type=int, default=2, help="of that comparison")
    parser.add_argument("--spans", nargs="?", type=int, const=3600, metavar="SECONDS", help="measure spans instead")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure(args.child)))
    elif args.spans:
        compare_spans(args.spans)
    elif args.against:
        compare_checkouts(args.formats or list(WRITERS), args.sizes[0], args.against, args.repeats)
    else:
        compare_sizes(args.formats or SIZED, args.sizes)


if __name__ == "__main__":
    main()
