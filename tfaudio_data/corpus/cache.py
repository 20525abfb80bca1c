"""The cache folder, and the indexes in it. Deleting any of it loses only time."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import filelock
import platformdirs

from .. import storage
from ..audio.libraries import built_path
from ..errors import warn
from ..formats.source import Source
from .index import Index

LAYOUT = 2  # raise it whenever the index's content changes


def cache_folder() -> Path:
    return Path(os.environ.get("TFAUDIO_DATA_CACHE") or platformdirs.user_cache_dir("tfaudio_data")).absolute()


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


def converted_folder() -> Path:
    return cache_folder() / "converted-1"


class Slot:
    """The place of the index of some sources. A newer index of the same paths replaces the older."""

    def __init__(self, sources: Sequence[Source], joined_as: Sequence[str | None] = ()) -> None:
        has_native = bool(built_path("tfaudio_data.audio._codecs"))  # which decides what counts as readable
        names = [str(path) for source in sources for path in (source.files if source.is_archive else source.named)]
        options = [[(source.format, source.options) for source in sources], joined_as]
        self.path = cache_folder() / f"index-{LAYOUT}" / digest([has_native, names, options])
        self.version = digest(
            [
                options,
                [source.context for source in sources],
                [(str(file), stamp(file)) for source in sources for file in source.files],
            ]
        )

    def read(self, mapped: bool) -> Index | None:
        with suppress(OSError, ValueError, TypeError):
            index = Index.read(self.path, mapped)
            unchanged = all(stamp(path) == known for path, known in index.watched.items())
            unchanged = unchanged and all(map(os.path.exists, index.copies))
            if index.version == self.version and unchanged and index.cwd in (None, os.getcwd()):
                return index
        return None

    def get(self, build: Callable[[], Index], *, mapped: bool, rebuild: bool) -> Index:
        """Of several processes, one builds the index and the others wait for it."""
        if not rebuild and (index := self.read(mapped)) is not None:
            return index
        with ExitStack() as stack:
            with suppress(OSError):  # writing will fail too, and say so
                self.path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self.path.with_suffix(".lock")))
            if not rebuild and (index := self.read(mapped)) is not None:
                return index
            index = build()
            index.version = self.version
            partial = self.path.with_suffix(".partial")
            try:
                with open(partial, "wb") as file:
                    index.write(file)
                partial.replace(self.path)
                return Index.read(self.path, mapped) if mapped else index
            except OSError as error:
                with suppress(OSError):
                    partial.unlink()
                warn(f"{self.path.parent}: the index cannot be cached ({error.strerror}). Set TFAUDIO_DATA_CACHE.")
                return index
