"""Parquet files, as Hugging Face's `datasets` writes them.

The audio column is a struct of `bytes`, an encoded file, and `path`, which counts where the bytes are null. Plain
bytes, plain paths, and structs of `array` and `sampling_rate` are read too. The rate in the schema's metadata is
only what `datasets` resamples to. Uncompressed bytes are read where they lie; others are converted into the cache.
"""

import hashlib
import json
import mmap
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..audio.codecs import Codec
from ..errors import CorpusError
from .parsing.arrays import MAX_FLOATS_IN_FIELD, npy_features
from .parsing.copies import Copy
from .parsing.fields import audio_column, check_columns, described, find_roles
from .parsing.limits import check_inflated_size
from .parsing.locating import Locator
from .parsing.source import NEEDS_RATE, Entry, Raw, Source
from .parsing.values import claimed_seconds

BATCH_ROWS = 32


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if path.suffix.lower() in (".parquet", ".pq") and not path.is_dir():
            yield Source(path, (path,), (path,), list_entries, True, "parquet")


class _Elsewhere(Exception):
    """A value is not in the file as it is."""


class _Column:
    """Gives each value of a binary column a byte range: in the file itself, or in the `copy`."""

    def __init__(self, source: Source, file: Any, data: mmap.mmap, name: str, copy: Copy | None) -> None:
        self._path, self._data, self._copy = str(source.path), data, copy
        self._metadata, self._start, self._at, self._end = file.metadata, 0, 0, 0
        self._copied: dict[bytes, int] = {}
        self._may_repeat = False
        leaves = [file.schema.column(i).path for i in range(file.metadata.num_columns)]
        self._leaf = next((i for i, leaf in enumerate(leaves) if leaf in (name, f"{name}.bytes")), None)

    def enter(self, row_group: int) -> None:
        if self._leaf is not None:
            chunk = self._metadata.row_group(row_group).column(self._leaf)
            self._may_repeat = chunk.has_dictionary_page
            self._start = self._at = chunk.dictionary_page_offset or chunk.data_page_offset
            self._end = self._start + chunk.total_compressed_size * (chunk.compression == "UNCOMPRESSED")

    def place(self, value: bytes) -> tuple[str, int]:
        if self._copy:
            # A value that the file holds once, for many rows, is copied once.
            if (key := hashlib.blake2b(value).digest() if self._may_repeat else b"") not in self._copied or not key:
                self._copied[key] = self._copy.add(value)
            return self._copy.path, self._copied[key]
        # Values lie in their order, each behind its size. One that came before may be there only once.
        needle = len(value).to_bytes(4, "little") + value[:256]
        for at in (self._at, self._start):
            while (at := self._data.find(needle, at, self._end)) >= 0:
                at += 4
                if self._data[at : at + len(value)] == value:
                    self._at = max(self._at, at + len(value))
                    return self._path, at
        raise _Elsewhere


def _roles(source: Source, schema: Any) -> dict[str, str]:
    import pyarrow as pa

    columns = source.options.columns or {}
    try:
        check_columns(schema.names, columns)
    except ValueError as error:
        raise CorpusError(f"{source.path}: it {error}.") from None
    declared = []
    with suppress(KeyError, TypeError, ValueError, AttributeError, RecursionError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        declared = [
            name for name in schema.names if isinstance(features[name], dict) and features[name].get("_type") == "Audio"
        ]
    structs = [
        each.name
        for each in schema
        if pa.types.is_struct(each.type) and {"bytes", "array"} & {f.name for f in each.type}
    ]
    binaries = [each.name for each in schema if pa.types.is_binary(each.type) or pa.types.is_large_binary(each.type)]
    roles = find_roles(schema.names, columns)
    candidates = declared or structs or [name for name in binaries if name != roles.get("features")]
    if candidates and "audio" not in columns:
        roles["audio"] = audio_column(candidates, source.path)
    if roles.get("features") not in binaries:
        roles.pop("features", None)
    if source.options.is_parallel:
        roles.pop("audio", None)
    return roles


def _is_plain(value: Any) -> bool:
    """Whether it is fit to be a field."""
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list) and value:
        return _is_plain(value[0]) and (len(value) <= MAX_FLOATS_IN_FIELD or not isinstance(value[0], float | list))
    return not isinstance(value, bytes)


def _entries(source: Source, file: Any, data: mmap.mmap, copy: Copy | None) -> list[Entry]:
    roles, locate = _roles(source, file.schema_arrow), Locator(source, upwards=True)
    binary = {role: _Column(source, file, data, roles.get(role, ""), copy) for role in ("audio", "features")}
    entries: list[Entry] = []
    stems: list[str] = []

    def with_audio(entry: Entry, audio: dict[str, Any], row: dict[str, Any]) -> Entry:
        if audio.get("bytes") is not None:
            path, offset = binary["audio"].place(audio["bytes"])
            return entry._replace(path=path, offset=offset, size=len(audio["bytes"]))
        if audio.get("array") is not None:
            rate = audio.get("sampling_rate") or row.get(roles.get("sample_rate", "")) or source.options.sample_rate
            if not isinstance(rate, int):
                raise ValueError(NEEDS_RATE)
            if not copy:
                raise _Elsewhere
            samples = np.array(audio["array"])
            if (
                samples.ndim != 1
                or samples.dtype.kind not in "if"
                or (samples.dtype.kind == "i" and abs(samples).max() > 32768)
            ):
                raise ValueError("has an array that is not one channel of floats or 16-bit integers")
            stored = (samples / (32768 if samples.dtype.kind == "i" else 1)).astype("<f4").tobytes()
            return entry._replace(
                path=copy.path, offset=copy.add(stored), size=len(stored), raw=Raw(Codec.PCM_FLOAT32, rate)
            )
        if not audio.get("path"):
            raise ValueError("has no audio: its bytes and its path are null")
        path, from_cwd = locate(audio["path"])
        return entry._replace(path=path, from_cwd=from_cwd)

    def convert(row: dict[str, Any]) -> Entry:
        audio, features = row.pop(roles.get("audio", ""), None), row.pop(roles.get("features", ""), None)
        if not isinstance(audio, dict):
            audio = {"bytes" if isinstance(audio, bytes) else "array" if isinstance(audio, list) else "path": audio}
        stems.append(os.path.splitext(os.path.basename(str(audio.get("path") or "")))[0])
        seconds = claimed_seconds(row.pop("duration", None))
        entry = Entry(str(row.get(roles.get("id", "")) or ""), "", place=f"{source.path}, row {len(entries)}")
        try:
            if features is not None:
                found = npy_features(
                    *binary["features"].place(features), len(features), features, row.get("frame_shift")
                )
                entry = entry._replace(features=found)
            if "features" in roles:
                row.pop("frame_shift", None)
            entry = described(entry, {name: value for name, value in row.items() if _is_plain(value)}, roles)
            if "audio" in roles:
                return with_audio(entry, audio, row)
            return (
                entry._replace(seconds=seconds).without_audio(source.options.sample_rate) if entry.features else entry
            )
        except ValueError as error:
            return entry._replace(problem=str(error))

    others, held = [name for name in file.schema_arrow.names if name not in (roles.get(role) for role in binary)], 0
    for group in range(file.num_row_groups):
        for column in binary.values():
            column.enter(group)
        for batch in file.iter_batches(BATCH_ROWS, [group], use_threads=False):
            held += batch.select(others).nbytes
            check_inflated_size(source.path, held + (copy.size if copy else 0), len(data))
            for row in batch.to_pylist():
                entries.append(convert(row))
    counts = Counter(stems)
    names = (stem if stem and counts[stem] == 1 else f"{source.path.stem}-{row}" for row, stem in enumerate(stems))
    return [entry if entry.id else entry._replace(id=name) for entry, name in zip(entries, names, strict=True)]


def list_entries(source: Source) -> list[Entry]:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError as error:
        raise CorpusError(f"{source.path}: Parquet needs pyarrow, from the extra [parquet] ({error}).") from None
    try:
        with (
            open(source.path, "rb") as raw,
            pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False) as file,
            mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
            size = sum(group.column(i).total_uncompressed_size for group in groups for i in range(group.num_columns))
            check_inflated_size(source.path, size + 100 * file.metadata.num_rows, len(data))
            with suppress(_Elsewhere):
                return _entries(source, file, data, None)
            with Copy(source) as copy:
                return _entries(source, file, data, copy)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise CorpusError(
            f"{source.path}: the Parquet file is cut short or damaged ({error}). Copy it again."
        ) from None
