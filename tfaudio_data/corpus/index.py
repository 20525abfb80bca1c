"""The index: one row per utterance, in flat arrays that are mapped from the cache."""

import json
import mmap
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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
    "sample_rate": np.int32,
    "channels": np.int16,
    "channel": np.int16,  # the one that the corpus names; else -1
    "codec": np.int8,
    "has_text": np.bool_,
}
SHARD_COLUMNS = {
    "shard_size": np.int64,  # rows
    "fingerprint": np.uint64,  # of the ids and lengths
    "file_size": np.int64,  # of the archive; -1 for loose files
    "file_mtime_ns": np.int64,
}
# The strings `id`, `text`, `fields` (JSON) and `name`, and each shard's `root`, are stored as their bytes end to
# end and as NAME_sizes. An utterance's path is its shard's root plus its name.


def pack_strings(name: str, values: Sequence[bytes]) -> dict[str, np.ndarray]:
    return {name: np.frombuffer(b"".join(values), np.uint8), f"{name}_sizes": np.array([*map(len, values)], np.int32)}


def encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


@dataclass
class Index:
    arrays: dict[str, np.ndarray]
    problems: list[Problem]
    notes: list[str]  # where the metadata and the audio disagree
    watched: dict[str, list[int] | None]  # files outside the source that can outdate it, with their stamps
    cwd: str | None = None  # the working directory, if paths depended on it
    version: str = ""  # a digest of the sources' stamps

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

    def raw_strings(self, name: str, rows: Any = slice(None)) -> Iterable[bytes]:
        data, ends = self[name].data, self.ends(f"{name}_sizes")[rows]
        sizes = self[f"{name}_sizes"][rows]
        return (bytes(data[end - size : end]) for end, size in zip(ends.tolist(), sizes.tolist(), strict=True))

    def strings(self, name: str, rows: Any = slice(None)) -> list[str]:
        return [value.decode(errors="surrogatepass") for value in self.raw_strings(name, rows)]

    def field(self, name: str, rows: Any = slice(None)) -> list[Any]:
        """The text, the id or another field of each row; None where it is absent."""
        if name == "id":
            return self.strings("id", rows)
        if name == "text":
            return [
                text if has else None
                for text, has in zip(self.strings("text", rows), self["has_text"][rows], strict=True)
            ]
        return [json.loads(fields).get(name) if fields else None for fields in self.strings("fields", rows)]

    def problem(self, row: int, cause: str) -> Problem:
        shard = np.searchsorted(self.ends("shard_size"), row, "right")
        path = os.fsdecode(b"".join([*self.raw_strings("root", [shard]), *self.raw_strings("name", [row])]))
        return Problem(self.strings("id", [row])[0], path, cause)

    @staticmethod
    def join(parts: Sequence["Index"]) -> "Index":
        return Index(
            {name: np.concatenate([part[name] for part in parts]) for name in parts[0].arrays},
            [problem for part in parts for problem in part.problems],
            [note for part in parts for note in part.notes],
            {path: stamp for part in parts for path, stamp in part.watched.items()},
            next((part.cwd for part in parts if part.cwd), None),
        )

    def write(self, file: IO[bytes]) -> None:
        """A line of JSON, then the arrays, each at a multiple of 64 bytes. One of equal entries is stored as one."""
        stored = {
            name: array[:1] if name in COLUMNS and (array == array[:1]).all() else array
            for name, array in self.arrays.items()
        }
        layout = {name: (array.dtype.str, len(array), len(self[name])) for name, array in stored.items()}
        file.write(
            json.dumps([layout, self.problems, self.notes, self.watched, self.cwd, self.version]).encode() + b"\n"
        )
        for array in stored.values():
            file.write(bytes(-file.tell() % 64))
            file.write(np.ascontiguousarray(array).data)

    @staticmethod
    def read(path: Path, mapped: bool) -> "Index":
        """A mapped index keeps its file open. Raises OSError, ValueError or TypeError if it is unusable."""
        with open(path, "rb") as file:
            layout, problems, *rest = json.loads(file.readline())
            offset = file.tell()
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mapped else path.read_bytes()
        arrays = {}
        for name, (dtype, stored_length, length) in layout.items():
            offset += -offset % 64
            stored = np.frombuffer(data, dtype, stored_length, offset)
            arrays[name] = np.broadcast_to(stored, length)
            offset += stored.nbytes
        return Index(arrays, [Problem(*problem) for problem in problems], *rest)
