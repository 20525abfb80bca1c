"""The members of a tar file, in the ustar, GNU and pax dialects.

`tarfile` takes a damaged header for the end of the archive, reads headers of any size that they claim, and needs
ten times as long.
"""

import bz2
import gzip
import io
import lzma
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import CorpusError
from .copies import inflated
from .limits import MAX_LINE_CHARACTERS
from .lines import UNREADABLE
from .source import Source

BLOCK = 512
MAX_HEADER_BYTES = 1 << 20
_GZIP_HEAD_BYTES = 1 << 17
_LONG_NAMES = {b"L": b"path", b"K": b"linkpath"}
_COMPRESSIONS: dict[bytes, type] = {b"\x1f\x8b\x08": gzip.GzipFile, b"BZh": bz2.BZ2File, b"\xfd7z": lzma.LZMAFile}


class Member(NamedTuple):
    name: str
    offset: int
    size: int


def is_gzipped(member: Member) -> bool:
    return member.name[-3:].lower() == ".gz"


def _check_size(member: Member, size: int) -> None:
    if size > MAX_LINE_CHARACTERS:
        raise ValueError(f"has the member {member.name}, which is over the limit of {MAX_LINE_CHARACTERS} bytes")


class Tar(NamedTuple):
    """Members whose names end in .gz are inflated, as WebDataset does."""

    path: str
    descriptor: int
    members: list[Member]

    def read(self, member: Member, limit: int | None = None) -> bytes:
        """A member's first `limit` bytes, or all of a small one."""
        if limit is None:
            _check_size(member, member.size)
        if not is_gzipped(member):
            return os.pread(self.descriptor, min(member.size, limit or member.size), member.offset)
        stored = os.pread(
            self.descriptor, min(member.size, limit + _GZIP_HEAD_BYTES if limit else member.size), member.offset
        )
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(stored)).read(limit or MAX_LINE_CHARACTERS + 1)
        except UNREADABLE as error:
            raise ValueError(f"has the member {member.name}, which does not inflate ({error})") from None
        _check_size(member, len(data))
        return data

    def place(self, member: Member) -> dict[str, Any]:
        """The members of an Entry that say where its content lies. A gzip file holds what a zip member would."""
        if not is_gzipped(member):
            return {"offset": member.offset, "size": member.size}
        head = os.pread(self.descriptor, min(member.size, _GZIP_HEAD_BYTES), member.offset)
        if len(head) < 18 or not head.startswith(b"\x1f\x8b\x08"):
            raise ValueError(f"has the member {member.name}, which is no gzip file")
        flags = head[3]
        at = 12 + int.from_bytes(head[10:12], "little") if flags & 4 else 10
        for flag in (8, 16):  # a name and a comment
            at = head.find(b"\0", at) + 1 if flags & flag else at
        at += flags & 2
        crc, size = struct.unpack("<II", os.pread(self.descriptor, 8, member.offset + member.size - 8))
        return {"offset": member.offset + at, "size": max(0, member.size - at - 8), "inflated_size": size, "crc": crc}


def _number(field: bytes) -> int:
    return int.from_bytes(field[1:], "big") if field[0] == 0x80 else int(field.partition(b"\0")[0].strip() or b"0", 8)


def _is_header(block: bytes) -> bool:
    # The low half of Adler-32 is 1 plus the sum of the bytes, as long as they are as few as these.
    total = (zlib.adler32(block[:148]) & 0xFFFF) + sum(zlib.adler32(block[i : i + 182]) & 0xFFFF for i in (156, 338))
    try:
        return len(block) == BLOCK and total - 3 + 8 * ord(" ") == _number(block[148:156])
    except ValueError:
        return False


def _pax_records(data: bytes) -> dict[bytes, bytes]:
    records, at = {}, 0
    while at < len(data) and data[at]:
        digits = data[at : at + 12].partition(b" ")[0]
        if int(digits) <= len(digits):
            raise ValueError("a pax header is malformed")
        key, _, value = data[at + len(digits) + 1 : at + int(digits) - 1].partition(b"=")
        records[key], at = value, at + int(digits)
    return records


def _members(descriptor: int, needs_end: bool) -> list[Member]:
    members: list[Member] = []
    by_name: dict[bytes, Member] = {}
    overrides: dict[bytes, bytes] = {}
    at, file_size = 0, os.fstat(descriptor).st_size
    while _is_header(header := os.pread(descriptor, BLOCK, at)):
        kind, size, at = header[156:157], _number(header[124:136]), at + BLOCK
        if kind in b"xXLK":
            if not 0 <= size <= MAX_HEADER_BYTES:
                raise ValueError(f"a header is over the limit of {MAX_HEADER_BYTES} bytes")
            data = os.pread(descriptor, size, at)
            overrides |= {_LONG_NAMES[kind]: data.rstrip(b"\0")} if kind in _LONG_NAMES else _pax_records(data)
        elif kind != b"g":
            name = header[:100].partition(b"\0")[0]
            if header[345] and header[257:263] == b"ustar\0":
                name = header[345:500].partition(b"\0")[0] + b"/" + name
            name, size = overrides.get(b"path", name), 0 if kind in b"123456" else int(overrides.get(b"size", size))
            if kind == b"S" or b"GNU.sparse.name" in overrides or b"GNU.sparse.size" in overrides:
                raise ValueError(f"{name!r} is stored sparse")
            member = Member(name.decode(errors="surrogateescape").removeprefix("./"), at, size)
            # tar stores a file that it meets again as a link to the first.
            first = kind == b"1" and by_name.get(overrides.get(b"linkpath", header[157:257].partition(b"\0")[0]))
            if (first or kind in b"07\0") and not name.endswith(b"/"):
                by_name[name] = first._replace(name=member.name) if first else member
                if not name.rpartition(b"/")[2].startswith(b"._"):
                    members.append(by_name[name])
            overrides = {}
        if size < 0 or at + size > file_size:
            raise ValueError(f"it breaks off in member {len(members)}")
        at += size + -size % BLOCK
    rest = os.pread(descriptor, MAX_HEADER_BYTES, at)
    if rest.strip(b"\0"):
        raise ValueError(f"what follows member {len(members)} is neither a member nor the end")
    if len(rest) < BLOCK and (needs_end or overrides or not members):
        raise ValueError(f"it breaks off after {len(members)} members")
    return members


@contextmanager
def open_tar(path: Path, source: Source | None = None, *, needs_end: bool = True) -> Iterator[Tar]:
    """Given its `source`, a compressed tar is inflated into the cache, and its members lie there."""
    with open(path, "rb") as file:
        head = file.read(BLOCK)
    opener = None if _is_header(head) else _COMPRESSIONS.get(head[:3])
    stored = inflated(source, opener, (*UNREADABLE, lzma.LZMAError)) if source and opener else path
    with open(stored, "rb") as file:
        try:
            members = _members(file.fileno(), needs_end)
        except ValueError as error:
            raise CorpusError(f"{path}: the tar is cut short or damaged ({error}). Copy the file again.") from None
        yield Tar(str(stored), file.fileno(), members)
