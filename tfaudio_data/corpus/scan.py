"""Entries to rows of the index: each utterance's audio is looked at for its exact length."""

import hashlib
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from ..audio import containers
from ..audio.codecs import RAW_TYPES, Codec
from ..audio.limits import MAX_STORED_BYTES, AudioError, check_format, check_length
from ..audio.mp3_spans import Mp3Frames
from ..audio.probe import Probe, probe
from ..audio.stored import read_stored
from ..errors import Problem
from ..formats.fields import finished
from ..formats.source import Entry, Features, Raw
from .cache import stamp
from .index import COLUMNS, SHARD_COLUMNS, Index, encode, encode_fields, pack_strings

TOLERANCE_SECONDS = 0.5  # as in Lhotse and Kaldi
ROUNDING_SECONDS = 0.011  # of an offset and a duration with two decimals
LONG_MP3_SAMPLES = 1 << 19
IS_COMMAND = "is the output of a shell command, which is run only by `tfaudio-data pack --allow-commands`"
_FOR_PACK = (IS_COMMAND, containers.NEEDS_PACKING, containers.NOT_AUDIO, "is MPEG audio", "holds several Ogg streams")
_NO_FEATURES = Features("", 0, 0, 0.0, 0, 0)
Stamps = Mapping[str, list[int] | None]


def _samples(seconds: float, rate: int) -> int:
    """Rounds as Lhotse does. Truncating would often be a sample short."""
    return math.floor(round(seconds * rate, 8) + 0.5)


def _is_span(entry: Entry) -> bool:
    return entry.start_seconds is not None or entry.sample_span is not None


def played_rate(entry: Entry, rate: int) -> int:
    return round(rate * entry.speed)


def extent(entry: Entry, audio: Probe) -> tuple[int, int, str]:
    """The start and the number of samples, and a remark if the entry is not quite right."""
    rate = played_rate(entry, audio.sample_rate)
    check_format(rate, audio.channels)
    seconds = audio.num_samples / rate
    if entry.channel >= audio.channels:
        raise AudioError(f"names channel {entry.channel}, but has only {audio.channels}, counted from 0")
    if entry.sample_span is not None:
        start, wanted = entry.sample_span[0], entry.sample_span[1] or audio.num_samples - entry.sample_span[0]
    elif entry.start_seconds is not None:
        start = _samples(entry.start_seconds, rate)
        wanted = audio.num_samples - start if entry.seconds is None else _samples(entry.seconds, rate)
    else:
        wrong = entry.seconds is not None and abs(entry.seconds - seconds) > TOLERANCE_SECONDS
        return -1, audio.num_samples, f"lasts {seconds:.2f} s, not {entry.seconds} s; all of it is used" * wrong
    excess = (start + wanted - audio.num_samples) / rate
    if start >= audio.num_samples or excess > TOLERANCE_SECONDS:
        raise AudioError(f"has a span from {start / rate:g} s that runs past the recording's end at {seconds:.2f} s")
    if not wanted:
        raise AudioError("has a span that holds no samples")
    remark = f"has a span that ends {excess:.2f} s after its recording; what there is, is used"
    if entry.sample_span and entry.seconds is not None and abs(entry.seconds - wanted / rate) > TOLERANCE_SECONDS:
        return (
            start,
            min(wanted, audio.num_samples - start),
            f"has a span of {wanted / rate:.2f} s, not {entry.seconds} s",
        )
    return start, min(wanted, audio.num_samples - start), remark * (excess > ROUNDING_SECONDS)


def _probe_raw(entry: Entry, raw: Raw) -> Probe:
    check_format(raw.sample_rate, raw.channels)
    if raw.codec == Codec.NONE:
        return Probe(max(1, _samples(entry.seconds or 0, raw.sample_rate)), raw.sample_rate, 1, raw.codec)
    if entry.size > MAX_STORED_BYTES:
        raise AudioError("is over the limit of 2 GiB")
    num_samples, rest = divmod(entry.size, RAW_TYPES[raw.codec].itemsize * raw.channels)
    if rest or not num_samples:
        raise AudioError("is cut short: it ends inside a sample" if rest else "holds no samples")
    return Probe(num_samples, raw.sample_rate, raw.channels, raw.codec)


def probe_entries(entries: Sequence[Entry]) -> list[Probe | str]:
    """For each entry, what its audio is or why it cannot be used."""

    @lru_cache(None)  # spans share their recording
    def probe_stored(*stored: Any) -> Probe | str:
        try:
            return probe(read_stored(*stored))
        except AudioError as error:
            return str(error)

    @lru_cache(8)
    def mp3_frames(rate: int, *stored: Any) -> Mp3Frames | None:
        frames = Mp3Frames(read_stored(*stored))
        return frames if frames.agrees_with_decoder(rate) else None

    def probe_entry(entry: Entry) -> Probe | str:
        if entry.problem or entry.command:
            return entry.problem or IS_COMMAND
        if not entry.path:
            return Probe(0, 0, 0, Codec.NONE)
        if entry.raw:
            try:
                return _probe_raw(entry, entry.raw)
            except AudioError as error:
                return str(error)
        stored = (entry.path, entry.offset, entry.size, entry.inflated_size, entry.crc, entry.pieces)
        audio = probe_stored(*stored)
        if isinstance(audio, Probe) and audio.codec in (Codec.MP3, Codec.MP3_FRAMES) and _is_span(entry):
            with suppress(AudioError):  # shard_index tells what is wrong with the span
                in_one_range = entry.crc < 0 and not entry.pieces and audio.num_samples > LONG_MP3_SAMPLES
                if frames := in_one_range and mp3_frames(audio.sample_rate, *stored):
                    return audio._replace(window=frames.window(*extent(entry, audio)[:2]))
        return audio

    # In the order of their files, as the spans of a recording need not be listed together.
    probes = {i: probe_entry(entries[i]) for i in sorted(range(len(entries)), key=lambda i: entries[i].path)}
    return [probes[i] for i in range(len(entries))]


def _told(entry: Entry, cause: str, is_archive: bool) -> Problem:
    path = "" if entry.command or (is_archive and entry.place and entry.size >= 0) else entry.path
    return Problem(entry.id, ": ".join(filter(None, (entry.place, path))), cause)


def _row(entry: Entry, audio: Probe) -> tuple[tuple[int, ...], str]:
    """The columns after `position`, and a remark."""
    start, num_samples, remark = extent(entry, audio) if entry.path else (-1, 0, "")
    features = entry.features or _NO_FEATURES
    check_length(max(num_samples * audio.channels, features.num_frames * features.num_bins))
    offset, size, codec = entry.offset, entry.size, audio.codec
    if window := audio.window:
        offset, size, start, codec = offset + window.offset, window.size, start - window.first_sample, Codec.MP3_FRAMES
    rate = played_rate(entry, audio.sample_rate)
    return (
        *(offset, size, entry.inflated_size, entry.crc, start, num_samples),
        *(rate, audio.sample_rate * (rate != audio.sample_rate), audio.channels, entry.channel, codec),
        entry.text is not None,
        *(features.offset, features.size, features.num_frames, features.num_bins, round(features.frame_shift * 1e9)),
    ), remark


def path_columns(prefix: str, paths: Sequence[str], stamps: Stamps) -> dict[str, np.ndarray]:
    """Those of one shard. If its rows lie in one of the files in `stamps`, that is checked as they are read."""
    distinct = set(paths) - {""}
    known = stamps.get(next(iter(distinct))) if len(distinct) == 1 else None
    root = os.fsencode(os.path.commonprefix(list(distinct)))
    names = [os.fsencode(path)[len(root) :] for path in paths] if len(distinct) > 1 else [b""] * len(paths)
    size, mtime_ns = (known or [-1, -1])[:2]
    return {
        **pack_strings(f"{prefix}name", names),
        **pack_strings(f"{prefix}root", [root]),
        f"{prefix}file_size": np.array([size], np.int64),
        f"{prefix}file_mtime_ns": np.array([mtime_ns], np.int64),
    }


def shard_index(entries: Sequence[Entry], probes: Sequence[Probe | str], format: str, stamps: Stamps) -> Index:
    """The index of one shard. `stamps` are those of the source's archives; loose files have none."""
    index = Index({}, [], [], {})
    good: list[Entry] = []
    rows = []
    for position, (entry, audio) in enumerate(zip(map(finished, entries), probes, strict=True)):
        if entry.from_cwd:
            index.cwd = os.getcwd()
        try:
            if entry.problem or isinstance(audio, str):
                raise AudioError(entry.problem or audio)
            row, remark = _row(entry, audio)
        except AudioError as error:
            if str(error).startswith(_FOR_PACK):
                plain = entry._replace(features=None)._asdict() | {"pieces": entry.pieces.hex()}
                index.deferred.append([len(good), len(index.problems), plain])
            index.problems.append(_told(entry, str(error), bool(stamps)))
            if entry.path and entry.path not in stamps and not entry.command:
                index.watched[entry.path] = stamp(entry.path)  # it may get repaired
                index.cwd = os.getcwd()
            continue
        if remark:
            index.notes.append(str(_told(entry, remark, bool(stamps))))
        rows.append((position, *row))
        good.append(entry)

    table = np.array(rows, np.int64).reshape(-1, len(COLUMNS))
    index.arrays = {name: table[:, i].astype(dtype) for i, (name, dtype) in enumerate(COLUMNS.items())}
    features = [entry.features or _NO_FEATURES for entry in good]
    index.arrays |= path_columns("", [entry.path for entry in good], stamps)
    index.arrays |= path_columns("features_", [each.path for each in features], stamps)
    for name, values in {
        "id": [encode(entry.id) for entry in good],
        "text": [encode(entry.text or "") for entry in good],
        "fields": [encode_fields(entry.fields) for entry in good],
        "pieces": [entry.pieces for entry in good],
        "features_pieces": [each.pieces for each in features],
        "features_recipe": [encode_fields(each.recipe) for each in features],
        "format": [format.encode()],
    }.items():
        index.arrays |= pack_strings(name, values)

    content = b"".join(index[name].tobytes() for name in ("id", "id_sizes", "num_samples"))
    fingerprint = int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")
    for name, value in (("shard_size", len(good)), ("fingerprint", fingerprint)):
        index.arrays[name] = np.array([value], SHARD_COLUMNS[name])
    return index
