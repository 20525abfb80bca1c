"""Entries, and what their audio was found to be, to the rows of a shard's index."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from .. import storage
from ..audio.codecs import Codec
from ..audio.limits import AudioError, NeedsPacking, Passing, check_length
from ..audio.probe import Probe
from ..cache.store import stamp
from ..errors import Problem
from ..formats.parsing.fields import finished
from ..formats.parsing.source import Entry, Features
from ..index import events
from ..index.columns import AUDIO_FIELD, FEATURES, SHARD_COLUMNS, Stored, encode, encode_fields, key_of, pack_strings
from ..index.index import Index
from ..index.origins import Origins
from ..index.streams import Stamps, stream_arrays
from .remote_probe import Found
from .scan_audio import own_failure, probe_entries
from .spans import ends_with_recording, extent, played_rate

_NO_STAMP = [-1]  # that a file could have
MAX_WATCHED = 64  # of a shard's files that are also checked as they are read. More would slow down opening


def _audio(entry: Entry, audio: Found) -> tuple[Stored, bool, str]:
    """And whether that rests on the bytes of its file, which must then keep its size; and a remark."""
    if entry.problem:
        raise own_failure(entry)
    if not isinstance(audio, Probe):
        raise audio.with_traceback(None)  # spans share it
    start, num_samples, remark = extent(entry, audio) if entry.path else (-1, 0, "")
    check_length(num_samples * audio.channels)
    offset, size, codec, first = entry.offset, entry.size, audio.codec, 0
    if window := audio.window:
        offset, size, codec, first = offset + window.offset, window.size, Codec.MP3_FRAMES, window.first_sample
    rate = played_rate(entry, audio.sample_rate)
    rests_on_bytes = size > 0 or (start + num_samples == audio.num_samples and ends_with_recording(entry, audio))
    stored = Stored(
        entry.path, entry.pieces, b"", offset, size, entry.inflated_size, entry.crc, start - first, num_samples,
        rate, audio.sample_rate * (rate != audio.sample_rate), audio.channels, entry.channel, codec, 0, 0, first,
    )  # fmt: skip
    return stored, rests_on_bytes, remark or audio.remark


def _features(features: Features) -> Stored:
    check_length(num_values := features.num_frames * features.num_bins)
    place = Stored(features.path, features.pieces, encode_fields(features.recipe), features.offset, features.size)
    place = place._replace(num_bins=features.num_bins, frame_shift_ns=round(features.frame_shift * 1e9))
    return place._replace(num_samples=num_values, codec=Codec.PCM_FLOAT32)


def _with_checked_events(entry: Entry) -> Entry:
    try:
        return entry._replace(events=events.checked(entry.events or ()))
    except ValueError as error:
        raise AudioError(str(error)) from None


def _as_json(entry: Entry) -> dict[str, Any]:
    partners = {name: _as_json(each) for name, each in (entry.audio_fields or {}).items()} or None
    return entry._replace(features=None)._asdict() | {"pieces": entry.pieces.hex(), "audio_fields": partners}


class _Shard:
    """`stamps` are those of the source's archives, which are checked as they are read. Loose files have none."""

    def __init__(self, stamps: Stamps) -> None:
        self._stamps, self._index = stamps, Index({}, [], [], {})
        self._entries: dict[int, Entry] = {}  # by their positions
        # By stream and row: where the samples lie, and the loose files on whose bytes that rests.
        self._streams: dict[str, dict[int, Stored]] = defaultdict(dict, {"": {}})
        self._resting: dict[str, dict[int, str]] = defaultdict(dict)

    def _place(self, entry: Entry) -> str:
        path = "" if entry.command or (self._stamps and entry.place and entry.size >= 0) else entry.path
        return ": ".join(filter(None, (entry.place, path)))

    def _watch_failure(self, entry: Entry, error: AudioError) -> None:
        if isinstance(error, Passing):
            self._index.watched[entry.path or entry.place] = _NO_STAMP
        elif entry.path and entry.path not in self._stamps and not entry.command:
            self._index.watched.setdefault(entry.path, stamp(entry.path))  # it may get repaired
            self._index.cwd = os.getcwd()

    def _watch(self, entry: Entry) -> None:
        index = self._index
        if entry.from_cwd:
            index.cwd = os.getcwd()
        if entry.is_passing:
            index.watched[entry.path or entry.place] = _NO_STAMP
        for path in entry.rests_on:
            if path not in index.watched and not storage.is_remote(path):
                index.watched[path] = stamp(path)

    def _partner(self, name: str, entry: Entry, audio: Found) -> tuple[Stored, bool]:
        try:
            return _audio(entry, audio)[:2]
        except AudioError as error:
            self._watch_failure(entry, error)
            field = f'"{name}" ' * bool(name)
            return Stored(cause=encode(f"has an audio field {field}({self._place(entry)}) that {error}")), False

    def _keep(self, stream: str, row: int, stored: Stored, rests_on_bytes: bool) -> None:
        self._streams[stream][row] = stored
        if rests_on_bytes and stored.path not in self._stamps:
            self._resting[stream][row] = stored.path

    def add(self, position: int, entry: Entry, audio: Found, partners: Iterator[Found]) -> None:
        index, row, further = self._index, len(self._entries), {}
        if entry.from_cwd or entry.rests_on or entry.is_passing:
            self._watch(entry)
        for name, partner in entry.audio_fields.items() if entry.audio_fields else ():
            further[AUDIO_FIELD + name] = self._partner(name, partner, next(partners))
        try:
            stored, rests_on_bytes, remark = _audio(entry, audio)
            if entry.features:
                further[FEATURES] = _features(entry.features), True
            self._entries[position] = _with_checked_events(entry) if entry.events else entry
        except AudioError as error:
            if isinstance(error, NeedsPacking):
                index.deferred.append([row, len(index.problems), _as_json(entry)])
            index.problems.append(Problem(entry.id, self._place(entry), str(error)))
            self._watch_failure(entry, error)
            return
        self._keep("", row, stored, rests_on_bytes)
        for name, placed in further.items():
            self._keep(name, row, *placed)
        if remark:
            index.notes.append(str(Problem(entry.id, self._place(entry), remark)))

    def _sizes(self) -> dict[str, int]:
        """Of the loose files whose bytes the rows rest on. Where they are few, opening checks them too."""
        loose = sorted({path for paths in self._resting.values() for path in paths.values()})
        stamps = {path: stamp(path) for path in loose if not storage.is_remote(path)}
        if len(stamps) <= MAX_WATCHED:
            self._index.watched = stamps | self._index.watched
        if urls := [path for path in loose if path not in stamps]:
            stamps |= zip(urls, storage.in_parallel(stamp, urls), strict=True)
        return {path: known[0] for path, known in stamps.items() if known}

    def _origins(self) -> list[bytes]:
        origins = Origins(self._index.tables)
        return [
            b"".join([origins.of(entry.place), *[origins.of(place, field) for field, place in entry.origins]])
            if entry.origins
            else origins.of(entry.place)
            for entry in self._entries.values()
        ]

    def index(self, format: str) -> Index:
        index, entries, sizes = self._index, list(self._entries.values()), self._sizes()
        arrays, rows = index.arrays, range(len(entries))
        arrays["position"] = np.array(list(self._entries), np.int32)
        arrays["has_text"] = np.array([entry.text is not None for entry in entries], bool)
        arrays["window_start"] = np.full(len(rows), -1.0)
        for stream, stored in self._streams.items():
            arrays |= stream_arrays(stream, list(map(stored.get, rows, repeat(Stored()))), self._stamps)
        for stream, paths in self._resting.items():
            arrays[key_of(stream, "whole_size")][list(paths)] = [sizes.get(path, -1) for path in paths.values()]
        for name, values in {
            "id": [encode(entry.id) for entry in entries],
            "text": [encode(entry.text or "") for entry in entries],
            "fields": [encode_fields(entry.fields) for entry in entries],
            "origins": self._origins(),
            "format": [format.encode()],
        }.items():
            arrays |= pack_strings(name, values)
        timed, index.event_names = events.event_arrays([entry.events for entry in entries], *index.recording_seconds())
        arrays |= timed
        index.left_out = sorted({name for entry in entries for name in entry.left_out})

        content = b"".join(index[name].tobytes() for name in ("id", "id_sizes", "num_samples"))
        fingerprint = int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")
        for name, value in (("shard_size", len(rows)), ("fingerprint", fingerprint)):
            arrays[name] = np.array([value], SHARD_COLUMNS[name])
        return index


def shard_index(entries: Sequence[Entry], probes: Sequence[Found], format: str, stamps: Stamps) -> Index:
    """The index of one shard. `probes` are of the entries' own audio, and may go on with their audio fields."""
    shard = _Shard(stamps)
    partners = iter(
        probes[len(entries) :]
        or probe_entries([each for entry in entries if entry.audio_fields for each in entry.audio_fields.values()])
    )
    for position, (entry, audio) in enumerate(zip(map(finished, entries), probes[: len(entries)], strict=True)):
        shard.add(position, entry, audio, partners)
    return shard.index(format)
