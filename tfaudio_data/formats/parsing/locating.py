"""Finds the audio that a manifest names."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ... import storage
from ...cache.mirror import is_mirrored, with_urls
from ...index.names import name_key
from .names import ByName
from .source import Source

EVIDENCE_PATHS, REMOTE_EVIDENCE_PATHS = 1000, 4
_PLACEHOLDER = re.compile(r"(?:\$\{?[\w.]+\}?|\{\w+\})[/\\]+")
_is_plain = re.compile(r"/?[\w.][\w./ +-]*", re.ASCII).fullmatch


def _names_in(folder: str) -> ByName[None]:
    with suppress(OSError, ValueError):
        return ByName(dict.fromkeys(os.listdir(folder)))
    return ByName()


def as_stored(path: str, folder: str = "", names_in: Callable[[str], ByName[None]] = _names_in) -> str:
    """A local path below `folder`, with each part that is there as the disk spells it."""
    folder = folder or "/" * path.startswith("/")
    for part in name_key(path).split("/"):
        folder = os.path.join(folder, names_in(folder or ".").spelled(part) or part)
    return folder


def _is_absolute(written: str) -> bool:
    return written.startswith(("/", "~")) or "://" in written


class Locator:
    """All relative paths of a manifest count from one place, so that no stranger can stand in for a missing file.

    That is `data_root`; else the first of these that holds any of the paths which `listed` gives: `folders`, the
    working directory, and, with `upwards` or after a placeholder such as `$data_root`, the folders above the
    manifest's, for recipes that run above their data.
    """

    def __init__(
        self,
        source: Source,
        listed: Callable[[], Iterable[str]] = tuple,
        folders: Sequence[Path] = (),
        *,
        upwards: bool = False,
    ) -> None:
        self._listed, self._upwards, self._is_remote = listed, upwards, is_mirrored(source.path)
        self._own = [str(folder) for folder in folders or [source.path.parent]]
        above = (*source.path.parent.parents, *source.path.parent.resolve().parents)
        self._above = [str(folder) for folder in dict.fromkeys(above) if is_mirrored(folder) == self._is_remote]
        self._base = ([source.options.data_root], False) if source.options.data_root else None
        self._names_in = lru_cache(256)(_names_in)
        self._last = ("", ("", False))  # spans follow each other

    def __call__(self, written: str) -> tuple[str, bool]:
        """The path, and whether it depends on the working directory."""
        if written != self._last[0]:
            self._last = (written, self._find(written))
        return self._last[1]

    def exists(self, path: str) -> bool:
        if self._is_remote and is_mirrored(path):
            path = with_urls(os.path.normpath(path))
        return storage.exists(path) if storage.is_remote(path) else os.path.lexists(path)

    def _find(self, written: str) -> tuple[str, bool]:
        if _is_plain(written):  # as most are, and nothing has to be looked for
            if written[0] == "/":
                return written, False
            if self._base and len(folders := self._base[0]) == 1:
                return f"{folders[0].rstrip('/')}/{written}", self._base[1]
        if _is_absolute(written):
            written = os.path.expanduser(written.removeprefix("file://"))
            if storage.is_remote(written):
                return storage.public(written), False
            if written.startswith("/"):
                return self._spelled("/", written[1:]), False
        folders, from_cwd = self._base = self._base or self._choose_base(written)
        relative = written[placeholder.end() :] if (placeholder := _PLACEHOLDER.match(written)) else written
        paths = [self._spelled(folder, relative) for folder in folders]
        return next(filter(self.exists, paths), paths[0]) if len(paths) > 1 else paths[0], from_cwd

    def _spelled(self, folder: str, relative: str) -> str:
        """The path as the storage spells it."""
        path = os.path.join(folder, relative)
        if (relative.isascii() and "\\" not in relative) or self.exists(path):
            return path
        if self._is_remote or storage.is_remote(folder):
            forms = (os.path.join(folder, unicodedata.normalize(form, name_key(relative))) for form in ("NFC", "NFD"))
            return next(filter(self.exists, forms), path)
        return stored if os.path.lexists(stored := as_stored(relative, folder, self._names_in)) else path

    def _choose_base(self, first: str) -> tuple[list[str], bool]:
        def holds(folder: str, names: Iterable[str]) -> bool:
            return any(self.exists(self._spelled(folder, _PLACEHOLDER.sub("", name, count=1))) for name in names)

        def own(best: str) -> tuple[list[str], bool]:
            """At a URL, each look into another folder would be a request."""
            return [best, *(f for f in self._own if f != best and not self._is_remote and os.path.isdir(f))], False

        if best := next((folder for folder in self._own if holds(folder, [first])), None):
            return own(best)
        relative = (name for name in self._listed() if name and not _is_absolute(name))
        names = {first, *islice(relative, REMOTE_EVIDENCE_PATHS if self._is_remote else EVIDENCE_PATHS)}
        if best := next((folder for folder in self._own if holds(folder, names)), None):
            return own(best)
        others = [] if self._is_remote else [os.getcwd()]
        others += self._above if self._upwards or _PLACEHOLDER.match(first) else []
        best = next((folder for folder in others if holds(folder, names)), None)
        return ([best], not self._is_remote) if best else own(self._own[0])
