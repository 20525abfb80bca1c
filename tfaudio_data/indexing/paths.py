"""The user's paths and patterns, to the files and folders that they name."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from braceexpand import braceexpand

from .. import storage
from ..errors import CorpusError
from ..formats.folder import is_audio
from ..formats.parsing.locating import as_stored
from ..formats.parsing.source import INDEX_SUFFIX

MAX_EXPANSIONS = 1_000_000
_LITTER = re.compile(rf"/\._[^/]*$|(/__MACOSX|{re.escape(INDEX_SUFFIX)})(/|$)")  # that a pattern may match
_BRACES = re.compile(r"\{(-?\d+)\.\.(-?\d+)(?:\.\.-?(\d+))?\}|\{([A-Za-z])\.\.([A-Za-z])\}|[{},]")
PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def _count(pattern: str) -> int:
    """Of the names that its braces stand for, without making them."""
    groups = [[0, 1]]  # for each that is open, the names of its alternatives so far, and of the one that has begun
    for token in _BRACES.finditer(pattern):
        if token[1]:
            groups[-1][1] *= abs(int(token[2]) - int(token[1])) // max(1, int(token[3] or 1)) + 1
        elif token[4]:
            groups[-1][1] *= abs(ord(token[5]) - ord(token[4])) + 1
        elif token[0] == "{":
            groups.append([0, 1])
        elif len(groups) > 1 and token[0] == ",":
            groups[-1] = [sum(groups[-1]), 1]
        elif len(groups) > 1:
            inner = sum(groups.pop())
            groups[-1][1] *= inner
    return groups[0][1]


def expand_braces(pattern: str) -> list[str]:
    """NeMo spells them _OP_ and _CL_, for shells and schedulers that would take them."""
    braced = pattern.replace("_OP_", "{").replace("_CL_", "}")
    try:
        if _count(braced) > MAX_EXPANSIONS:
            raise CorpusError(f"{pattern}: the pattern is over the limit of {MAX_EXPANSIONS} names.")
        return list(braceexpand(braced, escape=False))
    except (ValueError, RecursionError):  # unbalanced braces
        return [pattern]


def _matches(name: str) -> list[str]:
    return [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))


def _expand(pattern: str) -> Iterator[str]:
    """A path that exists stands for itself, whatever characters it holds."""
    if os.path.exists(pattern):
        yield pattern
        return
    for name in map(os.path.expanduser, expand_braces(pattern)):
        if not (matches := _matches(name) or _matches(as_stored(name))):
            cause = "the pattern matches no file" if glob.has_magic(name) else "there is no such file or folder"
            raise CorpusError(f"{name}: {cause}. Check the path; the working directory is {os.getcwd()}.")
        yield from matches


def patterns_of(paths: Paths) -> list[str]:
    """URLs among them lose their secrets."""
    listed = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if not all(isinstance(pattern, str | os.PathLike) for pattern in listed):
        raise TypeError(f"paths must be a path, a pattern or a list of them, but is {paths!r}.")
    if not listed:
        raise CorpusError("The corpus is empty: the list of paths has no entries.")
    return [storage.public(os.fspath(pattern)) for pattern in listed]


def _through_links(path: Path) -> Path:
    """Absolute, with the names of linked folders, which may be classes. Only the disk can tell where ".." leads."""
    parts = path.absolute().parts
    kept = parts[::-1].index("..") if ".." in parts else len(parts)
    return (
        Path(*parts)
        if kept == len(parts)
        else Path(*parts[: len(parts) - kept]).resolve().joinpath(*parts[len(parts) - kept :])
    )


def paths_of(patterns: list[str]) -> list[Path]:
    paths: list[Path] = []
    seen: set[Path] = set()
    resolved = cache(Path.resolve)
    for path in (Path(name) for pattern in patterns for name in _expand(pattern)):
        # A file's own name is kept even if it is a link, as it may be all that tells the format or the id.
        is_folder = path.is_dir()
        parent = path if is_folder else path.parent
        real = path if resolved(parent) == parent else resolved(parent) / ("" if is_folder else path.name)
        if real in seen:
            raise CorpusError(f"{path}: it is named twice, which would repeat its utterances. Name it once.")
        seen.add(real)
        paths.append(_through_links(path) if is_folder or is_audio(path) else real)
    wanted = [path for path in paths if not _LITTER.search(str(path))]
    return wanted or paths
