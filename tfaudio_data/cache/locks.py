"""Any number of shared and exclusive locks for the price of one open file.

Each lock is a POSIX lock on one byte. The kernel drops it when its process ends, however that happens, and
a forked child does not inherit it. Such locks belong to the whole process, so threads are told apart here.
"""

import errno
import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from .folders import open_file

if sys.platform != "win32":
    import fcntl

_EXCLUSIVE, _SHARED, _FREE = -1, 1, 0


class Locks:
    """Get it from `locks_at`: closing a second descriptor of the file would drop the locks of the first."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, -1
        self._held: dict[int, int] = {}  # the number of users, or _EXCLUSIVE
        self._mutex = threading.RLock()  # the garbage collector releases locks too
        self._queues: WeakValueDictionary[int, threading.Lock] = WeakValueDictionary()

    def descriptor(self) -> int:
        """Of the file that is at the path now. If the cache was deleted, the locks move to a new one."""
        with self._mutex:
            with suppress(OSError):
                if os.path.samestat(os.fstat(self._file), os.stat(self._path)):
                    return self._file
            old, self._file = self._file, open_file(self._path, os.O_RDWR, root=self._path.parents[1])
            if old >= 0:
                os.close(old)
            for number, users in list(self._held.items()):
                self._set(number, _EXCLUSIVE if users == _EXCLUSIVE else _SHARED)
            return self._file

    def _set(self, number: int, kind: int) -> bool:
        if sys.platform == "win32":  # processes then build the same entry side by side
            return True
        flags = {_EXCLUSIVE: fcntl.LOCK_EX | fcntl.LOCK_NB, _SHARED: fcntl.LOCK_SH | fcntl.LOCK_NB}
        try:
            fcntl.lockf(self._file, flags.get(kind, fcntl.LOCK_UN), 1, number)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def try_shared(self, number: int) -> bool:
        with self._mutex:
            self.descriptor()
            if self._held.get(number) == _EXCLUSIVE or not self._set(number, _SHARED):
                return False
            self._held[number] = self._held.get(number, 0) + 1
            return True

    def try_exclusive(self, number: int) -> bool:
        with self._mutex:
            self.descriptor()
            if number in self._held or not self._set(number, _EXCLUSIVE):
                return False
            self._held[number] = _EXCLUSIVE
            return True

    @contextmanager
    def exclusive(self, number: int, timeout_seconds: float = math.inf) -> Iterator[None]:
        """Waits for the lock. Of a process's threads one polls for it, and the others queue behind that."""
        start, stuck = time.monotonic(), OSError(errno.ETIMEDOUT, "a process that does not go on has locked the cache")
        with self._mutex:
            queue = self._queues.setdefault(number, threading.Lock())
        if not queue.acquire(timeout=min(timeout_seconds, threading.TIMEOUT_MAX)):
            raise stuck
        try:
            while not self.try_exclusive(number):
                if (waited := time.monotonic() - start) > timeout_seconds:
                    raise stuck
                time.sleep(min(0.001 + waited / 10, 0.05))
            try:
                yield
            finally:
                self.release(number)
        finally:
            queue.release()

    @contextmanager
    def if_idle(self, number: int) -> Iterator[bool]:
        """Whether nobody has the lock. Then nobody gets it until the block ends."""
        is_idle = self.try_exclusive(number)
        try:
            yield is_idle
        finally:
            if is_idle:
                self.release(number)

    def share(self, number: int) -> None:
        """Makes an exclusive lock a shared one, with no moment between."""
        with self._mutex:
            self._set(number, _SHARED)
            self._held[number] = 1

    def release(self, number: int) -> None:
        with self._mutex:
            self._held[number] -= 1
            if self._held[number] <= 0:
                del self._held[number]
                self._set(number, _FREE)


_LOCKS: dict[tuple[int, Path], Locks] = {}


def locks_at(path: Path) -> Locks:
    return _LOCKS.setdefault((os.getpid(), path.resolve()), Locks(path))
