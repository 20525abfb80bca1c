"""The members of a tar file, with the checks that `tarfile` leaves out: it takes any damage for the end."""

import bz2
import gzip
import io
import lzma
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..errors import CorpusError
from .copies import inflated
from .source import Source
from .text import MAX_LINE_CHARACTERS, UNREADABLE

_COMPRESSIONS: dict[bytes, type] = {b"\x1f\x8b\x08": gzip.GzipFile, b"BZh": bz2.BZ2File, b"\xfd7z": lzma.LZMAFile}


class Member(NamedTuple):
    name: str
    offset: int
    size: int


class _LimitedReader(io.BufferedReader):
    """tarfile reads a long name or a pax header whole, whatever size it claims."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= MAX_LINE_CHARACTERS:
            raise tarfile.ReadError(f"a header is over the limit of {MAX_LINE_CHARACTERS} bytes")
        return super().read(size)


class Tar:
    def __init__(self, path: Path, file: _LimitedReader, members: list[Member]) -> None:
        self.path, self._file, self.members = str(path), file, members

    def read(self, member: Member, limit: int | None = None) -> bytes:
        """A member's first `limit` bytes, or all of a small one."""
        if limit is None and member.size > MAX_LINE_CHARACTERS:
            raise ValueError(f"has the member {member.name}, which is over the limit of {MAX_LINE_CHARACTERS} bytes")
        self._file.seek(member.offset)
        return self._file.read(min(member.size, limit or member.size))


def _members(file: _LimitedReader, needs_end: bool) -> list[Member]:
    members: list[Member] = []
    by_name: dict[str, Member] = {}
    with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as tar:
        last_offset = -1
        while info := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            if info.size < 0 or info.offset <= last_offset or info.issparse():
                raise tarfile.ReadError(f"{info.name} is sparse, or has a wrong size")
            last_offset = info.offset
            name = info.name.removeprefix("./")
            # tar stores a file that it meets again as a link to the first.
            stored = by_name.get(info.linkname) if info.islnk() else None
            if stored or info.isreg():
                by_name[info.name] = stored._replace(name=name) if stored else Member(name, info.offset_data, info.size)
                if not name.rpartition("/")[2].startswith("._"):
                    members.append(by_name[info.name])
        file.seek(tar.offset)
    rest = file.read(1 << 20)
    if rest.strip(b"\0"):
        raise tarfile.ReadError(f"what follows member {len(members)} is neither a member nor the end")
    if needs_end and len(rest) < tarfile.BLOCKSIZE:
        raise tarfile.ReadError(f"it breaks off after {len(members)} members")
    return members


@contextmanager
def open_tar(path: Path, source: Source | None = None, *, needs_end: bool = True) -> Iterator[Tar]:
    """Given its `source`, a compressed tar is inflated into the cache, and its members lie there."""
    with open(path, "rb") as raw:
        head = raw.read(512)
    opener = _COMPRESSIONS.get(head[:3]) if head[257:262] != b"ustar" else None
    stored = inflated(source, opener, (*UNREADABLE, lzma.LZMAError)) if source and opener else path
    with _LimitedReader(io.FileIO(stored)) as file:
        try:
            members = _members(file, needs_end)
        except (tarfile.TarError, OSError, ValueError, RecursionError, OverflowError) as error:
            raise CorpusError(f"{path}: the tar is cut short or damaged ({error}). Copy the file again.") from None
        yield Tar(stored, file, members)
