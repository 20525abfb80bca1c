"""The one way in which cached things are named, locked, built, published and checked.

    NAME-LAYOUT/locks    a lock for each entry
    NAME-LAYOUT/KEY      an entry. KEY is a digest of what it is made from

What to evict, and when, is up to each client.
"""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from .. import storage
from ..errors import warn
from .folders import cache_folder, make_folder, restrict
from .locks import Locks, locks_at

T = TypeVar("T")


def digest(value: object) -> str:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=16).hexdigest()


def stamp(path: str | Path) -> list[int] | None:
    """Size, time of modification and permissions; None if the file is not there."""
    if storage.is_remote(path):
        return storage.stamp(str(path))
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_mode]


def lock_of(key: str) -> int:
    return 1 + int(key[:15], 16)


class Entry(NamedTuple):
    """One cached thing, which is at `path` whole or not at all."""

    path: Path
    key: str
    folder: Path  # of its store

    def locked(self) -> AbstractContextManager[None]:
        return locks_at(self.folder / "locks").exclusive(lock_of(self.key))

    def find(self, read: Callable[[Path], T | None]) -> T | None:
        """What `read` makes of the file; None if it is not there, or if `read` refuses it or fails on it."""
        with suppress(OSError, ValueError, TypeError):
            return read(self.path)
        return None

    def get(
        self,
        read: Callable[[Path], T | None],
        build: Callable[[], T],
        write: Callable[[T, IO[bytes]], object],
        *,
        unwritable: Callable[[OSError], None],
        rebuild: bool = False,
    ) -> T:
        """Of several processes and threads, one builds it and the others wait.

        If the cache cannot be written, `unwritable` is told, and the result is what was built.
        """
        if not rebuild and (found := self.find(read)) is not None:
            return found
        with ExitStack() as stack:
            with suppress(OSError):  # writing will fail too, and say so
                stack.enter_context(self.locked())
            if not rebuild and (found := self.find(read)) is not None:
                return found
            built = build()
            try:
                with new_draft(self.path) as draft:
                    write(built, draft.file)
                    draft.publish()
            except OSError as error:
                unwritable(error)
                return built
            return built if (found := self.find(read)) is None else found


def new_draft(path: Path) -> storage.Draft:
    """For a file in the cache, whose folder may not be there yet, or any more."""
    make_folder(path.parent)
    draft = storage.Draft(path)
    restrict(draft.file.fileno(), path.parent)
    return draft


class Store(NamedTuple):
    """One kind of cached thing. Raise its `layout` whenever the content of its entries changes."""

    name: str
    layout: int
    root: Path | None = None  # in place of the cache folder

    @property
    def folder(self) -> Path:
        return (self.root or cache_folder()) / f"{self.name}-{self.layout}"

    @property
    def locks(self) -> Locks:
        """Lock 0 is for the store as a whole."""
        return locks_at(self.folder / "locks")

    def entry(self, identity: object, name: str = "") -> Entry:
        """`identity` is what it is made from, as JSON can hold it. A `name` ends its path, for messages."""
        folder, key = self.folder, digest(identity)
        return Entry(folder / key / name, key, folder)

    def files(self) -> dict[Path, os.stat_result]:
        """The entries that are a file each."""
        found = {}
        for path in self.folder.glob("[0-9a-f]" * 32):
            with suppress(OSError):
                found[path] = path.stat()
        return found

    def warn_unwritable(self, what: str) -> Callable[[OSError], None]:
        return lambda error: warn(f"{self.folder}: {what} cannot be cached ({error.strerror}). Set TFAUDIO_DATA_CACHE.")
