"""Where each row of a batch is read from: a copy, the source, or for a URL its bytes in a file in memory."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, NamedTuple

import numpy as np

from ... import storage
from ...storage import REQUESTS
from .cache import Copy
from .queue import Need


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


def _file_in_memory() -> IO[bytes]:
    return open(os.memfd_create("rows"), "wb") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


def _read(need: Need, ranges: tuple[int, ...]) -> bytes:
    return b"".join(storage.read(need.path, ranges[i], ranges[i + 1]) for i in range(0, len(ranges), 2))


class Reads:
    """A row whose need is None is left as it is.

    Attributes:
        places: What the load op is given.
        errors: For each row, why its bytes could not be had, or "".
    """

    def __init__(self, places: Places, needs: Sequence[Need | None], copies: dict[Need, Copy | None]) -> None:
        self.places = Places(*(column.copy() for column in places))
        self.errors = np.full(len(needs), b"", object)
        self._memory: IO[bytes] | None = None
        remote: dict[Need, list[int]] = {}
        for row, need in enumerate(needs):
            if need and (copy := copies.get(need)):
                self.places.paths[row] = os.fsencode(copy.path)
                if need.version:  # the cache's file system may keep coarser times
                    self.places.file_mtime_ns[row] = copy.mtime_ns
            elif need and storage.is_remote(need.path):
                remote.setdefault(need, []).append(row)
        if remote:
            self._download(remote)

    def _ranges(self, row: int) -> tuple[int, ...]:
        """Offset, size, offset, size, ..."""
        pieces = np.frombuffer(self.places.pieces[row], "<i8").tolist()
        return tuple(pieces) or (int(self.places.offset[row]), int(self.places.size[row]))

    def _download(self, remote: dict[Need, list[int]]) -> None:
        places, memory = self.places, _file_in_memory()
        self._memory = memory
        wanted: dict[tuple[Need, tuple[int, ...]], list[int]] = {}  # spans share their recording
        for need, rows in remote.items():
            for row in rows:
                wanted.setdefault((need, self._ranges(row)), []).append(row)
        with ThreadPoolExecutor(REQUESTS) as requests:
            answers = [requests.submit(_read, *record) for record in wanted]
            for rows, answer in zip(wanted.values(), answers, strict=True):
                try:
                    places.offset[rows], places.size[rows] = memory.tell(), memory.write(answer.result())
                except OSError as error:
                    self.errors[rows] = f"cannot be read: {error.strerror}".encode(errors="replace")
            archives = [need for need in remote if need.version]
            for need, stamp in zip(archives, requests.map(storage.stamp, [n.path for n in archives]), strict=True):
                if not any(self.errors[remote[need]]) and stamp != list(need.version or ()):
                    self.errors[remote[need]] = b"lies in a shard that has changed since it was indexed"
        memory.flush()
        status, rows = os.fstat(memory.fileno()), [row for rows in remote.values() for row in rows]
        places.paths[rows], places.pieces[rows] = b"/dev/fd/%d" % memory.fileno(), b""
        places.file_size[rows], places.file_mtime_ns[rows] = status.st_size, status.st_mtime_ns
        places.cache_offset[rows] = -1  # the decoded cache knows a source by its size and time
        places.paths[self.errors != b""] = b""  # so that nothing is decoded from doubtful bytes

    def close(self) -> None:
        if self._memory:
            self._memory.close()
