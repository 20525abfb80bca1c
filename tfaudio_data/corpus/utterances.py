"""Single utterances with their audio, in plain Python."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..audio.codecs import Codec
from ..audio.decoding import decode
from ..audio.limits import AudioError
from ..audio.probe import Probe
from ..audio.record import encoded_file, has_changed, load_samples
from ..errors import Problem
from ..formats.arrays import load_features
from ..formats.source import Entry, Features
from .index import COLUMNS, SHARD_COLUMNS, STRINGS, Index
from .scan import extent

if TYPE_CHECKING:
    from .corpus import Corpus

_CHUNK = 4096


@dataclass
class Utterance:
    """What the index knows of an utterance. `utterance["speaker"]` is a field, or None where it is absent.

    The methods read the disk. They raise an AudioError, whose message continues 'utterance "x" ...'.
    """

    id: str
    text: str | None
    place: str
    format: str
    _path: str = field(repr=False)
    _record: dict[str, int] = field(repr=False)
    _strings: dict[str, bytes] = field(repr=False)

    @cached_property
    def fields(self) -> dict[str, Any]:
        return json.loads(self._strings["fields"] or "{}")

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name) if name in ("id", "text", "duration") else self.fields.get(name)

    @property
    def speaker(self) -> Any:
        return self.fields.get("speaker")

    @property
    def duration(self) -> float:
        return self.num_samples / self.sample_rate

    @property
    def num_samples(self) -> int:
        return self._record["num_samples"]

    @property
    def sample_rate(self) -> int:
        return self._record["sample_rate"]

    @property
    def channels(self) -> int:
        """Of the stored audio."""
        return self._record["channels"]

    @property
    def channel(self) -> int:
        """The one that the corpus names; else -1."""
        return self._record["channel"]

    @property
    def codec(self) -> str:
        return Codec(self._record["codec"]).family

    @property
    def has_audio(self) -> bool:
        return self._record["codec"] != Codec.NONE

    @property
    def frame_shift(self) -> float | None:
        return self._record["frame_shift_ns"] / 1e9 or None

    def samples(self) -> np.ndarray:
        """float32 [samples, channels], of its span and its named channel."""
        decoder = partial(decode, codec=Codec(self._record["codec"]))
        samples = load_samples(self._path, self._record, self._strings["pieces"], decoder)
        return samples if self.channel < 0 else np.ascontiguousarray(samples[:, self.channel, None])

    def encoded(self) -> bytes | None:
        """The stored file, or raw samples as a WAV. None if the utterance is not all of it, as it is."""
        record = self._record
        if record["start"] >= 0 or record["stored_rate"] or (self.channel >= 0 and self.channels > 1):
            return None
        return encoded_file(self._path, record, self._strings["pieces"]) if self.has_audio else None

    def stored_features(self) -> Features | None:
        record, strings = self._record, self._strings
        if not record["num_bins"]:
            return None
        return Features(
            (strings["features_root"] + strings["features_name"]).decode(errors="surrogateescape"),
            record["num_frames"],
            record["num_bins"],
            record["frame_shift_ns"] / 1e9,
            record["features_offset"],
            record["features_size"],
            strings["features_pieces"],
            json.loads(strings["features_recipe"] or "null"),
        )

    def features(self) -> np.ndarray | None:
        """The stored features, float32 [frames, bins]."""
        if not (features := self.stored_features()):
            return None
        if has_changed(features.path, self._record["features_file_size"], self._record["features_file_mtime_ns"]):
            raise AudioError("has features in a shard that has changed since it was indexed")
        return load_features(features)


def rows_of(index: Index, rows: Sequence[int] | np.ndarray | None = None) -> Iterator[Utterance]:
    rows = np.arange(len(index)) if rows is None else np.asarray(rows, np.int64)
    others = [name for name in STRINGS if name not in ("id", "text", "name")]
    for chunk in (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)):
        shards = index.shards(chunk)
        numbers = [index[name][chunk].tolist() for name in COLUMNS]
        numbers += [index[name][shards].tolist() for name in SHARD_COLUMNS]
        strings = [index.raw_strings(name, chunk) for name in others] + [index.raw_strings("features_root", shards)]
        for name, text, format, path, record, values in zip(
            index.field("id", chunk),
            index.field("text", chunk),
            index.strings("format", shards),
            index.paths(chunk),
            zip(*numbers, strict=True),
            zip(*strings, strict=True),
            strict=True,
        ):
            yield Utterance(
                *(name, text, index.place(path), format, path),
                dict(zip((*COLUMNS, *SHARD_COLUMNS), record, strict=True)),
                dict(zip((*others, "features_root"), values, strict=True)),
            )


def utterances(corpus: "Corpus", rows: Sequence[int] | np.ndarray | None = None) -> Iterator[Utterance]:
    """Those in `rows`, or all. They can be pickled, and read from any thread."""
    corpus._index.restore()
    return rows_of(corpus._index, rows)


def deferred(corpus: "Corpus") -> list[tuple[int, Problem, Entry]]:
    """The problems that are shell commands, or audio of an unknown kind, each with the row that it stands before."""
    index = corpus._index
    return [
        (row, index.problems[number], Entry(**entry | {"pieces": bytes.fromhex(entry["pieces"])}))
        for row, number, entry in index.deferred
    ]


def cut(entry: Entry, samples: np.ndarray, rate: int) -> np.ndarray:
    """The entry's span and channel of its recording's [samples, channels]. Their rate is `scan.played_rate`."""
    start, count, _ = extent(entry, Probe(len(samples), rate, samples.shape[1]))
    samples = samples[max(start, 0) :][:count]
    return samples if entry.channel < 0 else samples[:, entry.channel, None]
