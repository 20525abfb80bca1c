"""The index: one row per utterance, in flat arrays that are mapped from the cache."""

import dataclasses
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..cache.store import digest
from ..errors import Problem
from .array_files import is_repeated, read_arrays, repeated, write_arrays
from .columns import AUDIO_FIELD, COLUMNS, SHARD_STRINGS, STRINGS, code_points, column_of
from .events import Events, event_lister
from .fields import Fields
from .origins import Tables, place_in
from .pages import content_digest
from .streams import absent_stream

_RUN_ROWS = 4096
_PER_ROW = {*COLUMNS, "fields_ends", *(f"{name}_sizes" for name in STRINGS)}


def _compact(name: str, array: np.ndarray) -> np.ndarray:
    """A column of equal entries takes the memory of one."""
    if len(array) and not is_repeated(array) and column_of(name) in _PER_ROW and array[0] == array[-1]:
        return array if np.count_nonzero(array != array[0]) else repeated(array, len(array))
    return array


def _concatenate(name: str, parts: Sequence[np.ndarray]) -> np.ndarray:
    if all(is_repeated(part) and part[0] == parts[0][0] for part in parts):
        return repeated(parts[0], sum(map(len, parts)))
    return _compact(name, np.concatenate(parts))


@dataclasses.dataclass
class Index:
    arrays: dict[str, np.ndarray]
    problems: list[Problem]
    notes: list[str]  # where the metadata and the audio disagree
    watched: dict[str, list[int] | None]  # files outside the source that can outdate it, with their stamps
    cwd: str | None = None  # the working directory, if paths depended on it
    version: str = ""  # changes with its sources and with anything that it holds
    # Converted shards in the cache, each with the path, the stamp and the options of what it was made from.
    copies: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    # The problems that `pack` can solve: the row that each stands before, its number in `problems`, and its entry.
    deferred: list[list[Any]] = dataclasses.field(default_factory=list)
    event_names: list[str] = dataclasses.field(default_factory=list)  # all labels that its events may have
    left_out: list[str] = dataclasses.field(default_factory=list)  # names of what the files hold and it does not
    # Shards at URLs whose shipped index is checked as they are read.
    unchecked: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    made_from: str = ""  # a digest of the sources' stamps
    tables: Tables = dataclasses.field(default_factory=dict)  # that `origins` points to
    edited: list[str] = dataclasses.field(default_factory=list)  # the fields whose values are not from there any more
    event_places: dict[str, str] = dataclasses.field(default_factory=dict)  # where each label is first written

    def __post_init__(self) -> None:
        self._ends: dict[str, np.ndarray] = {}
        self._streams: dict[str, Index] = {}

    @cached_property
    def has_events(self) -> bool:
        return bool(self["has_events"].any())

    def __len__(self) -> int:
        return len(self.arrays["num_samples"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __reduce__(self) -> tuple[Any, ...]:
        """A column of one value stays as small as it is."""
        arrays = {key: (array[:1] if is_repeated(array) else array, len(array)) for key, array in self.arrays.items()}
        return _unpickled, (arrays, *self._header())

    def _header(self) -> list[Any]:
        return [getattr(self, member.name) for member in dataclasses.fields(self)[1:]]

    def sealed(self, made_from: str) -> "Index":
        """A finished index, with its version. Its sources' stamps do not tell all, as they name further files."""
        content = [content_digest(array[:1] if is_repeated(array) else array) for array in self.arrays.values()]
        return dataclasses.replace(self, made_from=made_from, version=digest([made_from, content]))

    def ends(self, name: str) -> np.ndarray:
        """Running totals of a column of sizes."""
        if name not in self._ends:
            self._ends[name] = np.cumsum(self[name], dtype=np.int64)
        return self._ends[name]

    def shards(self, rows: Any) -> np.ndarray:
        return np.searchsorted(self.ends("shard_size"), rows, "right")

    def string_ends(self, name: str) -> np.ndarray:
        return self[f"{name}_ends"] if f"{name}_ends" in self.arrays else self.ends(f"{name}_sizes")

    def raw_strings(self, name: str, rows: Any = slice(None)) -> Iterable[bytes]:
        data, sizes = self[name].data, self[f"{name}_sizes"][rows]
        if not len(data):
            return repeat(b"", len(sizes))
        ends = self.string_ends(name)[rows]
        return map(bytes, map(data.__getitem__, map(slice, (ends - sizes).tolist(), ends.tolist())))

    def strings(self, name: str, rows: Any = slice(None)) -> list[str]:
        return [value.decode("utf-8", "surrogatepass") for value in self.raw_strings(name, rows)]

    def text_points(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The code points of a run of rows' texts end to end, and how many each has. It makes no string for a row."""
        ends, sizes = self.ends("text_sizes")[start:stop], self["text_sizes"][start:stop]
        first = ends[0] - sizes[0]
        data = self["text"][first : ends[-1]]
        if data.max(initial=0) < 128:
            return data, sizes
        begun = np.append(0, np.cumsum(data & 0xC0 != 0x80))  # bytes that begin a character
        return code_points(data.tobytes().decode(errors="surrogatepass")), np.diff(begun[ends - first], prepend=0)

    def paths(self, rows: Any) -> list[str]:
        shards, numbers = np.unique(self.shards(rows), return_inverse=True)
        roots = list(self.raw_strings("root", shards))
        if not len(self["name"]):
            return list(map(list(map(os.fsdecode, roots)).__getitem__, numbers.tolist()))
        names = self.raw_strings("name", rows)
        return list(map(os.fsdecode, map(operator.add, map(roots.__getitem__, numbers.tolist()), names)))

    @property
    def streams(self) -> list[str]:
        """The names of those beside the utterances' own audio."""
        return [key.rpartition("/")[0] for key in self.arrays if key.endswith("/codec")]

    def stream(self, name: str) -> "Index":
        """The same rows, with that stream in place of their audio."""
        if not name:
            return self
        if name in self._streams:
            return self._streams[name]
        own = {key: array for key, array in self.arrays.items() if "/" not in key}
        other = {column_of(key): array for key, array in self._arrays_of(name).items()}
        stream = dataclasses.replace(
            self, arrays=own | other, problems=[], deferred=[], version=f"{self.version}/{name}"
        )
        return self._streams.setdefault(name, stream)

    def _arrays_of(self, stream: str) -> dict[str, np.ndarray]:
        """Those of a stream that no row has are made up."""
        if stream not in self.streams:
            return absent_stream(stream, len(self), len(self["shard_size"]))
        return {key: array for key, array in self.arrays.items() if key.rpartition("/")[0] == stream}

    @property
    def audio_fields(self) -> list[str]:
        return [name.removeprefix(AUDIO_FIELD) for name in self.streams if name.startswith(AUDIO_FIELD)]

    def audio_stream(self, name: str) -> "Index":
        """The same rows, with an audio field in place of their audio. Those that lack it have no samples."""
        return self.stream(AUDIO_FIELD + Fields(dict.fromkeys(self.audio_fields)).name_of(name))

    def recording_seconds(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each row starts and ends in its recording."""
        starts, rates = self["start"].clip(0) + self["first_sample"], self["sample_rate"].clip(1)
        return starts / rates, (starts + self["num_samples"]) / rates

    def events(self) -> Events | None:
        """None if no row has any that are known. The column `has_events` says which rows have."""
        if not self.has_events:
            return None
        return Events.of(self["events"], self.ends("events_sizes"), self.event_names)

    def fields(self, rows: Any = slice(None)) -> Iterable[Fields]:
        return map(Fields.parse, self.raw_strings("fields", rows), self["window_start"][rows].tolist())

    def field(self, name: str, rows: Any = slice(None)) -> list[Any]:
        """The text, the id, the events or another field of each row; None where it is absent."""
        if name == "id":
            return self.strings("id", rows)
        if name == "text":
            values: Iterable[Any] = self.strings("text", rows)
        elif name == "events" and self.has_events:
            values = map(event_lister(self.event_names), self.raw_strings("events", rows))
        else:
            return [fields.get(name) for fields in self.fields(rows)]
        return [value if has else None for value, has in zip(values, self[f"has_{name}"][rows].tolist(), strict=True)]

    def spellings(self, name: str, rows: Any = slice(None)) -> list[str | None]:
        """The values of `field` as text: as the file has them, where that is text. They name classes and key splits."""
        if name in ("id", "text"):
            return self.field(name, rows)
        return [fields.spelling(name) for fields in self.fields(rows)]

    def field_digest(self, name: str) -> str:
        """Of a field's values in all rows, and of nothing else."""
        if name in ("id", "text") or (name == "events" and self.has_events):
            return content_digest(self[name], self[f"{name}_sizes"])
        runs = (slice(start, start + _RUN_ROWS) for start in range(0, len(self), _RUN_ROWS))
        return digest([digest(self.field(name, rows)) for rows in runs])

    def place(self, path: str) -> str:
        """The path that the user knows, where `path` is a converted copy."""
        return self.copies[path][0] if path in self.copies else path

    def problems_of(self, causes: Mapping[int, str], field: str | Sequence[str] = ()) -> dict[int, Problem]:
        """Where they are about a `field`, or one of several, a place starts with the row that gave its value."""
        rows, edited = np.array(list(causes), np.int64), Fields(dict.fromkeys(self.edited))
        fields = [name for name in ([field] if isinstance(field, str) else field) if name not in edited]

        def place(path: str, origins: bytes) -> str:
            audio, found = self.place(path), (place_in(origins, self.tables, name) for name in fields)
            listed = " and ".join(dict.fromkeys(filter(None, found)))
            return audio if not listed else listed if listed.startswith(audio) else f"{listed}: {audio}"

        places = map(place, self.paths(rows), self.raw_strings("origins", rows))
        return dict(zip(causes, map(Problem, self.strings("id", rows), places, causes.values()), strict=True))

    def problem(self, row: int, cause: str, field: str | Sequence[str] = ()) -> Problem:
        return self.problems_of({row: cause}, field)[row]

    def take(self, keep: np.ndarray) -> "Index":
        """The rows of a mask, each still at its position in its shard. Shards that are left empty go."""
        rows = np.flatnonzero(keep)
        sizes = np.diff(np.searchsorted(rows, self.ends("shard_size")), prepend=0)
        arrays = {}
        for key, array in self.arrays.items():
            if (column := column_of(key)) in _PER_ROW:
                arrays[key] = np.broadcast_to(array[:1], len(rows)) if is_repeated(array) else array[rows]
            elif f"{key}_ends" in self.arrays:
                arrays[key] = array
            elif column in STRINGS or column in SHARD_STRINGS:
                wanted = keep if column in STRINGS else sizes > 0
                arrays[key] = array[np.repeat(wanted, self[f"{key}_sizes"])] if len(array) else array
            else:
                arrays[key] = (sizes if key == "shard_size" else array)[sizes > 0]
        deferred = [[int(np.searchsorted(rows, row)), *rest] for row, *rest in self.deferred]
        return dataclasses.replace(self, arrays=arrays, deferred=deferred)

    @staticmethod
    def join(parts: Sequence["Index"]) -> "Index":
        tables = [dict(part.arrays) for part in parts]
        for stream in dict.fromkeys(stream for part in parts for stream in part.streams):
            for table, part in zip(tables, parts, strict=True):
                table |= part._arrays_of(stream)
        if any("fields_ends" in table for table in tables):
            offsets = np.cumsum([0, *(len(table["fields"]) for table in tables)])
            for table, part, offset in zip(tables, parts, offsets, strict=False):
                table["fields_ends"] = part.string_ends("fields") + offset
        arrays = {key: _concatenate(key, [table[key] for table in tables]) for key in tables[0]}
        index, num_rows = Index(arrays, [], [], {}), 0
        for part in parts:
            index.deferred += [[num_rows + row, len(index.problems) + i, entry] for row, i, entry in part.deferred]
            index.problems += part.problems
            index.notes += part.notes
            index.watched |= part.watched
            index.copies |= part.copies
            index.unchecked |= part.unchecked
            index.tables |= part.tables
            index.cwd = index.cwd or part.cwd
            num_rows += len(part)
        index.event_names = sorted({name for part in parts for name in part.event_names})
        index.event_places = {label: at for part in reversed(parts) for label, at in part.event_places.items()}
        index.edited = sorted({name for part in parts for name in part.edited})
        index.left_out = sorted({name for part in parts for name in part.left_out})
        return index

    def compact(self) -> "Index":
        self.arrays = {name: _compact(name, array) for name, array in self.arrays.items()}
        return self

    def write(self, file: IO[bytes]) -> None:
        write_arrays(self.compact().arrays, file, self._header())

    @staticmethod
    def read(path: Path, mapped: bool, skip_bytes: int = 0) -> "Index":
        """Raises OSError, ValueError or TypeError if it is unusable."""
        arrays, (problems, *rest) = read_arrays(path, mapped, skip_bytes)
        return Index(arrays, [Problem(*problem) for problem in problems], *rest)


def _unpickled(arrays: dict[str, tuple[np.ndarray, int]], *header: Any) -> Index:
    whole = {
        key: array if len(array) == size else np.broadcast_to(array, size) for key, (array, size) in arrays.items()
    }
    return Index(whole, *header)
