"""Files at a local path or at a public URL.

A file that is missing raises FileNotFoundError, as a local one does. A request that fails in another way is repeated
while that may help, and then raises StorageError.
"""

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, TYPE_CHECKING, Any

from .failures import Attempts, Changed, retried
from .ranges import MERGED_BYTES, in_parallel
from .sums import expected_of
from .urls import is_remote
from .versions import Listing, Part, Version

if TYPE_CHECKING:
    from .drivers.base import Driver

CHUNK_BYTES = 1 << 19  # larger ones come from the kernel, page by page, for each read
PARTS_AT_A_TIME = 16  # of one download
BUFFER_BYTES = 1 << 16


def _driver(url: str) -> "Driver":
    from .drivers import driver_of  # fsspec takes a tenth of a second to import

    return driver_of(url)


def version(path: str) -> Version:
    if is_remote(path):
        found = retried(path, partial(_driver(path).stat, path))
    else:
        status = os.stat(path)
        found = Version(status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None
    if found is None:
        raise OSError(errno.EISDIR, "it is not a regular file", path)
    return found


def stamp(path: str | bytes) -> list[int] | None:
    """The version as a list; None if the file is not there."""
    try:
        return list(version(os.fsdecode(path)))
    except OSError:
        return None


def exists(url: str) -> bool:
    """Whether it is a file or a folder."""
    try:
        retried(url, partial(_driver(url).stat, url))
    except FileNotFoundError:
        return False
    return True


def listing(url: str) -> Listing:
    """The files and folders in a remote folder; none if it is not there."""
    try:
        found = retried(url, partial(_driver(url).list, url.rstrip("/") + "/"))
    except FileNotFoundError:
        return {}
    return {name: found[name] for name in sorted(found) if name not in ("", ".", "..")}


def names_in(url: str) -> list[str]:
    return list(listing(url))


def serves_ranges(url: str) -> bool:
    """Whether a part of the file costs no more than its size."""
    return retried(url, partial(_driver(url).serves_ranges, url))


def _get(url: str, offset: int, size: int, wanted: Version | None) -> Part:
    driver = _driver(url)

    def request() -> Part:
        part = driver.get(url, offset, size)
        if wanted not in (None, part.version):
            raise Changed(url)
        if len(part.data) != max(0, min(size, part.version.size - offset)):
            raise ConnectionError(f"the answer has {len(part.data)} bytes, which is not what was asked for")
        return part

    return retried(url, request)


def prepare(url: str, wanted: Version | None) -> None:
    """Makes the checks that come before the first read of a shard with a shipped index."""
    if expected := expected_of(url):
        expected.begin(read, lambda start, count: _get(url, start, count, wanted).data)


def _around(url: str, offset: int, size: int, wanted: Version | None) -> tuple[Part, slice]:
    """A part that was checked against the shipped index, if there is one, and where the range lies in it."""
    if not (expected := expected_of(url)):
        return _get(url, offset, size, wanted), slice(None)
    prepare(url, wanted)
    start, count = expected.widened(offset, size)
    part = _get(url, start, count, wanted)
    expected.check(start, part.data)
    return part, slice(offset - start, offset - start + size)


def fetch(url: str, offset: int, size: int, wanted: Version | None = None) -> Part:
    """`size` bytes from `offset`, or fewer where the file ends. Raises Changed if the version is not the `wanted`."""
    part, asked = _around(url, offset, size, wanted)
    return Part(part.data[asked], part.version)


def view(url: str, offset: int, size: int, wanted: Version) -> memoryview:
    """The bytes of `fetch`, without a copy of them that would hold the GIL."""
    part, asked = _around(url, offset, size, wanted)
    return memoryview(part.data)[asked]


def _in_ranges(url: str, offset: int, wanted: Version | None) -> Iterator[Part]:
    yield (first := _get(url, offset, MERGED_BYTES, wanted))
    starts = range(offset + MERGED_BYTES, first.version.size, MERGED_BYTES)
    yield from in_parallel(lambda start: _get(url, start, MERGED_BYTES, first.version), starts, PARTS_AT_A_TIME)


def _in_one_stream(url: str, offset: int, wanted: Version | None) -> Iterator[Part]:
    """After a failure, the stream is begun again, and what was given is passed over."""
    attempts, driver = Attempts(url), _driver(url)
    while True:
        at = 0
        try:
            for data, found in driver.stream(url):
                if (wanted := wanted or found) != found:
                    raise Changed(url)
                if (at := at + len(data)) > offset or offset >= found.size:
                    yield Part(data[max(0, offset - at + len(data)) :], found)
                    offset = max(at, offset)
            if wanted and at == wanted.size:
                return
            raise ConnectionError(f"the answer ends after {at} bytes")
        except Exception as error:
            attempts.failed(error)


def parts(url: str, offset: int = 0, wanted: Version | None = None) -> Iterator[Part]:
    """The file from `offset` to its end, in at least one part, all of one version."""
    found = (_in_ranges if serves_ranges(url) else _in_one_stream)(url, offset, wanted)
    return expected.checked(found, read) if not offset and (expected := expected_of(url)) else found


def chunks(path: str) -> Iterator[bytes]:
    if is_remote(path):
        yield from (part.data for part in parts(path))
    else:
        with open(path, "rb") as file:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def read(path: str | bytes, offset: int = 0, size: int = -1, wanted: Version | None = None) -> bytes:
    """`size` bytes from `offset`, or fewer where the file ends. -1 reads all the rest. `wanted` is for URLs."""
    if not is_remote(path := os.fsdecode(path)):
        with open(path, "rb") as file:
            file.seek(offset)
            return file.read(size)
    if size < 0:
        return b"".join(part.data for part in parts(path, offset, wanted))
    return fetch(path, offset, size, wanted).data if size else b""


class _Remote(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self.name, self._version, self._at = url, version(url), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (at := offset + (0, self._at, self._version.size)[whence]) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), self.name)
        self._at = at
        return at

    def _take(self, size: int) -> bytes:
        data = read(self.name, self._at, size, self._version) if self._at < self._version.size else b""
        self._at += len(data)
        return data

    def readall(self) -> bytes:
        return self._take(-1)

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    with io.BufferedReader(_Remote(path), BUFFER_BYTES) if is_remote(path) else open(path, "rb") as file:
        yield file


def upload(path: str, url: str) -> None:
    """The file appears whole or not at all."""
    retried(url, partial(_driver(url).put, path, url), "written")


def remove(path: str) -> None:
    """It is no error if the file is not there."""
    if not is_remote(path):
        with suppress(FileNotFoundError):
            os.unlink(path)
    elif exists(path):
        retried(path, partial(_driver(path).delete, path), "deleted")
