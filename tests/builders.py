"""Small corpora and signals for the tests, written without the package's help."""

import gzip
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
CODECS = {
    "wav": ("WAV", "PCM_16"),
    "flac": ("FLAC", "PCM_16"),
    "ogg": ("OGG", "VORBIS"),
    "opus": ("OGG", "OPUS"),
    "mp3": ("MP3", "MPEG_LAYER_III"),
}


def missing(what):
    """CI has everything, so there a test may not be skipped."""
    (pytest.fail if os.environ.get("TFAUDIO_DATA_TEST_ALL") else pytest.skip)(f"needs {what}")


def program(name, *args, stdin=None):
    if not shutil.which(name):
        missing(name)
    return subprocess.run([name, *map(str, args)], input=stdin, capture_output=True, check=True).stdout


def python(*args, **environment):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, timeout=400, check=False
    )


def signal(num_samples, channels=1, seed=0):
    """Tones in a little noise, on the grid of 16 bits. float32 [samples, channels]."""
    rng = np.random.default_rng(seed)
    phases = np.arange(num_samples)[:, None, None] * rng.uniform(0.02, 0.5, (channels, 3))
    samples = 0.2 * np.sin(phases + 1).sum(axis=2) + rng.normal(0, 0.003, (num_samples, channels))
    return (np.round(samples * 32768) / 32768).astype(np.float32)


def encode(samples, rate=16000, codec="wav"):
    file = io.BytesIO()
    container, subtype = CODECS.get(codec, codec)
    exact = np.round(samples * 32768).astype(np.int16) if subtype == "PCM_16" else samples
    soundfile.write(file, exact, rate, format=container, subtype=subtype)
    return file.getvalue()


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def write_manifest(folder, lengths, codec="wav", rate=16000):
    """Utterance `u<i>` is `signal(lengths[i], seed=i)`."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for i, length in enumerate(lengths):
        (folder / f"u{i}.{codec}").write_bytes(encode(signal(length, seed=i), rate, codec))
        rows.append({"audio_filepath": f"u{i}.{codec}", "text": "abc"[i % 3] * (1 + i % 4), "speaker": f"s{i % 2}"})
    return write_rows(folder / "manifest.jsonl", rows)


def write_spans(folder, lengths, **fields):
    """Many utterances at little cost: spans of one file."""
    (folder / "long.wav").write_bytes(encode(signal(max(lengths))))
    rows = [
        {"audio_filepath": "long.wav", "id": f"u{i}", "offset": 0, "duration": length / 16000}
        | {name: values[i] for name, values in fields.items()}
        for i, length in enumerate(map(int, lengths))
    ]
    return write_rows(folder / "spans.jsonl", rows)


def write_oggzip(path, audio, method=zipfile.ZIP_DEFLATED, listing=None):
    """`audio` maps ids to encoded files."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [{"text": f"text {name}", "file": f"{name}.ogg", "seq_name": name, "duration": 0.25} for name in audio]
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr(f"{path.stem}.txt", listing or "[\n" + "".join(f"{row!r},\n" for row in rows) + "]\n")
        for name, data in reversed(audio.items()):
            archive.writestr(f"{path.stem}/{name}.ogg", data)
    return path


def write_shar(folder, shards):
    """Each shard maps ids to encoded files."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, audio in enumerate(shards):
        with (
            gzip.open(folder / f"cuts.{number:06d}.jsonl.gz", "wt") as cuts,
            tarfile.open(folder / f"recording.{number:06d}.tar", "w") as tar,
        ):
            for name, data in audio.items():
                print(json.dumps({"id": name, "supervisions": [{"text": f"text {name}", "speaker": "s"}]}), file=cuts)
                for suffix, content in (("flac", data), ("json", b"{}")):
                    member = tarfile.TarInfo(f"{name}.{suffix}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
    return folder


def write_shards_of(folder, sizes, length=None):
    """A Shar with so many utterances in each shard, of one length or of random ones."""
    rng = np.random.default_rng(sizes)
    shards = [
        {f"{s}-{i}": encode(signal(length or rng.integers(1, 2500))) for i in range(size)}
        for s, size in enumerate(sizes)
    ]
    return write_shar(folder, shards)


def clips(names, codec="flac", length=4000):
    return {name: encode(signal(length + 100 * i, seed=i), codec=codec) for i, name in enumerate(names)}


def batches(pipeline, epoch=0, **options):
    return list(pipeline.epoch(epoch, **options).as_numpy_iterator())


def rows_by_id(pipeline, epoch=0):
    """Each utterance's row of its batch, with `inputs` cut to its length."""
    rows = {}
    for batch in batches(pipeline, epoch):
        for i in np.flatnonzero(batch["index"] >= 0):
            row = {name: values[i] for name, values in batch.items()}
            assert pipeline.corpus.ids[row["index"]] not in rows
            rows[pipeline.corpus.ids[row["index"]]] = row | {"inputs": row["inputs"][: row["input_lengths"]]}
    return rows


def same_batches(first, second):
    return len(first) == len(second) and all(
        a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)
        for a, b in zip(first, second, strict=True)
    )
