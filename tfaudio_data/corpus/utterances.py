"""Single utterances with their audio, in plain Python."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from ..audio.codecs import Codec
from ..audio.decoding import decode
from ..audio.limits import AudioError
from ..audio.record import encoded_file, has_changed, load_samples
from ..formats.parsing.arrays import load_features
from ..formats.parsing.source import Features
from ..index import partners
from ..index.columns import AUDIO_FIELD, FEATURES, STREAM_COLUMNS, STREAM_SHARD_COLUMNS
from ..index.events import Event
from ..index.fields import Fields
from ..index.index import Index
from ..indexing.copies import copy_at

_CHUNK = 4096
Record = dict[str, Any]  # a row of a stream: its columns, its strings and its `path`
T = TypeVar("T")


def _reading(record: Record, read: Callable[[], T]) -> T:
    """A converted copy is made again if it is gone."""
    return record["copy"].reading(read) if record["copy"] else read()


@dataclass(frozen=True)
class Utterance:
    """What the index knows of an utterance. `utterance["speaker"]` is a field, or None where it is absent.

    The methods read the disk. They raise an AudioError, whose message continues 'utterance "x" ...'.
    """

    id: str
    text: str | None
    place: str
    format: str
    _events: list[Event] | None = field(repr=False)
    _fields: tuple[bytes, float] = field(repr=False)
    _streams: dict[str, Record] = field(repr=False)

    def _repr_html_(self) -> str:
        from ..notebook.utterance import utterance_html

        return utterance_html(self)

    @property
    def _record(self) -> Record:
        return self._streams[""]

    @cached_property
    def fields(self) -> Fields:
        return Fields.parse(*self._fields)

    def __getitem__(self, name: str) -> Any:
        is_own = name in ("id", "text", "duration") or (name == "events" and self.has_events)
        return getattr(self, name) if is_own else self.fields.get(name)

    @property
    def events(self) -> list[Event]:
        """Each is (start, end, label), in seconds from the utterance's start and clipped to it."""
        return self._events or []

    @property
    def has_events(self) -> bool:
        """Whether it is annotated, so that an empty `events` means that nothing happens."""
        return self._events is not None

    @cached_property
    def audio_fields(self) -> dict[str, "Utterance"]:
        """Those that it has, each as an utterance with that audio, as it is stored."""
        records = {name.removeprefix(AUDIO_FIELD): each for name, each in self._streams.items() if name != FEATURES}
        return {
            name: replace(self, place=record["place"], _streams={"": record})
            for name, record in records.items()
            if name and record["num_samples"]
        }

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
        return features.frame_shift if (features := self.stored_features()) else None

    def _fitted(self, name: str) -> np.ndarray:
        name = Fields(self.audio_fields).name_of(name)
        if not (partner := self.audio_fields.get(name)):
            cause = self._streams.get(AUDIO_FIELD + name, {}).get("cause", b"").decode(errors="surrogatepass")
            raise AudioError(cause or f'has no audio field "{name}"')
        if round(abs(partner.duration - self.duration), 9) > partners.FIT_SECONDS:
            raise AudioError(partners.length_cause(name, partner.place, partner.duration, self.duration))
        samples, wanted = partner.samples(), max(1, round(self.duration * partner.sample_rate))
        return np.pad(samples[:wanted], [(0, max(0, wanted - len(samples))), (0, 0)])

    def samples(self, field: str | None = None) -> np.ndarray:
        """float32 [samples, channels], of its span and its named channel.

        Args:
            field: An audio field to read instead. It keeps its own rate, and is fitted to the utterance's duration.
        """
        if field is not None:
            return self._fitted(field)
        record = self._record
        decoder = partial(decode, codec=Codec(record["codec"]))
        samples = _reading(record, partial(load_samples, record["path"], record, record["pieces"], decoder))
        return samples if self.channel < 0 else np.ascontiguousarray(samples[:, self.channel, None])

    def encoded(self) -> bytes | None:
        """The stored file, or raw samples as a WAV. None if the utterance is not all of it, as it is."""
        record = self._record
        if record["start"] >= 0 or record["stored_rate"] or (self.channel >= 0 and self.channels > 1):
            return None
        return (
            _reading(record, partial(encoded_file, record["path"], record, record["pieces"]))
            if self.has_audio
            else None
        )

    def stored_features(self) -> Features | None:
        if not (record := self._streams.get(FEATURES)) or not record["num_bins"]:
            return None
        shape = (record["num_samples"] // record["num_bins"], record["num_bins"])
        place = (record["offset"], record["size"], record["pieces"], json.loads(record["recipe"] or "null"))
        return Features(record["path"], *shape, record["frame_shift_ns"] / 1e9, *place)

    def features(self) -> np.ndarray | None:
        """The stored features, float32 [frames, bins]."""
        if not (features := self.stored_features()):
            return None
        record = self._streams[FEATURES]

        def load() -> np.ndarray:
            if has_changed(features.path, max(record["file_size"], record["whole_size"]), record["file_mtime_ns"]):
                raise AudioError("has features in a shard that has changed since it was indexed")
            return load_features(features)

        return _reading(record, load)


def _records(stream: Index, rows: np.ndarray, shards: np.ndarray) -> Iterator[Record]:
    columns: dict[str, Any] = {name: stream[name][rows].tolist() for name in STREAM_COLUMNS}
    columns |= {name: stream[name][shards].tolist() for name in STREAM_SHARD_COLUMNS}
    columns |= {name: stream.raw_strings(name, rows) for name in ("pieces", "recipe", "cause")}
    columns["path"] = stream.paths(rows)
    columns["copy"] = [copy_at(stream, path) for path in columns["path"]] if stream.copies else [None] * len(rows)
    columns["place"] = map(stream.place, columns["path"]) if stream.copies else columns["path"]
    return map(dict, map(zip, repeat(tuple(columns)), zip(*columns.values(), strict=True)))


def utterances(index: Index, rows: Sequence[int] | np.ndarray | None = None) -> Iterator[Utterance]:
    """Those in `rows`, or all. They can be pickled, and read from any thread."""
    rows = np.arange(len(index)) if rows is None else np.asarray(rows, np.int64)
    streams = {name: index.stream(name) for name in ("", *index.streams)}
    for chunk in (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)):
        shards = index.shards(chunk)
        records = zip(*(_records(stream, chunk, shards) for stream in streams.values()), strict=True)
        by_name = list(map(dict, map(zip, repeat(tuple(streams)), records)))
        yield from map(
            Utterance,
            index.field("id", chunk),
            index.field("text", chunk),
            [each[""]["place"] for each in by_name],
            index.strings("format", shards),
            index.field("events", chunk) if index.has_events else repeat(None),
            zip(index.raw_strings("fields", chunk), index["window_start"][chunk].tolist(), strict=True),
            by_name,
        )
