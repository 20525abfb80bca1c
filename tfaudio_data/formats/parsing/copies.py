"""What has no byte ranges is converted into a file in the cache, one for each shard."""

from ...cache.converted import make_room, unwritable
from ...cache.folders import make_folder
import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...cache.store import Store, new_draft
from ...errors import CorpusError
from ...storage import Draft
from .limits import check_inflated_size
from .lines import UNREADABLE
from .source import Source

_BLOCK_BYTES = 1 << 20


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
