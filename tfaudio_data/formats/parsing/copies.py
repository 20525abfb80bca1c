"""What has no byte ranges is converted into a file in the cache, one for each shard."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ...cache.converted import ATTEMPTS, make_room, unwritable
from ...cache.folders import make_folder
from ...cache.store import new_draft, stamp
from ...errors import CorpusError
from ...storage import Draft
from .limits import check_inflated_size
from .lines import UNREADABLE
from .source import Source

_BLOCK_BYTES = 1 << 20
T = TypeVar("T")
_made: dict[Path, int] = {}  # the size that each copy should have; -1 if its folder went while it was written


class Copy:
    """A source's copy. It appears, whole, when its `with` block ends; and only if something was added."""

    def __init__(self, source: Source) -> None:
        self.path, self.size, self._source = str(source.copy), 0, source
        # With the time of its original, a copy that is made again has the stamp that the index knows.
        self._mtime_ns = source.path.stat().st_mtime_ns
        self._draft: Draft | None = None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, FileNotFoundError):
                _made[self._source.copy] = -1
            raise unwritable(self._source.path, self.path, error) from None

    def add(self, data: bytes | memoryview) -> int:
        """Returns the offset of the data."""
        with self._writing():
            make_room(len(data))
            self._draft = self._draft or new_draft(self._source.copy)
            offset = self.size
            self.size += self._draft.file.write(data)
        return offset

    def __enter__(self) -> "Copy":
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        if self._draft:
            with self._writing(), self._draft:
                if failure is None:
                    make_room(self.size)
                    make_folder(self._source.copy.parent)
                    self._draft.publish(self._mtime_ns)
                    _made[self._source.copy] = self.size


def with_whole_copy(source: Source, scan: Callable[[], T]) -> T:
    """Calls `scan` again if the copy that it made was deleted or cut meanwhile, which would pass for damage."""

    def is_lost() -> bool:
        return (size := _made.pop(source.copy, None)) is not None and (stamp(source.copy) or [])[:1] != [size]

    for _ in range(ATTEMPTS):
        try:
            result = scan()
        except (CorpusError, OSError):
            if not is_lost():
                raise
        else:
            if not is_lost():
                return result
    raise CorpusError(f"{source.copy}: another program keeps deleting this converted copy. Set TFAUDIO_DATA_CACHE.")


def inflated(source: Source, opener: type = gzip.GzipFile, errors: tuple[type[Exception], ...] = UNREADABLE) -> Path:
    """Makes the copy of a compressed file."""
    size = source.path.stat().st_size
    with Copy(source) as copy:
        copy.add(b"")
        try:
            with opener(source.path) as file:
                for block in iter(lambda: file.read(_BLOCK_BYTES), b""):
                    check_inflated_size(source.path, copy.size + len(block), size)
                    copy.add(block)
        except errors as error:
            raise CorpusError(f"{source.path}: it is cut short or damaged ({error}). Copy the file again.") from None
    return source.copy
