"""Any number of shared and exclusive locks for the price of one open file.

Each lock is a POSIX lock on one byte. The kernel drops it when its process ends, however that happens, and
a forked child does not inherit it. Such locks belong to the whole process, so threads are told apart here.
"""

import fcntl
import os
import threading
from contextlib import suppress
from pathlib import Path

_EXCLUSIVE = -1


class Locks:
    """Get it from `locks_at`: closing a second descriptor of the file would drop the locks of the first."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, -1
        self._held: dict[int, int] = {}  # the number of users, or _EXCLUSIVE
        self._mutex = threading.RLock()  # the garbage collector releases locks too

    def descriptor(self) -> int:
        """Of the file that is at the path now. If the cache was deleted, the locks move to a new one."""
        with self._mutex:
            with suppress(OSError):
                if os.path.samestat(os.fstat(self._file), os.stat(self._path)):
                    return self._file
            self._path.parent.mkdir(parents=True, exist_ok=True)
            old, self._file = self._file, os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            if old >= 0:
                os.close(old)
            for number, users in list(self._held.items()):
                self._set(number, fcntl.LOCK_EX if users == _EXCLUSIVE else fcntl.LOCK_SH)
            return self._file

    def _set(self, number: int, kind: int) -> bool:
        try:
            fcntl.lockf(self._file, kind if kind == fcntl.LOCK_UN else kind | fcntl.LOCK_NB, 1, number)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def try_shared(self, number: int) -> bool:
        with self._mutex:
            self.descriptor()
            if self._held.get(number) == _EXCLUSIVE or not self._set(number, fcntl.LOCK_SH):
                return False
            self._held[number] = self._held.get(number, 0) + 1
            return True

    def try_exclusive(self, number: int) -> bool:
        with self._mutex:
            self.descriptor()
            if number in self._held or not self._set(number, fcntl.LOCK_EX):
                return False
            self._held[number] = _EXCLUSIVE
            return True

    def share(self, number: int) -> None:
        """Makes an exclusive lock a shared one, with no moment between."""
        with self._mutex:
            self._set(number, fcntl.LOCK_SH)
            self._held[number] = 1

    def release(self, number: int) -> None:
        with self._mutex:
            self._held[number] -= 1
            if self._held[number] <= 0:
                del self._held[number]
                self._set(number, fcntl.LOCK_UN)


_LOCKS: dict[tuple[int, Path], Locks] = {}


def locks_at(path: Path) -> Locks:
    return _LOCKS.setdefault((os.getpid(), path.resolve()), Locks(path))
