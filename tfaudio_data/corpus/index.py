"""The index: one row per utterance, in flat arrays that are mapped from the cache."""

import dataclasses
import json
import mmap
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import Problem

COLUMNS = {
    "position": np.int32,  # in its shard, counting the utterances that could not be indexed
    "offset": np.int64,
    "size": np.int64,  # bytes; -1 for the whole file
    "inflated_size": np.int64,  # 0 unless deflated
    "crc": np.int64,  # of a zip member; else -1
    "start": np.int64,  # first sample of a span; -1 for the whole recording
    "num_samples": np.int32,
    "sample_rate": np.int32,  # 0 in a row of a parallel file, until that is joined
    "stored_rate": np.int32,  # the audio's own, where the corpus plays it at another speed; else 0
    "channels": np.int16,
    "channel": np.int16,  # the one that the corpus names; else -1
    "codec": np.int8,
    "has_text": np.bool_,
    "features_offset": np.int64,
    "features_size": np.int64,
    "num_frames": np.int32,
    "num_bins": np.int32,  # 0 without stored features
    "frame_shift_ns": np.int64,
}
SHARD_COLUMNS = {
    "shard_size": np.int64,  # rows
    "fingerprint": np.uint64,  # of the ids and lengths
    "file_size": np.int64,  # of the archive; -1 for loose files
    "file_mtime_ns": np.int64,
    "features_file_size": np.int64,
    "features_file_mtime_ns": np.int64,
}
# Strings are stored as their bytes end to end and as NAME_sizes. An utterance's path is its shard's `root` plus its
# `name`. `fields` is JSON. `pieces` holds the offsets and sizes, as int64, of a record that is not one byte range.
# `features_recipe` is empty for plain float32; formats/arrays.py explains the rest.
STRINGS = ("id", "text", "fields", "name", "pieces", "features_name", "features_pieces", "features_recipe")
SHARD_STRINGS = ("root", "features_root", "format")
_PER_ROW = {*COLUMNS, *(f"{name}_sizes" for name in STRINGS)}


def pack_strings(name: str, values: Sequence[bytes]) -> dict[str, np.ndarray]:
    return {name: np.frombuffer(b"".join(values), np.uint8), f"{name}_sizes": np.array([*map(len, values)], np.int32)}


def encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def encode_fields(fields: dict[str, Any] | None) -> bytes:
    return json.dumps(fields, default=str, skipkeys=True, separators=(",", ":")).encode() if fields else b""


def _is_repeated(array: np.ndarray) -> bool:
    return array.strides == (0,) and len(array) > 0


def _compact(name: str, array: np.ndarray) -> np.ndarray:
    """A column of equal entries takes the memory of one."""
    if name in _PER_ROW and not _is_repeated(array) and (array == array[:1]).all():
        return np.broadcast_to(array[:1].copy(), len(array))
    return array


def _concatenate(name: str, parts: Sequence[np.ndarray]) -> np.ndarray:
    if all(_is_repeated(part) and part[0] == parts[0][0] for part in parts):
        return np.broadcast_to(parts[0][:1], sum(map(len, parts)))
    return _compact(name, np.concatenate(parts))


@dataclasses.dataclass
class Index:
    arrays: dict[str, np.ndarray]
    problems: list[Problem]
    notes: list[str]  # where the metadata and the audio disagree
    watched: dict[str, list[int] | None]  # files outside the source that can outdate it, with their stamps
    cwd: str | None = None  # the working directory, if paths depended on it
    version: str = ""  # a digest of the sources' stamps
    # Converted shards in the cache, each with the path, the stamp and the options of what it was made from.
    copies: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    # The problems that `pack` can solve: the row that each stands before, its number in `problems`, and its entry.
    deferred: list[list[Any]] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self._ends: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.arrays["num_samples"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def ends(self, name: str) -> np.ndarray:
        """Running totals of a column of sizes."""
        if name not in self._ends:
            self._ends[name] = np.cumsum(self[name], dtype=np.int64)
        return self._ends[name]

    def shards(self, rows: Any) -> np.ndarray:
        return np.searchsorted(self.ends("shard_size"), rows, "right")

    def raw_strings(self, name: str, rows: Any = slice(None)) -> Iterable[bytes]:
        data, sizes = self[name].data, self[f"{name}_sizes"][rows]
        ends = self.ends(f"{name}_sizes")[rows] if len(data) else sizes
        return (bytes(data[end - size : end]) for end, size in zip(ends.tolist(), sizes.tolist(), strict=True))

    def strings(self, name: str, rows: Any = slice(None)) -> list[str]:
        return [value.decode(errors="surrogatepass") for value in self.raw_strings(name, rows)]

    def text_points(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The code points of a run of rows' texts end to end, and how many each has. It makes no string for a row."""
        ends, sizes = self.ends("text_sizes")[start:stop], self["text_sizes"][start:stop]
        first = ends[0] - sizes[0]
        data = self["text"][first : ends[-1]]
        if data.max(initial=0) < 128:
            return data, sizes
        begun = np.append(0, np.cumsum(data & 0xC0 != 0x80))  # bytes that begin a character
        return code_points(data.tobytes().decode(errors="surrogatepass")), np.diff(begun[ends - first], prepend=0)

    def paths(self, rows: Any, prefix: str = "") -> list[str]:
        """Of the rows' audio; with the prefix "features_", of their stored features."""
        roots, names = self.raw_strings(f"{prefix}root", self.shards(rows)), self.raw_strings(f"{prefix}name", rows)
        return [os.fsdecode(root + name) for root, name in zip(roots, names, strict=True)]

    def fields(self, rows: Any = slice(None)) -> Iterable[dict[str, Any]]:
        return (json.loads(fields.decode()) if fields else {} for fields in self.raw_strings("fields", rows))

    def field(self, name: str, rows: Any = slice(None)) -> list[Any]:
        """The text, the id or another field of each row; None where it is absent."""
        if name == "id":
            return self.strings("id", rows)
        if name == "text":
            return [
                text if has else None
                for text, has in zip(self.strings("text", rows), self["has_text"][rows], strict=True)
            ]
        return [fields.get(name) for fields in self.fields(rows)]

    def place(self, path: str) -> str:
        """The path that the user knows, where `path` is a converted copy."""
        return self.copies[path][0] if path in self.copies else path

    def problem(self, row: int, cause: str) -> Problem:
        return Problem(self.strings("id", [row])[0], self.place(self.paths([row])[0]), cause)

    def restore(self) -> None:
        """Converts shards again whose copies were deleted from the cache."""
        from .opening import restore_copies

        restore_copies(self)

    def take(self, keep: np.ndarray) -> "Index":
        """The rows of a mask, each still at its position in its shard. Shards that are left empty go."""
        rows = np.flatnonzero(keep)
        sizes = np.diff(np.searchsorted(rows, self.ends("shard_size")), prepend=0)
        arrays = {name: self[name][sizes > 0] for name in SHARD_COLUMNS} | {"shard_size": sizes[sizes > 0]}
        for name in self.arrays.keys() & _PER_ROW:
            array = self[name]
            arrays[name] = np.broadcast_to(array[:1], len(rows)) if _is_repeated(array) else array[rows]
        for name in STRINGS:
            arrays[name] = self[name][np.repeat(keep, self[f"{name}_sizes"])] if len(self[name]) else self[name]
        for name in SHARD_STRINGS:
            arrays |= pack_strings(name, list(self.raw_strings(name, sizes > 0)))
        deferred = [[int(np.searchsorted(rows, row)), *rest] for row, *rest in self.deferred]
        return dataclasses.replace(self, arrays={name: arrays[name] for name in self.arrays}, deferred=deferred)

    @staticmethod
    def join(parts: Sequence["Index"]) -> "Index":
        arrays = {name: _concatenate(name, [part[name] for part in parts]) for name in parts[0].arrays}
        index, num_rows = Index(arrays, [], [], {}), 0
        for part in parts:
            index.deferred += [[num_rows + row, len(index.problems) + i, entry] for row, i, entry in part.deferred]
            index.problems += part.problems
            index.notes += part.notes
            index.watched |= part.watched
            index.copies |= part.copies
            index.cwd = index.cwd or part.cwd
            num_rows += len(part)
        return index

    def compact(self) -> "Index":
        self.arrays = {name: _compact(name, array) for name, array in self.arrays.items()}
        return self

    def write(self, file: IO[bytes]) -> None:
        """A line of JSON, then the arrays, each at a multiple of 64 bytes. One of equal entries is stored as one."""
        stored = {name: array[:1] if _is_repeated(array) else array for name, array in self.compact().arrays.items()}
        layout = {name: (array.dtype.str, len(array), len(self[name])) for name, array in stored.items()}
        rest = [getattr(self, member.name) for member in dataclasses.fields(self)[1:]]
        file.write(json.dumps([layout, *rest], default=str, skipkeys=True).encode() + b"\n")
        for array in stored.values():
            file.write(bytes(-file.tell() % 64))
            file.write(np.ascontiguousarray(array).data)

    @staticmethod
    def read(path: Path, mapped: bool, skip_bytes: int = 0) -> "Index":
        """A mapped index keeps its file open. Raises OSError, ValueError or TypeError if it is unusable."""
        with open(path, "rb") as file:
            file.seek(skip_bytes)
            layout, problems, *rest = json.loads(file.readline())
            offset = file.tell()
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mapped else path.read_bytes()
        arrays = {}
        for name, (dtype, stored_length, length) in dict(layout).items():
            offset += -offset % 64
            stored = np.frombuffer(data, dtype, stored_length, offset)
            arrays[name] = stored if stored_length == length else np.broadcast_to(stored, length)
            offset += stored.nbytes
        return Index(arrays, [Problem(*problem) for problem in problems], *rest)
