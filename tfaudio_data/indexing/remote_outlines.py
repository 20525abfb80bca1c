"""The outline of a zip or a Parquet file at a URL: all its bytes but the insides of its audio.

It is written into the file's stand-in, at the same offsets, so the reader of local files lists it as it is.
"""

import io
import os
import struct
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import Any

from .. import storage
from ..formats.parsing.arrays import NPY_HEADER_BYTES
from .remote_probe import HEAD_BYTES, by_ends

UNIT = 1 << 8  # bytes that are fetched together
GAP_BYTES = 1 << 10
LEAST_RECORD_BYTES = 1 << 12  # on average. A request costs as much as a smaller one
PAGE_HEADER_BYTES = (1 << 9, 1 << 14)  # the second has room for statistics
_PLAIN, _PLAIN_DICTIONARY, _DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 0, 2, 3


class Outline(io.RawIOBase):
    """As a file, it reads the source and keeps what it reads in `file`, a descriptor of the stand-in."""

    def __init__(self, url: str, version: storage.Version, file: int) -> None:
        self._url, self._version, self._file, self._at = url, version, file, 0
        self._units: set[int] = set()
        self.size, self.fetched_bytes = version.size, 0

    def _fetch(self, span: tuple[int, int]) -> None:
        data = storage.read(self._url, *span, self._version)
        os.pwrite(self._file, data, span[0])
        self._units.update(range(span[0] // UNIT, -(-(span[0] + len(data)) // UNIT)))
        self.fetched_bytes += len(data)

    def need(self, ranges: Iterable[tuple[int, int]]) -> None:
        units = (range(max(0, offset) // UNIT, -(-min(offset + size, self.size) // UNIT)) for offset, size in ranges)
        missing = {(unit * UNIT, UNIT) for each in units for unit in each if unit not in self._units}
        spans = storage.merged(missing, GAP_BYTES)
        list(storage.in_parallel(self._fetch, spans) if len(spans) > 1 else map(self._fetch, spans))

    def at(self, offset: int, size: int) -> bytes:
        self.need([(offset, size)])
        return os.pread(self._file, size, offset)

    def tell_apart(self, offset: int, size: int) -> None:
        """Puts a value's offset into its hole, as two that begin alike would else be equal."""
        if size > 8 * UNIT and (middle := (offset + size // 2) // UNIT) not in self._units:
            os.pwrite(self._file, struct.pack("<q", offset), middle * UNIT)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self.size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self.at(self._at, len(buffer))
        buffer[: len(data)], self._at = data, self._at + len(data)
        return len(data)


def _of_zip(outline: Outline) -> bool:
    def data_offset(member: zipfile.ZipInfo) -> int:
        return member.header_offset + 30 + sum(struct.unpack("<HH", outline.at(member.header_offset + 26, 4)))

    def start(member: zipfile.ZipInfo) -> tuple[int, int]:
        wanted = {".txt": member.compress_size, ".npy": NPY_HEADER_BYTES + (1 << 13)}.get(member.filename[-4:])
        header = 30 + len(member.filename.encode()) + len(member.extra) + 64
        return member.header_offset, header + (wanted or HEAD_BYTES * (2 if member.compress_type else 1))

    with zipfile.ZipFile(outline) as archive:
        members = archive.infolist()
    audio = [member for member in members if member.file_size and member.filename[-4:] not in (".txt", ".npy")]
    if not audio or outline.size < LEAST_RECORD_BYTES * len(audio):
        return False
    usual = sorted(audio, key=lambda member: member.compress_size)[len(audio) // 2]
    offset, before = data_offset(usual), outline.fetched_bytes
    found = by_ends(outline.at, offset, usual.compress_size, usual.file_size * bool(usual.compress_type))
    if not found or outline.fetched_bytes - before > usual.compress_size / 2:
        return False
    outline.need(map(start, members))
    outline.need((data_offset(member), member.compress_size) for member in members if member.filename.endswith(".txt"))
    return True


def _varint(data: io.BytesIO) -> int:
    value = shift = 0
    while (byte := data.read(1)[0]) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def _thrift_struct(data: io.BytesIO) -> dict[int, Any]:
    """By field number, in the compact protocol, as far as page headers use it. IndexError if the data ends first."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := data.read(1)[0]:
        number, kind = number + (byte >> 4) if byte >> 4 else _varint(data) >> 1, byte & 15
        if kind in (4, 5, 6):  # integers, in zigzag
            value = _varint(data)
            fields[number] = value >> 1 ^ -(value & 1)
        elif kind == 8:
            data.read(_varint(data))
        elif kind == 12:
            fields[number] = _thrift_struct(data)
        elif kind not in (1, 2):  # booleans have no further bytes
            raise ValueError(f"a page header has a field of type {kind}")
    return fields


def _page_header(outline: Outline, at: int) -> tuple[dict[int, Any], int]:
    """And where the page's data starts."""
    for count in PAGE_HEADER_BYTES:
        with suppress(IndexError):
            return _thrift_struct(data := io.BytesIO(outline.at(at, count))), at + data.tell()
    raise ValueError("a page header does not end")


def _walk_values(outline: Outline, at: int, end: int, has_levels: bool) -> None:
    """An uncompressed column of bytes: each value follows its size, so each request tells where the next one goes."""
    while at < end:
        header, at = _page_header(outline, at)
        start, page_end = at, at + max(header[3], 0)
        if header[1] == _DATA_PAGE and header[5][2] == _PLAIN:
            at += 4 + int.from_bytes(outline.at(at, 4), "little") if has_levels else 0
        elif header[1] == _DATA_PAGE_V2 and header[8][4] == _PLAIN:
            at += header[8][5] + header[8][6]
        elif header[1] != _DICTIONARY_PAGE or header[7][2] not in (_PLAIN, _PLAIN_DICTIONARY):
            at = page_end
        outline.need([(start, at - start)])
        while at < page_end:
            size = int.from_bytes(outline.at(at, 4 + HEAD_BYTES)[:4], "little")
            if size <= 8 * UNIT:
                outline.need([(at, 4 + size)])
            outline.tell_apart(at + 4, size)
            at += 4 + size
        at = page_end


def _of_parquet(outline: Outline) -> bool:
    file = import_module("pyarrow.parquet").ParquetFile(outline)
    walked, whole = [], []
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        for number in range(group.num_columns):
            chunk, kind = group.column(number), file.schema.column(number)
            start, size = chunk.dictionary_page_offset or chunk.data_page_offset, chunk.total_compressed_size
            is_bytes = (kind.physical_type, kind.logical_type.type, kind.max_repetition_level) == (
                "BYTE_ARRAY",
                "NONE",
                0,
            )
            if is_bytes and chunk.compression == "UNCOMPRESSED" and size >= LEAST_RECORD_BYTES * chunk.num_values:
                walked.append((start, start + size, kind.max_definition_level > 0))
            else:
                whole.append((start, size))
    if sum(size for _, size in whole) > outline.size / 2:
        return False
    outline.need(whole)
    list(storage.in_parallel(lambda chunk: _walk_values(outline, *chunk), walked))
    return True


def draw(outline: Outline, suffix: str) -> bool:
    """False if the whole file is needed, or no dearer. Of a damaged one it is needed, for its reader to say so."""
    with suppress(zipfile.BadZipFile, ImportError, ValueError, KeyError, struct.error, NotImplementedError, OSError):
        return _of_zip(outline) if suffix == ".zip" else _of_parquet(outline)
    return False
