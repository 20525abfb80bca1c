"""`tf.io.gfile`, for the schemes that fsspec has no driver for, and for gs:// where gcsfs is absent."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from ..failures import Changed, Status
from ..ranges import MERGED_BYTES
from ..versions import FOLDER, Listing, Part, Version, tagged
from .base import Driver

_RAM_DEPTH = 8
_STATUSES = {
    tf.errors.UnauthenticatedError: 401,
    tf.errors.PermissionDeniedError: 403,
    tf.errors.NotFoundError: 404,
    tf.errors.ResourceExhaustedError: 429,
}


@contextmanager
def _with_statuses() -> Iterator[None]:
    try:
        yield
    except tuple(_STATUSES) as error:
        raise Status(_STATUSES[type(error)]) from None


class Gfile(Driver):
    def _chunks(self, url: str) -> Iterator[bytes]:
        with _with_statuses(), tf.io.gfile.GFile(url, "rb") as file:
            yield from iter(lambda: file.read(MERGED_BYTES), b"")

    def _digest(self, url: str) -> str:
        digest = hashlib.sha256()
        for chunk in self._chunks(url):
            digest.update(chunk)
        return digest.hexdigest()

    def stat(self, url: str) -> Version | None:
        """Where the storage keeps no times, as `ram://`, a digest of the content stands in for the time."""
        with _with_statuses():
            status = tf.io.gfile.stat(url)
        return None if status.is_directory else tagged(status.length, status.mtime_nsec or self._digest(url))

    def list(self, url: str) -> Listing:
        with _with_statuses():
            names = tf.io.gfile.listdir(url)
            if url.startswith("ram://"):  # which does not list the folders that only the paths of its files imply
                levels = (tf.io.gfile.glob(url + "*/" * depth + "*") for depth in range(1, _RAM_DEPTH))
                names += [path.removeprefix(url) for level in levels for path in level]
        return dict.fromkeys(name for name in names if "/" not in name) | {
            name.partition("/")[0]: FOLDER for name in names if "/" in name
        }

    def serves_ranges(self, url: str) -> bool:
        """Each range from gs:// fills a buffer of 64 MiB."""
        return False

    def stream(self, url: str) -> Iterator[Part]:
        found = self.file_version(url)
        yield Part(b"", found)
        yield from (Part(chunk, found) for chunk in self._chunks(url))
        if self.stat(url) != found:
            raise Changed(url)

    def get(self, url: str, offset: int, size: int) -> Part:
        with _with_statuses(), tf.io.gfile.GFile(url, "rb") as file:
            file.seek(min(offset, file.size()))
            data = file.read(size)
        return Part(data, self.file_version(url))

    def put(self, path: str, url: str) -> None:
        folder, _, name = url.rpartition("/")
        is_atomic = url.startswith(("gs://", "ram://"))
        partial = url if is_atomic else f"{folder}/.{name}.{uuid.uuid4().hex}.partial"
        with _with_statuses():
            tf.io.gfile.makedirs(folder)
            if url.startswith("ram://") and tf.io.gfile.exists(url):  # in TensorFlow 2.16 it would be appended to
                tf.io.gfile.remove(url)
            tf.io.gfile.copy(path, partial, overwrite=True)
            if not is_atomic:
                tf.io.gfile.rename(partial, url, overwrite=True)

    def delete(self, url: str) -> None:
        with _with_statuses():
            tf.io.gfile.remove(url)
