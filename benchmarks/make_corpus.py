"""Build the benchmark corpus from any folder of speech clips, and pack it the way each peer likes best."""

import argparse
import io
import json
import math
import shutil
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import soundfile
import soxr
from job import CODECS, RATE, Utterance, read_manifest
from lhotse import CutSet, Recording, SupervisionSegment
from lhotse.shar import TarWriter

CLIP_SUFFIXES = {".flac", ".mp3", ".ogg", ".opus", ".wav"}
WORDS = ["the", "of", "and", "speech", "model", "river", "morning", "said", "little", "would"]
CUTS_PER_SHARD = 50
ZIPS = 12
WORDS_PER_SECOND = 2.8
VORBIS_COMPRESSION = 0.7  # Vorbis quality 3: ffmpeg's default, and so that of RETURNN's packing tool
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def draw_seconds(rng: np.random.Generator) -> float:
    """Length of one utterance. As in LibriSpeech, most last 12-17 s and a flat tail is shorter."""
    return rng.triangular(11.0, 15.0, 17.0) if rng.random() < 0.72 else rng.uniform(1.5, 12.0)


def read_clips(folder: Path, rate: int) -> list[np.ndarray]:
    """Every clip below `folder`, as mono at `rate` on the scale of int16."""
    clips = []
    for path in sorted(folder.rglob("[!.]*")):
        if path.suffix.lower() in CLIP_SUFFIXES:
            audio, own_rate = soundfile.read(path, always_2d=True)
            mono = audio.mean(axis=1) * 32768
            clips.append(mono if own_rate == rate else soxr.resample(mono, own_rate, rate))
    return [clip for clip in clips if len(clip)]


def draw_audio(rng: np.random.Generator, clips: list[np.ndarray], length: int, rate: int) -> np.ndarray:
    """Join random pieces of the clips, each at a random gain."""
    pieces: list[np.ndarray] = []
    while sum(map(len, pieces)) < length:
        clip = clips[rng.integers(len(clips))]
        size = min(rng.integers(rate // 2, 3 * rate), len(clip))
        start = rng.integers(max(1, len(clip) - size))
        pieces.append(clip[start : start + size] * 10 ** (rng.uniform(-4.0, 4.0) / 20))
    return np.concatenate(pieces)[:length].round().clip(-32768, 32767).astype(np.int16)


def set_ogg_serial(data: bytes, serial: int) -> bytes:
    """Replace the stream serial number, which libsndfile draws from the clock."""
    pages, start = [], 0
    while start < len(data):
        body = start + 27 + data[start + 26]
        page = bytearray(data[start : body + sum(data[start + 27 : body])])
        struct.pack_into("<I", page, 14, serial)
        struct.pack_into("<I", page, 22, 0)
        # Ogg's checksum is zlib's, bit-reversed and without its two inversions.
        crc = zlib.crc32(page.translate(REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
        page[22:26] = crc.to_bytes(4, "big").translate(REVERSED_BITS)
        pages.append(page)
        start += len(page)
    return b"".join(pages)


def encode(audio: np.ndarray, rate: int, codec: str, serial: int) -> bytes:
    file = io.BytesIO()
    if codec == "flac":
        soundfile.write(file, audio, rate, format="FLAC", subtype="PCM_16")
        return file.getvalue()
    soundfile.write(file, audio, rate, format="OGG", subtype="VORBIS", compression_level=VORBIS_COMPRESSION)
    return set_ogg_serial(file.getvalue(), serial)


def write_files(out: Path, clips: list[np.ndarray], hours: float, rate: int, seconds: float | None) -> None:
    """One file per utterance and codec. The texts are random words, not transcripts."""
    rng = np.random.default_rng(0)
    for codec in CODECS:
        (out / codec).mkdir(parents=True)
    index, total = 0, 0.0
    while total < hours * 3600:
        audio = draw_audio(rng, clips, round((seconds or draw_seconds(rng)) * rate), rate)
        duration = len(audio) / rate
        text = " ".join(rng.choice(WORDS, round(duration * WORDS_PER_SECOND)))
        for codec in CODECS:
            name = f"utt{index:06d}.{codec}"
            (out / codec / name).write_bytes(encode(audio, rate, codec, index))
            with (out / codec / "manifest.jsonl").open("a") as manifest:
                print(json.dumps({"audio_filepath": name, "duration": duration, "text": text}), file=manifest)
        index, total = index + 1, total + duration
    print(f"{index} utterances, {total / 3600:.2f} h, mean {total / index:.1f} s")


def write_shar_flac(utterances: list[Utterance], out: Path) -> None:
    """An even number of equal shards, so that two workers get equal shares."""
    cuts = []
    for utterance in utterances:
        name = utterance.path.stem
        cut = Recording.from_file(utterance.path, recording_id=name).to_cut().with_id(name)
        cut.supervisions = [SupervisionSegment(name, name, 0.0, cut.duration, text=utterance.text)]
        cuts.append(cut)
    shards = 2 * max(1, round(len(cuts) / CUTS_PER_SHARD / 2))
    out.mkdir()
    CutSet.from_cuts(cuts).to_shar(out, fields={"recording": "flac"}, shard_size=math.ceil(len(cuts) / shards))


def write_shar_ogg(shar_flac: Path, ogg: Path, out: Path) -> None:
    """The same shards holding the Ogg files' own bytes, where to_shar would encode them again."""
    out.mkdir()
    for cuts in shar_flac.glob("cuts.*"):
        shutil.copy(cuts, out)
    for shard in shar_flac.glob("recording.*"):
        with tarfile.open(shard) as source, TarWriter(str(out / shard.name), shard_size=None) as writer:
            for member in source:
                if member.name.endswith(".flac"):
                    path = (ogg / member.name).with_suffix(".ogg")
                    writer.write(path.name, io.BytesIO(path.read_bytes()))
                elif metadata := source.extractfile(member):
                    writer.write(member.name, io.BytesIO(metadata.read()))


def write_oggzip(utterances: list[Utterance], out: Path) -> None:
    """RETURNN's layout: NAME.zip holds NAME.txt, a Python list of dicts, and the audio under NAME/."""
    out.mkdir()
    size = math.ceil(len(utterances) / ZIPS)
    for index, start in enumerate(range(0, len(utterances), size)):
        name, part = f"part{index:03d}", utterances[start : start + size]
        entries = [{"text": u.text, "duration": u.duration, "file": u.path.name, "seq_name": u.path.stem} for u in part]
        listing = "[\n" + "".join(f"{entry!r},\n" for entry in entries) + "]\n"
        with zipfile.ZipFile(out / f"{name}.zip", "w") as archive:
            archive.writestr(zipfile.ZipInfo(f"{name}.txt"), listing, zipfile.ZIP_DEFLATED)
            for u in part:
                archive.writestr(zipfile.ZipInfo(f"{name}/{u.path.name}"), u.path.read_bytes(), zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, metavar="CLIPS", help="a folder of speech, at any rate")
    parser.add_argument("out", type=Path, metavar="OUT", help="a new or empty folder")
    parser.add_argument("--hours", type=float, default=6.0)
    parser.add_argument("--rate", type=int, default=RATE, help="of the stored audio; only plain and ours resample it")
    parser.add_argument("--seconds", type=float, help="one length for all utterances (default: as in LibriSpeech)")
    args = parser.parse_args()
    out: Path = args.out
    if args.hours <= 0:
        parser.error("--hours must be positive")
    if out.exists() and any(out.iterdir()):
        parser.error(f"{out} is not empty")
    clips = read_clips(args.clips, args.rate)
    if not clips:
        parser.error(f"{args.clips} holds no audio ({', '.join(sorted(CLIP_SUFFIXES))})")
    write_files(out, clips, args.hours, args.rate, args.seconds)
    write_shar_flac(read_manifest(out, "flac"), out / "shar_flac")
    write_shar_ogg(out / "shar_flac", out / "ogg", out / "shar_ogg")
    write_oggzip(read_manifest(out, "ogg"), out / "oggzip")
    write_oggzip(read_manifest(out, "flac"), out / "oggzip_flac")


if __name__ == "__main__":
    main()
