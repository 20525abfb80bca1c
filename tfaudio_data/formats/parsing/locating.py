"""Finds the audio that a manifest names."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from ... import storage
from ...cache.mirror import is_mirrored, with_urls
from .source import Source

_PLACEHOLDER = re.compile(r"(?:\$\{?[\w.]+\}?|\{\w+\})[/\\]+")


def _spellings(name: str) -> Iterator[str]:
    """Windows writes backslashes, and macOS stores an accent apart from its letter."""
    forms = (unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))
    yield from dict.fromkeys((name, *forms))


class Locator:
    """A relative path counts from `data_root`; else from the first of `folders` or the working directory that has it.

    With `upwards`, and after a placeholder such as `$data_root`, the folders above the manifest's are tried last,
    for recipes that run above their data. That ends when the first file is found, so that no stranger of the same
    name can stand in for a missing one.
    """

    def __init__(self, source: Source, folders: Sequence[Path] = (), *, upwards: bool = False) -> None:
        self._data_root, self._upwards, self._is_remote = source.options.data_root, upwards, is_mirrored(source.path)
        self._folders = [str(folder) for folder in folders or [source.path.parent]]
        self._above = [str(folder) for folder in source.path.parent.parents]
        self.exists: Callable[[str], bool] = os.path.lexists
        if self._is_remote:
            self.exists = lambda path: storage.exists(with_urls(os.path.normpath(path)))
            self._above = [folder for folder in self._above if is_mirrored(folder)]
        self._last = ("", ("", False))  # spans follow each other
        self._is_settled = False

    def __call__(self, written: str) -> tuple[str, bool]:
        """The path, and whether it depends on the working directory."""
        if written != self._last[0]:
            self._last = (written, self._find(written))
        return self._last[1]

    def _find(self, written: str) -> tuple[str, bool]:
        written = os.path.expanduser(written.removeprefix("file://"))
        if written.startswith("/") and not written.isascii():
            return next(filter(os.path.lexists, _spellings(written)), written), False
        if written.startswith("/") or ("://" in written and storage.is_remote(written)):
            return written, False
        placeholder = _PLACEHOLDER.match(written)
        relative = written[placeholder.end() :] if placeholder else written
        if self._data_root:
            return os.path.join(self._data_root, relative), False
        if self._is_remote and self._is_settled:  # each look would be a request
            return os.path.join(self._folders[0], relative), False
        for name in chain([written], _spellings(relative)):
            for folder in self._folders:
                if self.exists(path := os.path.join(folder, name)):
                    self._settle(folder)
                    return path, False
            if not self._is_remote and os.path.lexists(name):
                self._is_settled = True
                return os.path.abspath(name), True
        if (self._upwards or placeholder) and not self._is_settled:
            for folder in self._above:
                if self.exists(path := os.path.join(folder, relative)):
                    self._folders.append(folder)
                    self._settle(folder)
                    return path, not self._is_remote
        return os.path.join(self._folders[0], relative), False

    def _settle(self, folder: str) -> None:
        if not self._is_settled:
            self._folders.sort(key=lambda other: other != folder)
            self._is_settled = True
