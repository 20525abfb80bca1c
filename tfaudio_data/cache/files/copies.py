"""The two kinds of copy: a whole file, and a shard at a URL that is filled in as its records are needed.

A sparse copy holds its source's blocks at their own offsets. After them come a random mark, the time at which the
machine started, and a byte for each block that says whether it is there. Cutting the file destroys the mark or
forgets blocks, so a block that was lost is never taken for one that is there.
"""

import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from ...storage import Version
from ...storage.sums import BLOCK_BYTES
from ..locks import Locks

COARSEST_TIME_NS = 2 * 10**9  # of any file system
MARK_BYTES, BOOT_BYTES = 16, 8
RECHECKED_BLOCKS = 1 << 10  # at a time


def _mark_used(path: str) -> None:
    with suppress(OSError):  # it may be another user's
        os.utime(path, ns=(time.time_ns(), os.stat(path).st_mtime_ns))


def _release(path: str, locks: Locks, lock: int, owner: int) -> None:
    if owner == os.getpid():
        _mark_used(path)
        locks.release(lock)


class Copy:
    """A whole copy at `path`. It is not evicted until it is released, or this object is gone."""

    def __init__(self, path: Path, version: Version, locks: Locks, lock: int) -> None:
        """Raises OSError unless the file is a copy of that version. Else it takes over the lock."""
        self.path, self.version = str(path), version
        self._inspect()
        _mark_used(self.path)
        self.release = weakref.finalize(self, _release, self.path, locks, lock, os.getpid())

    def _inspect(self) -> None:
        status = os.stat(self.path)
        self.stamp = (status.st_size, status.st_mtime_ns)  # that a reader may insist on
        if status.st_size != self.version.size or not 0 <= self.version.mtime_ns - self.stamp[1] < COARSEST_TIME_NS:
            raise OSError(0, "the copy was changed by another program")

    def is_sound(self) -> bool:
        with suppress(OSError):
            status = os.stat(self.path)
            return (status.st_size, status.st_mtime_ns) == self.stamp
        return False


def blocks_in(size: int) -> int:
    return -(-size // BLOCK_BYTES)


def _boot() -> bytes:
    return (int(time.time() - time.monotonic()) // 32).to_bytes(BOOT_BYTES, "little", signed=True)


class SparseCopy(Copy):
    @staticmethod
    def size_for(version: Version) -> int:
        return blocks_in(version.size) * (BLOCK_BYTES + 1) + MARK_BYTES + BOOT_BYTES

    @staticmethod
    def begin(file: IO[bytes], version: Version) -> None:
        """Makes an empty one of a file of zeros."""
        file.seek(blocks_in(version.size) * BLOCK_BYTES)
        file.write(os.urandom(MARK_BYTES) + _boot())

    def _inspect(self) -> None:
        self._mark_at = blocks_in(self.version.size) * BLOCK_BYTES
        self._map_at, self.stamp = self._mark_at + MARK_BYTES + BOOT_BYTES, (self.size_for(self.version), -1)
        with open(self.path, "rb", buffering=0) as raw:
            self._mark = os.pread(raw.fileno(), MARK_BYTES, self._mark_at)
        with self._opened() as file:
            if os.pread(file, BOOT_BYTES, self._mark_at + MARK_BYTES) != _boot():
                self._recheck(file)

    def _recheck(self, file: int) -> None:
        """Blocks are not synced, so after a power cut one may be recorded and yet hold zeros."""
        there = np.frombuffer(self.present(0, blocks_in(self.version.size)), np.uint8)
        for first in range(0, len(there), RECHECKED_BLOCKS):
            if (recorded := there[first : first + RECHECKED_BLOCKS]).any():
                data = os.pread(file, len(recorded) * BLOCK_BYTES, first * BLOCK_BYTES).ljust(
                    len(recorded) * BLOCK_BYTES, b"\0"
                )
                holds_any = np.frombuffer(data, np.uint64).reshape(len(recorded), -1).any(axis=1)
                os.pwrite(file, (recorded & holds_any).tobytes(), self._map_at + first)
        os.pwrite(file, _boot(), self._mark_at + MARK_BYTES)

    def _check(self, file: int) -> None:
        is_ours = any(self._mark) and os.pread(file, MARK_BYTES, self._mark_at) == self._mark
        if not is_ours or os.fstat(file).st_size != self.stamp[0]:
            raise OSError(0, "the copy was changed by another program")

    @contextmanager
    def _opened(self, *, checked: bool = True) -> Iterator[int]:
        file = os.open(self.path, os.O_RDWR)
        try:
            if checked:
                self._check(file)
            yield file
        finally:
            os.close(file)

    def is_sound(self) -> bool:
        with suppress(OSError), self._opened():
            return True
        return False

    def present(self, first: int, end: int) -> bytes:
        """For each block 1 or 0."""
        with self._opened() as file:
            return os.pread(file, end - first, self._map_at + first).ljust(end - first, b"\0")

    def fill(self, first: int, end: int, read: Callable[[int, int], memoryview]) -> None:
        """Adds the blocks that no other process has added. `read` gives the source's bytes by offset and size."""
        with self._opened(checked=False) as file:
            there = os.pread(file, end - first, self._map_at + first).ljust(end - first, b"\0")
            if b"\0" not in there:
                return self._check(file)
            first, end = first + there.index(b"\0"), first + there.rindex(b"\0") + 1
            data = read(first * BLOCK_BYTES, (end - first) * BLOCK_BYTES)
            self._check(file)
            if os.pwrite(file, data, first * BLOCK_BYTES) != len(data):
                raise OSError(0, "the disk took only a part")
            os.pwrite(file, b"\1" * blocks_in(len(data)), self._map_at + first)
            with suppress(OSError):  # readers and the decoded cache take another time for other content
                os.utime(file, ns=(time.time_ns(), self.version.mtime_ns))
