"""Entries, and what their audio was found to be, to the rows of a shard's index."""

import errno
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import storage
from ..audio import containers
from ..audio.codecs import Codec
from ..audio.limits import AudioError, check_length
from ..audio.probe import Probe
from ..cache.store import stamp
from ..errors import Problem
from ..formats.parsing.fields import finished
from ..formats.parsing.source import Entry, Features
from ..index import events
from ..index.columns import AUDIO_FIELD, FEATURES, SHARD_COLUMNS, Stored, encode, encode_fields, pack_strings
from ..index.index import Index
from ..index.streams import Stamps, stream_arrays
from .scan_audio import IS_COMMAND, probe_entries
from .spans import ends_with_recording, extent, played_rate

_FOR_PACK = (IS_COMMAND, containers.NEEDS_PACKING)
# What keeps a file from being read, if it is none of these, may pass while the file stays as it is.
_LASTING = [
    *map(os.strerror, (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)),
    "it is not a",
    "embedded",
]
_PASSING = re.compile(f"fit into memory|while it was read|cannot be read: (?!{'|'.join(map(re.escape, _LASTING))})")
_NO_STAMP = [-1]  # that a file could have
MAX_WATCHED = 64  # of a shard's files that are also checked as they are read. More would slow down opening


class _Row(NamedTuple):
    position: int
    entry: Entry
    streams: dict[str, Stored]
    events: list[events.Event] | None


def _audio(entry: Entry, audio: Probe | str) -> tuple[Stored, str]:
    """And a remark. A `whole_size` of 0 says that the row rests on the file's bytes, whose size is yet to be found."""
    if entry.problem or isinstance(audio, str):
        raise AudioError(entry.problem or audio)
    start, num_samples, remark = extent(entry, audio) if entry.path else (-1, 0, "")
    check_length(num_samples * audio.channels)
    offset, size, codec, first = entry.offset, entry.size, audio.codec, 0
    if window := audio.window:
        offset, size, codec, first = offset + window.offset, window.size, Codec.MP3_FRAMES, window.first_sample
    rate = played_rate(entry, audio.sample_rate)
    rests_on_bytes = size > 0 or (start + num_samples == audio.num_samples and ends_with_recording(entry, audio))
    return Stored(
        *(entry.path, entry.pieces, b"", offset, size, entry.inflated_size, entry.crc, start - first, num_samples),
        *(rate, audio.sample_rate * (rate != audio.sample_rate), audio.channels, entry.channel, codec),
        first_sample=first,
        whole_size=0 if rests_on_bytes else -1,
    ), remark or audio.remark


def _features(features: Features) -> Stored:
    check_length(num_values := features.num_frames * features.num_bins)
    place = Stored(features.path, features.pieces, encode_fields(features.recipe), features.offset, features.size)
    place = place._replace(num_bins=features.num_bins, frame_shift_ns=round(features.frame_shift * 1e9))
    return place._replace(num_samples=num_values, codec=Codec.PCM_FLOAT32, whole_size=0)


def _events(entry: Entry) -> list[events.Event] | None:
    try:
        return None if entry.events is None else events.checked(entry.events)
    except ValueError as error:
        raise AudioError(str(error)) from None


def _as_json(entry: Entry) -> dict[str, Any]:
    partners = {name: _as_json(each) for name, each in (entry.audio_fields or {}).items()} or None
    return entry._replace(features=None)._asdict() | {"pieces": entry.pieces.hex(), "audio_fields": partners}


class _Shard:
    """`stamps` are those of the source's archives, which are checked as they are read. Loose files have none."""

    def __init__(self, stamps: Stamps) -> None:
        self._stamps, self._index = stamps, Index({}, [], [], {})
        self._rows: list[_Row] = []

    def _place(self, entry: Entry) -> str:
        path = "" if entry.command or (self._stamps and entry.place and entry.size >= 0) else entry.path
        return ": ".join(filter(None, (entry.place, path)))

    def _watch_failure(self, entry: Entry, cause: str) -> None:
        if _PASSING.search(cause):
            self._index.watched[entry.path or entry.place] = _NO_STAMP
        elif entry.path and entry.path not in self._stamps and not entry.command:
            self._index.watched[entry.path] = stamp(entry.path)  # it may get repaired
            self._index.cwd = os.getcwd()

    def _partner(self, name: str, entry: Entry, audio: Probe | str) -> Stored:
        try:
            return _audio(entry, audio)[0]
        except AudioError as error:
            self._watch_failure(entry, str(error))
            field = f'"{name}" ' * bool(name)
            return Stored(cause=encode(f"has an audio field {field}({self._place(entry)}) that {error}"))

    def add(self, position: int, entry: Entry, audio: Probe | str, partners: Iterator[Probe | str]) -> None:
        index = self._index
        if entry.from_cwd:
            index.cwd = os.getcwd()
        for path in entry.rests_on:
            if path not in index.watched and not storage.is_remote(path):
                index.watched[path] = stamp(path)
        streams = {}
        for name, partner in entry.audio_fields.items() if entry.audio_fields else ():
            streams[AUDIO_FIELD + name] = self._partner(name, partner, next(partners))
        try:
            streams[""], remark = _audio(entry, audio)
            if entry.features:
                streams[FEATURES] = _features(entry.features)
            self._rows.append(_Row(position, entry, streams, _events(entry)))
        except AudioError as error:
            if str(error).startswith(_FOR_PACK):
                index.deferred.append([len(self._rows), len(index.problems), _as_json(entry)])
            index.problems.append(Problem(entry.id, self._place(entry), str(error)))
            self._watch_failure(entry, str(error))
            return
        if remark:
            index.notes.append(str(Problem(entry.id, self._place(entry), remark)))

    def _sizes(self) -> dict[str, int]:
        """Of the loose files whose bytes the rows rest on. Where they are few, opening checks them too."""
        paths = {stored.path for row in self._rows for stored in row.streams.values() if not stored.whole_size}
        loose = sorted(paths - self._stamps.keys())
        stamps = {path: stamp(path) for path in loose if not storage.is_remote(path)}
        if len(stamps) <= MAX_WATCHED:
            self._index.watched = stamps | self._index.watched
        urls = [path for path in loose if path not in stamps]
        stamps |= zip(urls, storage.in_parallel(stamp, urls), strict=True)
        return {path: known[0] for path, known in stamps.items() if known}

    def index(self, format: str) -> Index:
        index, rows, sizes = self._index, self._rows, self._sizes()
        arrays, entries = index.arrays, [row.entry for row in rows]
        arrays["position"] = np.array([row.position for row in rows], np.int32)
        arrays["has_text"] = np.array([entry.text is not None for entry in entries], bool)
        arrays["window_start"] = np.full(len(rows), -1.0)
        for stream in dict.fromkeys(["", *(name for row in rows for name in row.streams)]):
            stored = [row.streams.get(stream) or Stored() for row in rows]
            stored = [
                each if each.whole_size else each._replace(whole_size=sizes.get(each.path, -1)) for each in stored
            ]
            arrays |= stream_arrays(stream, stored, self._stamps)
        for name, values in {
            "id": [encode(entry.id) for entry in entries],
            "text": [encode(entry.text or "") for entry in entries],
            "fields": [encode_fields(entry.fields) for entry in entries],
            "format": [format.encode()],
        }.items():
            arrays |= pack_strings(name, values)
        columns, index.event_names = events.event_arrays([row.events for row in rows], *index.recording_seconds())
        arrays |= columns
        index.left_out = sorted({name for entry in entries for name in entry.left_out})

        content = b"".join(index[name].tobytes() for name in ("id", "id_sizes", "num_samples"))
        fingerprint = int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")
        for name, value in (("shard_size", len(rows)), ("fingerprint", fingerprint)):
            arrays[name] = np.array([value], SHARD_COLUMNS[name])
        return index


def shard_index(entries: Sequence[Entry], probes: Sequence[Probe | str], format: str, stamps: Stamps) -> Index:
    """The index of one shard. `probes` are of the entries' own audio, and may go on with their audio fields."""
    shard = _Shard(stamps)
    partners = iter(
        probes[len(entries) :]
        or probe_entries([each for entry in entries for each in (entry.audio_fields or {}).values()])
    )
    for position, (entry, audio) in enumerate(zip(map(finished, entries), probes[: len(entries)], strict=True)):
        shard.add(position, entry, audio, partners)
    return shard.index(format)
