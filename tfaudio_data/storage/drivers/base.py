"""What each driver does."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Iterator

from ..versions import Listing, Part, Version


class Driver(ABC):
    """URLs are public ones."""

    @abstractmethod
    def stat(self, url: str) -> Version | None:
        """None for a folder."""

    @abstractmethod
    def list(self, url: str) -> Listing:
        """`url` ends with a slash."""

    @abstractmethod
    def get(self, url: str, offset: int, size: int) -> Part:
        """`size` is positive. The range may reach, or lie, past the end of the file."""

    @abstractmethod
    def put(self, path: str, url: str) -> None:
        """Whole or not at all."""

    @abstractmethod
    def delete(self, url: str) -> None: ...

    def file_version(self, url: str) -> Version:
        if (found := self.stat(url)) is None:
            raise IsADirectoryError(errno.EISDIR, "it is not a regular file", url)
        return found

    def serves_ranges(self, url: str) -> bool:
        return True

    def stream(self, url: str) -> Iterator[Part]:
        """The whole file, in at least one part. Needed where ranges are not served."""
        raise NotImplementedError


def range_header(offset: int, size: int) -> str:
    return f"bytes={offset}-{offset + size - 1}"


def total_of(content_range: str) -> int:
    """
    >>> total_of("bytes 0-9/1234")
    1234
    """
    return int(content_range.rpartition("/")[2])
