"""Files that appear whole or not at all."""

import os
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import IO

from .files import upload
from .urls import is_remote


def _settle(file: IO[bytes], mtime_ns: int | None, durable: bool) -> None:
    file.flush()
    if durable:
        os.fsync(file.fileno())  # or a power cut could leave the name on other bytes
    if mtime_ns is not None:
        os.utime(file.fileno(), ns=(time.time_ns(), mtime_ns))


def publish(file: IO[bytes], partial: Path, path: Path, mtime_ns: int | None = None, *, durable: bool = True) -> None:
    """Moves `file`, which is open and has the name `partial`, to `path`."""
    _settle(file, mtime_ns, durable)
    partial.replace(path)


class Draft:
    """A `file` that replaces `path` when it is published, and is gone if its `with` block ends before that.

    For a URL it is a temporary file, which is uploaded when it is published.
    """

    file: IO[bytes]

    def __init__(self, path: Path | str) -> None:
        self._url = str(path) if is_remote(path) else None
        if self._url:
            descriptor, name = tempfile.mkstemp(".partial")
            self.file, self._partial = os.fdopen(descriptor, "w+b"), Path(name)
            return
        path = Path(path)
        self._path, self._partial = path, path.with_name(f".{path.name[:48]}.{uuid.uuid4().hex}.partial")
        try:
            # Without a name, nothing is left when the process is killed.
            self.file, self._is_named = os.fdopen(os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b"), False
        except (AttributeError, OSError):  # not Linux, or a file system such as NFS
            self.file, self._is_named = open(self._partial, "x+b"), True  # noqa: SIM115

    def publish(self, mtime_ns: int | None = None, *, durable: bool = True) -> None:
        _settle(self.file, mtime_ns, durable and not self._url)
        if self._url:
            upload(str(self._partial), self._url)
            return
        if not self._is_named:
            # Only with a descriptor does Python call linkat, which follows the link. The absolute path ignores it.
            os.link(f"/proc/self/fd/{self.file.fileno()}", self._partial, src_dir_fd=self.file.fileno())
        self._partial.replace(self._path)

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # what a full disk did not take is not wanted any more
            self.file.close()
        self._partial.unlink(missing_ok=True)
