"""Time and memory of indexing at two sizes, and what a span of an hour-long recording costs: indexing.py."""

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
import zipfile
from pathlib import Path

import numpy as np
import soundfile

SHARD_ROWS = 10_000
TEXT = "a sentence of about the length that read speech has, with some more words"
CODECS = {"wav": "pcm_s16le", "flac": "flac", "ogg": "libvorbis", "opus": "libopus", "mp3": "libmp3lame"}


def clip() -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.sin(np.arange(160)), 16000, format="FLAC")
    return file.getvalue()


def write_manifest(folder: Path, count: int) -> Path:
    """No shard names a file twice, so the audio is looked at for each row."""
    for i in range(1000):
        (folder / f"{i}.flac").write_bytes(clip())
    with open(folder / "manifest.jsonl", "w") as file:
        for i in range(count):
            row = {"id": f"u{i}", "audio_filepath": f"{i % 1000}.flac", "text": TEXT, "speaker": f"s{i % 99}"}
            print(json.dumps(row), file=file)
    return folder / "manifest.jsonl"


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


WRITERS = {"manifest": write_manifest, "webdataset": write_webdataset, "hdf": write_hdf, "oggzip": write_oggzip}


def peak_mb() -> float:
    """Of this process alone: ru_maxrss would start from that of its parent."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def measure(path: str) -> dict[str, float]:
    from tfaudio_data import open_corpus

    base_mb, started = peak_mb(), time.perf_counter()
    count = len(open_corpus(path))
    indexed, added_mb = time.perf_counter(), peak_mb() - base_mb
    open_corpus(path)
    again = time.perf_counter() - indexed
    cpu = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {"count": count, "seconds": indexed - started, "cpu": cpu, "mb": added_mb, "again": again}


def compare_sizes(formats: list[str], sizes: list[int]) -> None:
    print(f"{'format':11}{'utterances':>11}{'seconds':>9}{'CPU s':>8}{'added MB':>10}{'reopen ms':>11}")
    for name in formats:
        runs = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
                command = [sys.executable, __file__, "--child", WRITERS[name](Path(folder), size)]
                environment = os.environ | {"TFAUDIO_DATA_CACHE": cache}
                run = json.loads(subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL))
            runs.append(run)
            figures = f"{run['seconds']:9.1f}{run['cpu']:8.1f}{run['mb']:10.0f}{run['again'] * 1e3:11.0f}"
            print(f"{name:11}{run['count']:11}{figures}", flush=True)
        count, seconds, mb = (runs[-1][key] / runs[0][key] for key in ("count", "seconds", "mb"))
        print(f"{name}: {count:.0f}x the utterances take {seconds:.1f}x the time and {mb:.1f}x the memory")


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
    parser.add_argument("--formats", nargs="*", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--spans", nargs="?", type=int, const=3600, metavar="SECONDS", help="measure spans instead")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure(args.child)))
    elif args.spans:
        compare_spans(args.spans)
    else:
        compare_sizes(args.formats, args.sizes)


if __name__ == "__main__":
    main()
