"""Items from a corpus, including those that need FFmpeg or a shell command."""

import os
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from ..audio.decoding import decode
from ..audio.limits import AudioError, NeedsPacking
from ..audio.probe import Probe, probe
from ..audio.stored import read_stored
from ..corpus.corpus import Corpus
from ..corpus.downloads import fetched_ahead, has_remote_streams
from ..corpus.utterances import Record, Utterance, utterances
from ..errors import Problem, warn
from ..formats.parsing.fields import EVENTS
from ..formats.parsing.source import Entry
from ..index.columns import AUDIO_FIELD
from ..indexing.spans import extent, played_rate
from .foreign import command_output, decode_with_ffmpeg
from .item import Item
from .spool import Spool, Spooled

CHUNK = 1000
RECENT = 4  # recordings that are kept for further spans


def deferred(corpus: Corpus) -> list[tuple[int, Problem, Entry]]:
    """The problems that are shell commands, or odd MPEG audio, each with the row that it stands before."""
    index = corpus._index
    return [
        (row, index.problems[number], Entry(**entry | {"pieces": bytes.fromhex(entry["pieces"])}))
        for row, number, entry in index.deferred
    ]


def cut(entry: Entry, samples: np.ndarray, rate: int) -> np.ndarray:
    """The entry's span and channel of its recording's [samples, channels]. Their rate is `played_rate`."""
    start, count, _ = extent(entry, Probe(len(samples), rate, samples.shape[1]))
    samples = samples[max(start, 0) :][:count]
    return samples if entry.channel < 0 else samples[:, entry.channel, None]


def _names(utterance: Utterance, audio_field: str) -> bool:
    record = utterance._streams[AUDIO_FIELD + audio_field]
    return bool(record["num_samples"] or record["cause"])


def _checksum(path: str, offset: int, size: int, pieces: bytes) -> int | None:
    with suppress(AudioError):  # which loading it tells
        return xxhash.xxh3_64_intdigest(read_stored(path, offset, size, pieces=pieces))
    return None


def decode_entry(entry: Entry) -> tuple[np.ndarray, int]:
    """The whole recording of an entry that only `pack` reads."""
    if not entry.command:
        stored = (entry.offset, entry.size, entry.inflated_size, entry.crc, entry.pieces)
        return decode_with_ffmpeg(read_stored(entry.path, *stored))
    data = command_output(entry.command, entry.path)
    try:
        probe(data)
    except NeedsPacking:  # and no other failure, as FFmpeg would overlook what is cut short
        return decode_with_ffmpeg(data)
    return decode(data)


class _Recording:
    """Decoded once for all its spans."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcome: tuple[np.ndarray | Spooled, int] | str | None = None

    def span(self, entry: Entry, spool: Spool | None) -> tuple[np.ndarray, int]:
        with self._lock:
            if self._outcome is None:
                try:
                    samples, rate = decode_entry(entry)
                    self._outcome = spool.put(samples) if spool else samples, rate
                except AudioError as error:
                    self._outcome = str(error)
        if isinstance(self._outcome, str):
            raise AudioError(self._outcome)
        stored, rate = self._outcome
        if remark := extent(entry, Probe(stored.shape[0], rate, stored.shape[1]))[2]:
            warn(str(Problem(entry.id, entry.place or entry.path, remark)))
        samples = cut(entry, stored.mapped() if isinstance(stored, Spooled) else stored, rate)
        return np.array(samples), played_rate(entry, rate)


class CorpusItems:
    """The utterances in stored order. Items are made when they are taken, as a corpus may have millions.

    Attributes:
        problems: What not even `pack` can read.
        commands: The problems of the entries that are shell commands.
        spool: If set, recordings with several spans wait there. Otherwise only the last few are kept, in memory.
    """

    def __init__(self, corpus: Corpus, allow_commands: bool, audio_fields: Sequence[str]) -> None:
        self._corpus, self.audio_fields, self._has_events = corpus, audio_fields, corpus._index.has_events
        self.spool: Spool | None = None
        self._is_remote, later = has_remote_streams(corpus._index), deferred(corpus)
        self.commands = [problem for _, problem, entry in later if entry.command]
        later = [found for found in later if allow_commands or not found[2].command]
        taken = {problem for _, problem, _ in later}
        self.problems = [problem for problem in corpus.problems if problem not in taken]
        self._deferred = [(problem, entry) for _, problem, entry in later]
        # Rows of the corpus, and ~i for entry i of `_deferred`.
        self.order = np.insert(np.arange(len(corpus)), [row for row, _, _ in later], ~np.arange(len(later)))
        self._spans_left = Counter(self._key(entry) for _, entry in self._deferred)
        self._recordings: dict[tuple[str, str, int], _Recording] = {}
        self._lock = threading.Lock()
        self._checksum = lru_cache(1 << 16)(_checksum)  # spans share their recording

    @staticmethod
    def _key(entry: Entry) -> tuple[str, str, int]:
        return entry.command, entry.path, entry.offset

    def _load_deferred(self, entry: Entry) -> tuple[np.ndarray, int]:
        key = self._key(entry)
        with self._lock:
            recording = self._recordings.pop(key, None) or _Recording()
            self._spans_left[key] -= 1
            if more := self._spans_left[key] > 0:
                self._recordings[key] = recording
            if not self.spool and len(self._recordings) > RECENT:
                del self._recordings[next(iter(self._recordings))]
        return recording.span(entry, self.spool if more else None)

    def _deferred_item(self, problem: Problem, entry: Entry) -> Item:
        content = [entry.start_seconds, entry.seconds, entry.sample_span, entry.channel, entry.speed]
        return Item(
            entry.id,
            entry.text,
            entry.fields or {},
            problem.place,
            partial(self._load_deferred, entry),
            content,
            speed=entry.speed,
            checksum=lambda: entry.command or self._checksum(entry.path, entry.offset, entry.size, entry.pieces),
        )

    def take(self, order: Sequence[int] | np.ndarray, scratch: Path | None = None) -> Iterator[Item]:
        """`order` is a part of `self.order`. Given a `scratch` folder, audio at URLs is fetched and waits there."""
        downloads = Spool(scratch) if scratch and self._is_remote else None
        for start in range(0, len(order), CHUNK):
            rows = np.asarray(order[start : start + CHUNK])
            indexed = utterances(self._corpus._index, rows[rows >= 0])
            indexed = fetched_ahead(indexed, downloads.keep) if downloads else indexed
            for row in rows.tolist():
                yield self._item(next(indexed)) if row >= 0 else self._deferred_item(*self._deferred[~row])

    def first_in_use(self, files: list[str]) -> str | None:
        """The first of `files` that utterances are read from."""
        if not files:
            return None
        index, places = self._corpus._index, {entry.path for _, entry in self._deferred}
        for stream in map(index.stream, ("", *index.streams)):
            places.update(map(stream.place, set(stream.paths(np.arange(len(stream))))))
        used = set(map(os.path.realpath, places))
        return next((file for file in files if os.path.realpath(file) in used), None)

    def _item(self, utterance: Utterance) -> Item:
        events = utterance.events if utterance.has_events else None
        return Item(
            utterance.id,
            utterance.text,
            {**utterance.fields, EVENTS: events} if self._has_events else utterance.fields,
            utterance.place,
            lambda: (utterance.samples(), utterance.sample_rate),
            [utterance.num_samples, utterance.sample_rate, utterance.channels, utterance.channel],
            utterance.encoded,
            utterance.features,
            utterance.frame_shift,
            utterance.sample_rate / (utterance._record["stored_rate"] or utterance.sample_rate),
            partial(self._checksums, utterance),
            {name: self._partner(utterance, name) for name in self.audio_fields if _names(utterance, name)},
        )

    def _partner(self, utterance: Utterance, name: str) -> Item:
        """One that is missing or of another length fails to load."""
        rate = partner.sample_rate if (partner := utterance.audio_fields.get(name)) else 0
        encoded = partner.encoded if partner else lambda: None
        return Item(utterance.id, None, {}, utterance.place, lambda: (utterance.samples(name), rate), None, encoded)

    def _checksums(self, utterance: Utterance) -> list[Any]:
        """With the starts, as a span may move in a recording that stays."""
        records = [record for record in utterance._streams.values() if record["num_samples"]]
        return [[self._checksum_of(each), each["start"]] for each in records]

    def _checksum_of(self, record: Record) -> int | None:
        if "fetched" in record:
            return xxhash.xxh3_64_intdigest(record["fetched"]())
        return self._checksum(*(record[key] for key in ("path", "offset", "size", "pieces")))
