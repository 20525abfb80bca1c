"""Patterns at URLs, with the rules of `glob.glob(recursive=True)`. Each driver's own `glob` has other rules."""

import fnmatch
from collections.abc import Callable
from glob import has_magic

from .files import listing
from .ranges import in_parallel
from .urls import origin_of
from .versions import FOLDER, Listing


def glob(pattern: str, list_folder: Callable[[str], Listing] = listing) -> list[str]:
    """The files and folders that match, sorted. `list_folder` may be one that remembers."""
    parts = [part for part in pattern.removeprefix(origin_of(pattern)).split("/") if part]
    fixed = next((number for number, part in enumerate(parts) if has_magic(part)), len(parts) - 1)

    def children(folders: list[str], name: str, *, only_folders: bool) -> list[str]:
        return [
            f"{folder}/{child}"
            for folder, listed in zip(folders, in_parallel(list_folder, folders), strict=True)
            for child, kind in listed.items()
            if fnmatch.fnmatchcase(child, name)
            and (name.startswith(".") or not child.startswith("."))
            and (kind == FOLDER or not only_folders)
        ]

    found = ["/".join([origin_of(pattern), *parts[:fixed]])]
    for number, part in enumerate(parts[fixed:], fixed + 1):
        only_folders = number < len(parts) or pattern.endswith("/")
        if part != "**":
            found = children(found, part, only_folders=only_folders)
            continue
        level = [folder for folder in found if list_folder(folder)]
        found = list(level)
        while level:
            found += children(level, "*", only_folders=only_folders)
            level = children(level, "*", only_folders=True)
    return sorted(set(found))
