"""Converted copies of what has no byte ranges: the room that they take, and their return when they are gone.

Copies that no pipeline is using make way for new ones, the one used longest ago first.
"""

import math
import os
import shutil
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from ..errors import CorpusError
from .folders import make_folder
from .store import Store, lock_of, stamp

CONVERTED = Store("converted", 2)
LIMIT_VARIABLE = "TFAUDIO_DATA_CONVERTED_BYTES"
RECOUNT_SHARE = 0.02  # of the limit, that a process writes before it counts the copies again
ATTEMPTS = 100
T = TypeVar("T")
_credit: dict[tuple[Path, float], float] = {}


def unwritable(original: object, copy: object, error: OSError) -> CorpusError:
    return CorpusError(
        f"{original}: it has to be converted into the cache, but {copy} cannot be written ({error.strerror}). "
        "Make room there, or set TFAUDIO_DATA_CACHE."
    )


def _stated_limit() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or "inf"
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise ValueError(f"{LIMIT_VARIABLE} must be a number of bytes, such as 200e9, but is {text!r}.")


def _use_lock(path: Path) -> int:
    """Its entry's own lock is for making it."""
    return lock_of(path.parent.name) + 1


def make_room(size: int) -> None:
    """For so many further bytes. Without a stated limit, the copies get half of the room that the disk has for them."""
    account = folder, limit = CONVERTED.folder, _stated_limit()
    _credit[account] = _credit.get(account, 0) - size
    if _credit[account] >= 0:
        return
    make_folder(folder)
    files = {}
    for path in folder.glob("*/[!.]*"):
        with suppress(OSError):
            files[path] = path.stat()
    used = sum(status.st_size for status in files.values())
    limit = (shutil.disk_usage(folder).free + used) / 2 if math.isinf(limit) else limit
    _credit[account] = RECOUNT_SHARE * limit
    for path in sorted(files, key=lambda path: files[path].st_atime_ns):
        if used + size + _credit[account] > limit:
            with CONVERTED.locks.if_idle(_use_lock(path)) as is_idle, suppress(OSError):
                if is_idle:
                    path.unlink()
                    used -= files[path].st_size


class Held:
    """Keeps the copies at `paths` from eviction while it lives, also those that are yet to be made."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        locks = ExitStack()
        self.close = weakref.finalize(self, locks.close)
        for path in map(Path, paths):
            with suppress(OSError):
                if CONVERTED.locks.try_shared(_use_lock(path)):
                    locks.callback(CONVERTED.locks.release, _use_lock(path))
                os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


class ConvertedCopy(NamedTuple):
    """One that an index points into."""

    path: str
    known: list[int]  # its size, and its time if rows go by that
    make: Callable[[], object]

    def _state(self) -> int | None:
        with suppress(OSError):
            status = os.stat(self.path)
            if [status.st_size, status.st_mtime_ns][: len(self.known)] == self.known:
                return hash((status.st_ino, status.st_ctime_ns))
        return None

    def ensure(self) -> int:
        """Makes it again unless it is whole. The number changes whenever the file does."""
        for _ in range(ATTEMPTS):
            with suppress(FileNotFoundError):  # the cache may be deleted at any moment
                if (state := self._state()) is not None:
                    return state
                with CONVERTED.locks.exclusive(_use_lock(Path(self.path)) + 1):
                    if self._state() is None:
                        self.make()
        raise CorpusError(f"{self.path}: this converted copy comes out as {stamp(self.path)}. Open the corpus again.")

    def reading(self, read: Callable[[], T]) -> T:
        """Calls `read` until a failure is not the copy's."""
        while True:
            state = self.ensure()
            try:
                return read()
            except Exception:
                if self._state() == state:
                    raise


def check_limit(copies: Iterable[ConvertedCopy]) -> None:
    """For those that are needed together."""
    if (size := sum(copy.known[0] for copy in copies)) > _stated_limit():
        raise CorpusError(
            f"The corpus needs {size} bytes of converted copies in {CONVERTED.folder}, but {LIMIT_VARIABLE} is "
            f"{_stated_limit():.0f}. Raise it, or write shards that need no copies with `tfaudio-data pack`."
        )
