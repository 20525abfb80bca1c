"""Parquet files, as Hugging Face's `datasets` writes them.

The audio column is a struct of `bytes`, an encoded file, and `path`, which counts where the bytes are null. Plain
bytes, plain paths, and structs of `array` and `sampling_rate` are read too. The rate in the schema's metadata is
only what `datasets` resamples to. Uncompressed bytes are read where they lie; others are converted into the cache.
Further columns of audio are audio fields. Times give spans as in any table, unless the audio is already cut to them.
"""

import hashlib
import json
import mmap
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import storage
from ..audio.codecs import RAW_CODECS
from ..audio.limits import AudioError
from ..audio.probe import Probe, probe
from ..audio.stored import contents, read_stored
from ..errors import CorpusError
from .parsing.arrays import MAX_FLOATS_IN_FIELD, npy_features
from .parsing.copies import Copy
from .parsing.fields import EXTRAS, audio_column, check_columns, described, find_roles
from .parsing.limits import check_inflated_size
from .parsing.locating import Locator
from .parsing.manifests import audio_fields, keys_that_name_audio, stated_unit
from .parsing.rows import SPAN_ROLES, Layout, RowReader, is_skipped, take_span, written_path
from .parsing.scales import Scale, with_scale
from .parsing.source import NEEDS_RATE, Entry, Raw, Source
from .parsing.times import TIME_ROLES
from .parsing.values import claimed_seconds

BATCH_ROWS = 32
_SCALARS = frozenset({str, int, float, bool})
Row = dict[str, Any]
Data = mmap.mmap | bytes  # of the whole file


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if path.suffix.lower() in (".parquet", ".pq") and not path.is_dir():
            yield Source(path, (path,), (path,), list_entries, True, "parquet")


class _Elsewhere(Exception):
    """A value is not in the file as it is."""


class _Column:
    """Gives each value of a binary column a byte range: in the file itself, or in the `copy`."""

    def __init__(self, source: Source, file: Any, data: Data, name: str, copy: Copy | None) -> None:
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


def _roles(source: Source, schema: Any) -> tuple[dict[str, str], list[str]]:
    """And the further columns that hold audio."""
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
    return roles, [name for name in declared or structs if "audio" in roles and name != roles["audio"]]


def _is_plain(value: Any) -> bool:
    """Whether it is fit to be a field."""
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list) and value:
        return _is_plain(value[0]) and (len(value) <= MAX_FLOATS_IN_FIELD or not isinstance(value[0], float | list))
    return not isinstance(value, bytes)


def _audio_of(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    return {"bytes" if isinstance(value, bytes) else "array" if isinstance(value, list) else "path": value}


def _paths_in(file: Any, name: str) -> Iterator[str]:
    for batch in file.iter_batches(BATCH_ROWS, columns=[name], use_threads=False):
        audio = map(_audio_of, batch.column(0).to_pylist())
        yield from (str(each["path"]) for each in audio if each.get("path") and each.get("bytes") is None)


def _is_cut(head: list[Row], layout: Layout, probe_of: Callable[[str], Probe]) -> bool:
    """Whether the times only tell where in some recording the audio was cut from: it is as long as they say."""
    roles, votes = layout.roles, []
    for row in head:
        start, end, length = (claimed_seconds(row.get(roles.get(role, ""))) for role in TIME_ROLES)
        with suppress(AudioError):
            if start and (length := end - start if end else length):
                audio = probe_of(written_path(row[roles["audio"]]))
                seconds = audio.num_samples / audio.sample_rate
                votes.append(
                    any(abs(length / n - seconds) < 0.1 and start / n > 0.1 for n in (1, 1000, audio.sample_rate))
                )
    return 2 * sum(votes) > len(votes)


class _Reader:
    """Reads a file's rows in their order."""

    def __init__(self, source: Source, file: Any, data: Data, copy: Copy | None, scale: Scale) -> None:
        self._source, self._copy, self._scale = source, copy, scale
        self.roles, self._further = _roles(source, file.schema_arrow)
        names = [self.roles[role] for role in ("audio", "features") if role in self.roles] + self._further
        self.binary = {name: _Column(source, file, data, name, copy) for name in names}
        self._locators = {name: Locator(source, partial(_paths_in, file, name), upwards=True) for name in names}
        self._rows = RowReader(source.options, lambda path: (path, False))
        self._layout: Layout | None = None
        # What `pack` wrote has no roles but its own.
        if "audio" in self.roles and EXTRAS not in file.schema_arrow.names:
            self._look_ahead(file)

    def _look_ahead(self, file: Any) -> None:
        """Finds out from the first rows what the times mean, and which columns of paths are audio fields."""
        name, options = self.roles["audio"], self._source.options
        source = self._source._replace(options=options._replace(columns=(options.columns or {}) | {"audio": name}))
        head: list[Row] = next((batch.to_pylist() for batch in file.iter_batches(BATCH_ROWS, use_threads=False)), [])
        stored = {f"#{number}": _audio_of(row[name]) for number, row in enumerate(head)}
        are_files = not any(audio.get("bytes") or audio.get("array") for audio in stored.values())
        head = head if are_files else [row | {name: key} for key, row in zip(stored, head, strict=True)]

        def probe_of(written: str) -> Probe:
            if are_files:
                return probe(read_stored(self._locators[name](written)[0]))
            if samples := stored[written].get("array"):
                return Probe(len(samples), stored[written].get("sampling_rate") or options.sample_rate or 16000, 1)
            return probe(memoryview(stored[written].get("bytes") or b""))

        def rows() -> Iterator[tuple[str, Row]]:
            batches = (batch.to_pylist() for batch in file.iter_batches(use_threads=False)) if are_files else [head]
            return (("", row) for batch in batches for row in batch)

        names = tuple(file.schema_arrow.names)
        layout = RowReader(source.options, self._locators[name], may_be_nemo=True).layout(names)
        if _is_cut(head, layout, probe_of):
            unused = dict.fromkeys(("start", "end", "duration", "channel"), "")
            options = source.options._replace(columns=(source.options.columns or {}) | unused)
        else:
            options = source.options._replace(time_unit=stated_unit(source, rows, [layout], probe_of))
        taken = {*layout.roles.values(), *self._further}
        keys = [key for key in keys_that_name_audio(head) if key not in taken and are_files]
        further = audio_fields(source, rows, head, keys)
        self._rows = RowReader(options, self._locators[name], may_be_nemo=True, further=further)
        layout = self._rows.layout(names)
        self._layout = None if layout.roles.keys().isdisjoint((*SPAN_ROLES, "options", "skip")) else layout

    def _with_audio(self, entry: Entry, name: str, audio: dict[str, Any], row: Row) -> Entry:
        if audio.get("bytes") is not None:
            path, offset = self.binary[name].place(audio["bytes"])
            return entry._replace(path=path, offset=offset, size=len(audio["bytes"]))
        if audio.get("array") is not None:
            rate = audio.get("sampling_rate") or row.get(self.roles.get("sample_rate", ""))
            if not isinstance(rate := rate or self._source.options.sample_rate, int):
                raise ValueError(NEEDS_RATE)
            if not self._copy:
                raise _Elsewhere
            samples = np.array(audio["array"])
            if samples.ndim != 1 or samples.dtype.kind not in "if":
                raise ValueError("has an array that is not one channel of numbers")
            samples = self._scale.converted(samples) if samples.dtype.kind == "i" else samples.astype("<f4")
            offset, raw = self._copy.add(samples.tobytes()), Raw(RAW_CODECS[samples.dtype], rate)
            return entry._replace(path=self._copy.path, offset=offset, size=samples.nbytes, raw=raw)
        if not audio.get("path"):
            raise ValueError("has no audio: its bytes and its path are null")
        path, from_cwd = self._locators[name](audio["path"])
        return entry._replace(path=path, from_cwd=from_cwd)

    def _with_audio_fields(self, entry: Entry, further: Row, row: Row) -> Entry:
        entry = self._rows.with_audio_fields(entry, row)
        partners = entry.audio_fields or {}
        for name, value in further.items():
            try:
                partners[name] = self._with_audio(entry.elsewhere(""), name, _audio_of(value), row)
            except ValueError as error:
                partners[name] = entry.elsewhere("")._replace(problem=str(error))
        return entry._replace(audio_fields=partners or None)

    def entry(self, row: Row, place: str) -> Entry:
        roles, layout = self.roles, self._layout
        audio, features = row.pop(roles.get("audio", ""), None), row.pop(roles.get("features", ""), None)
        further = {name: value for name in self._further if (value := row.pop(name)) is not None}
        row = {name: value for name, value in row.items() if value is not None and value == value}
        entry = Entry(str(row.get(roles.get("id", ""), "")), "", place=place)
        try:
            entry = entry._replace(**take_span(row, layout, audio)) if layout else entry
            duration = row.pop("duration", None)
            if features is not None:
                stored = self.binary[roles["features"]].place(features)
                entry = entry._replace(features=npy_features(*stored, len(features), features, row.get("frame_shift")))
            if "features" in roles:
                row.pop("frame_shift", None)
            plain = row
            if not _SCALARS.issuperset(map(type, row.values())):
                plain = {name: value for name, value in row.items() if _is_plain(value)}
                entry = entry._replace(left_out=tuple(name for name in row if name not in plain))
            entry = described(entry, plain, roles)
            if "audio" in roles:
                entry = self._with_audio(entry, roles["audio"], _audio_of(audio), row)
                return self._with_audio_fields(entry, further, row) if further or self._rows.further else entry
            rate = self._source.options.sample_rate
            return entry._replace(seconds=claimed_seconds(duration)).without_audio(rate) if entry.features else entry
        except ValueError as error:
            return entry._replace(problem=str(error))

    def is_skipped(self, row: Row) -> bool:
        return self._layout is not None and is_skipped(row, self._layout)


def _entries(source: Source, file: Any, data: Data, copy: Copy | None, scale: Scale) -> list[Entry]:
    reader, held = _Reader(source, file, data, copy, scale), 0
    others = [name for name in file.schema_arrow.names if name not in reader.binary]
    entries: list[Entry | None] = []
    paths, shard = [], str(source.path)
    for group in range(file.num_row_groups):
        for column in reader.binary.values():
            column.enter(group)
        for batch in file.iter_batches(BATCH_ROWS, [group], use_threads=False):
            held += batch.select(others).nbytes
            check_inflated_size(source.path, held + (copy.size if copy else 0), len(data))
            for row in batch.to_pylist():
                paths.append(_audio_of(row.get(reader.roles.get("audio", ""))).get("path"))
                entries.append(None if reader.is_skipped(row) else reader.entry(row, f"{shard}, row {len(entries)}"))
    if all(entry.id for entry in entries if entry):
        return list(filter(None, entries))
    names = _names(paths, source.path.stem)
    return [entry if entry.id else entry._replace(id=name) for entry, name in zip(entries, names, strict=True) if entry]


def _names(paths: list[Any], shard: str) -> list[str]:
    """For rows without an id: the stem of the path that their audio had, if no other has that."""
    written = (storage.public(path) if "://" in path else path for path in (str(each or "") for each in paths))
    counts = Counter(stems := [os.path.splitext(path.rpartition("/")[2])[0] for path in written])
    return [stem if stem and counts[stem] == 1 else f"{shard}-{row}" for row, stem in enumerate(stems)]


def _copied_entries(source: Source, file: Any, data: Data, scale: Scale) -> list[Entry]:
    with Copy(source) as copy:
        return _entries(source, file, data, copy, scale)


def list_entries(source: Source) -> list[Entry]:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError as error:
        raise CorpusError(f"{source.path}: Parquet needs pyarrow, from the extra [parquet] ({error}).") from None
    try:
        with (
            open(source.path, "rb") as raw,
            contents(raw) as data,
            pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False) as file,
        ):
            groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
            size = sum(group.column(i).total_uncompressed_size for group in groups for i in range(group.num_columns))
            check_inflated_size(source.path, size + 100 * file.metadata.num_rows, len(data))
            with suppress(_Elsewhere):
                return _entries(source, file, data, None, Scale(16))
            return with_scale(source, partial(_copied_entries, source, file, data))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise CorpusError(
            f"{source.path}: the Parquet file is cut short or damaged ({error}). Copy it again."
        ) from None
