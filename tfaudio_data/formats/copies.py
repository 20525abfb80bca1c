"""What has no byte ranges is converted into a file in the cache, one for each shard."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ..errors import CorpusError
from .source import Source
from .text import UNREADABLE, check_inflated_size

_BLOCK_BYTES = 1 << 20


class Copy:
    """A file that appears, whole, when its `with` block ends; and only if something was added."""

    def __init__(self, path: Path, original: Path | str, mtime_ns: int | None = None) -> None:
        self.path, self.size, self._original, self._mtime_ns = str(path), 0, original, mtime_ns
        self._partial = path.with_name(f".{os.getpid()}.{id(self)}.partial")
        self._file: IO[bytes] | None = None

    @staticmethod
    def of(source: Source) -> "Copy":
        """It gets the time of its original, so one that is made again has the stamp that the index knows."""
        return Copy(source.copy, source.path, source.path.stat().st_mtime_ns)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CorpusError(
                f"{self._original}: it has to be converted into the cache, but {self.path} cannot be written "
                f"({error.strerror}). Make room there, or set TFAUDIO_DATA_CACHE."
            ) from None

    def add(self, data: bytes | memoryview) -> int:
        """Returns the offset of the data."""
        with self._writing():
            if self._file is None:
                self._partial.parent.mkdir(parents=True, exist_ok=True)
                self._file = open(self._partial, "wb")  # noqa: SIM115
            offset = self.size
            self.size += self._file.write(data)
        return offset

    def __enter__(self) -> "Copy":
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        if self._file is None:
            return
        try:
            with self._writing():
                self._file.close()
                if failure is None:
                    if self._mtime_ns is not None:
                        os.utime(self._partial, ns=(self._mtime_ns, self._mtime_ns))
                    self._partial.replace(self.path)
        finally:
            with suppress(OSError):
                self._partial.unlink()


def inflated(source: Source, opener: type = gzip.GzipFile, errors: tuple[type[Exception], ...] = UNREADABLE) -> Path:
    """Makes the copy of a compressed file."""
    size = source.path.stat().st_size
    with Copy.of(source) as copy:
        copy.add(b"")
        try:
            with opener(source.path) as file:
                for block in iter(lambda: file.read(_BLOCK_BYTES), b""):
                    check_inflated_size(source.path, copy.size + len(block), size)
                    copy.add(block)
        except errors as error:
            raise CorpusError(f"{source.path}: it is cut short or damaged ({error}). Copy the file again.") from None
    return source.copy
