"""Entries to rows of the index: each utterance's audio is looked at for its exact length."""

import hashlib
import math
import os
from collections.abc import Sequence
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
from ..cache.store import stamp
from ..errors import Problem
from ..formats.parsing.fields import finished
from ..formats.parsing.source import Entry, Raw
from ..index.columns import FEATURES, SHARD_COLUMNS, Stored, encode, encode_fields, pack_strings
from ..index.index import Index
from ..index.streams import Stamps, stream_arrays

TOLERANCE_SECONDS = 0.5  # as in Lhotse and Kaldi
ROUNDING_SECONDS = 0.011  # of an offset and a duration with two decimals
LONG_MP3_SAMPLES = 1 << 19
IS_COMMAND = "is the output of a shell command, which is run only by `tfaudio-data pack --allow-commands`"
_FOR_PACK = (IS_COMMAND, containers.NEEDS_PACKING, containers.NOT_AUDIO, "is MPEG audio", "holds several Ogg streams")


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
        remark, excess = f"has a span of {wanted / rate:.2f} s, not {entry.seconds} s", math.inf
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


def _audio(entry: Entry, audio: Probe) -> tuple[Stored, str]:
    """And a remark."""
    start, num_samples, remark = extent(entry, audio) if entry.path else (-1, 0, "")
    check_length(num_samples * audio.channels)
    offset, size, codec = entry.offset, entry.size, audio.codec
    if window := audio.window:
        offset, size, start, codec = offset + window.offset, window.size, start - window.first_sample, Codec.MP3_FRAMES
    rate = played_rate(entry, audio.sample_rate)
    return Stored(
        *(entry.path, entry.pieces, b"", offset, size, entry.inflated_size, entry.crc, start, num_samples),
        *(rate, audio.sample_rate * (rate != audio.sample_rate), audio.channels, entry.channel, codec),
    ), remark


def _further_streams(entry: Entry) -> dict[str, Stored]:
    if not (features := entry.features):
        return {}
    check_length(num_values := features.num_frames * features.num_bins)
    place = Stored(features.path, features.pieces, encode_fields(features.recipe), features.offset, features.size)
    place = place._replace(num_bins=features.num_bins, frame_shift_ns=round(features.frame_shift * 1e9))
    return {FEATURES: place._replace(num_samples=num_values, codec=Codec.PCM_FLOAT32)}


def shard_index(entries: Sequence[Entry], probes: Sequence[Probe | str], format: str, stamps: Stamps) -> Index:
    """The index of one shard. `stamps` are those of the source's archives; loose files have none."""
    index = Index({}, [], [], {})
    good: list[Entry] = []
    positions, rows = [], []
    for position, (entry, audio) in enumerate(zip(map(finished, entries), probes, strict=True)):
        if entry.from_cwd:
            index.cwd = os.getcwd()
        try:
            if entry.problem or isinstance(audio, str):
                raise AudioError(entry.problem or audio)
            stored, remark = _audio(entry, audio)
            streams = {"": stored} | _further_streams(entry)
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
        positions.append(position)
        rows.append(streams)
        good.append(entry)

    index.arrays["position"] = np.array(positions, np.int32)
    index.arrays["has_text"] = np.array([entry.text is not None for entry in good], bool)
    for stream in dict.fromkeys(["", *(name for streams in rows for name in streams)]):
        index.arrays |= stream_arrays(stream, [streams.get(stream) or Stored() for streams in rows], stamps)
    for name, values in {
        "id": [encode(entry.id) for entry in good],
        "text": [encode(entry.text or "") for entry in good],
        "fields": [encode_fields(entry.fields) for entry in good],
        "format": [format.encode()],
    }.items():
        index.arrays |= pack_strings(name, values)

    content = b"".join(index[name].tobytes() for name in ("id", "id_sizes", "num_samples"))
    fingerprint = int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")
    for name, value in (("shard_size", len(good)), ("fingerprint", fingerprint)):
        index.arrays[name] = np.array([value], SHARD_COLUMNS[name])
    return index
