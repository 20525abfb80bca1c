"""Where each row of a batch is read from: a copy, the source, or for a URL its bytes in a file in memory."""

import os
import tempfile
from bisect import bisect_right
from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np

from ... import storage
from .copies import Copy

GAP_BYTES = 1 << 14  # over which two ranges become one request
Range = tuple[int, int]  # offset and size, which is -1 for all the rest


class Need(NamedTuple):
    """What a row needs of a file."""

    path: str
    version: storage.Version | None  # that was indexed; None for a loose file, which is taken as it is
    whole: bool


class Places(NamedTuple):
    """The paths of rows, and the fields of their records that say where the bytes are, and in which version."""

    paths: np.ndarray
    pieces: np.ndarray
    offset: np.ndarray
    size: np.ndarray
    start: np.ndarray
    file_size: np.ndarray
    file_mtime_ns: np.ndarray
    cache_offset: np.ndarray

    def ranges(self) -> list[list[Range]]:
        """Of each row."""
        return [
            list(map(tuple, np.frombuffer(pieces, "<i8").reshape(-1, 2).tolist())) if pieces else [(offset, size)]
            for pieces, offset, size in zip(self.pieces.tolist(), self.offset.tolist(), self.size.tolist(), strict=True)
        ]


def _file_in_memory() -> IO[bytes]:
    return open(os.memfd_create("rows"), "wb") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


def _request(need: Need, offset: int, size: int) -> storage.Part | OSError:
    try:
        if size >= 0:
            return storage.fetch(need.path, offset, max(size, 1), need.version)
        parts = list(storage.parts(need.path, offset, need.version))
        return storage.Part(b"".join(part.data for part in parts), parts[0].version)
    except OSError as error:
        return error


def _requests(ranges: set[Range]) -> list[Range]:
    """Each range lies in the last of these that starts no later."""
    if any(size < 0 for _, size in ranges):
        return [(min(ranges)[0], -1)]
    return storage.merged(ranges, GAP_BYTES)


class Reads:
    """A row whose need is None is left as it is. Raises StorageError.

    Attributes:
        places: What the load op is given.
        errors: For each row, why its bytes could not be had, or "".
        copies: For each row, the copy that it is read from, if any.
    """

    def __init__(self, places: Places, needs: Sequence[Need | None], copies: Sequence[Copy | None]) -> None:
        self.places, self.copies = Places(*(column.copy() for column in places)), copies
        self.errors = np.full(len(needs), b"", object)
        self._memory: IO[bytes] | None = None
        remote: dict[int, Need] = {}
        for row, (need, copy) in enumerate(zip(needs, copies, strict=True)):
            if need and copy:
                self.places.paths[row] = os.fsencode(copy.path)
                if need.version:  # the cache's file system may keep coarser times
                    self.places.file_size[row], self.places.file_mtime_ns[row] = copy.stamp
            elif need and storage.is_remote(need.path):
                remote[row] = need
        if remote:
            self._download(remote)

    def _download(self, remote: dict[int, Need]) -> None:
        places, ranges = self.places, self.places.ranges()
        wanted: dict[Need, set[Range]] = {}
        for row, need in remote.items():
            wanted.setdefault(need, set()).update(ranges[row])
        planned = {need: _requests(each) for need, each in wanted.items()}
        requests = [(need, *request) for need, each in planned.items() for request in each]
        answers = dict(zip(requests, storage.in_parallel(lambda each: _request(*each), requests), strict=True))

        def bytes_of(row: int, need: Need, offset: int, size: int) -> memoryview:
            start, count = planned[need][bisect_right(planned[need], (offset, 2**63)) - 1]
            if isinstance(part := answers[need, start, count], OSError):
                raise part
            if places.file_size[row] not in (-1, part.version.size):
                raise storage.Changed(need.path)
            return memoryview(part.data)[offset - start : offset - start + size if size >= 0 else None]

        self._memory = memory = _file_in_memory()
        written: dict[tuple[object, ...], Range] = {}  # spans share their recording
        for row, need in remote.items():
            try:
                if (key := (need, *ranges[row])) not in written:
                    pieces = [bytes_of(row, need, *piece) for piece in ranges[row]]
                    written[key] = memory.tell(), sum(map(memory.write, pieces))
                places.offset[row], places.size[row] = written[key]
            except storage.Changed:
                kind = b"shard" if need.version else b"file"
                self.errors[row] = b"lies in a %s that has changed since it was indexed" % kind
            except OSError as error:
                self.errors[row] = f"cannot be read: {error.strerror}".encode(errors="replace")
        memory.flush()
        status, rows = os.fstat(memory.fileno()), list(remote)
        places.paths[rows], places.pieces[rows] = b"/dev/fd/%d" % memory.fileno(), b""
        places.file_size[rows], places.file_mtime_ns[rows] = status.st_size, status.st_mtime_ns
        places.cache_offset[rows] = -1  # the decoded cache knows a source by its size and time
        places.paths[self.errors != b""] = b""  # so that nothing is decoded from doubtful bytes

    def is_doubtful(self, failed: np.ndarray) -> bool:
        """After the reading: whether a copy may have been at fault."""
        if any(copy and has_failed for copy, has_failed in zip(self.copies, failed.tolist(), strict=True)):
            return True
        return not all(copy.is_sound() for copy in set(self.copies) if copy)

    def close(self) -> None:
        if self._memory:
            self._memory.close()
