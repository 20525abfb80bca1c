"""The user's paths and patterns, to the files and folders that they name."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from braceexpand import braceexpand

from ..errors import CorpusError
from ..formats.parsing.source import INDEX_SUFFIX

MAX_EXPANSIONS = 1_000_000
_LITTER = re.compile(rf"/\._[^/]*$|(/__MACOSX|{re.escape(INDEX_SUFFIX)})(/|$)")  # that a pattern may match
PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def expand_braces(pattern: str) -> list[str]:
    try:
        names = list(islice(braceexpand(pattern, escape=False), MAX_EXPANSIONS + 1))
    except ValueError:  # unbalanced braces
        return [pattern]
    if len(names) > MAX_EXPANSIONS:
        raise CorpusError(f"{pattern}: the pattern is over the limit of {MAX_EXPANSIONS} names.")
    return names


def _expand(pattern: str) -> Iterator[str]:
    """A path that exists stands for itself, whatever characters it holds."""
    if os.path.exists(pattern):
        yield pattern
        return
    # NeMo's spelling of braces, for shells and schedulers that would take them.
    for name in map(os.path.expanduser, expand_braces(pattern.replace("_OP_", "{").replace("_CL_", "}"))):
        matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
        if not matches:
            cause = "the pattern matches no file" if glob.has_magic(name) else "there is no such file or folder"
            raise CorpusError(f"{name}: {cause}. Check the path; the working directory is {os.getcwd()}.")
        yield from matches


def patterns_of(paths: Paths) -> list[str]:
    listed = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if not all(isinstance(pattern, str | os.PathLike) for pattern in listed):
        raise TypeError(f"paths must be a path, a pattern or a list of them, but is {paths!r}.")
    if not listed:
        raise CorpusError("The corpus is empty: the list of paths has no entries.")
    return [os.fspath(pattern) for pattern in listed]


def paths_of(patterns: list[str]) -> list[Path]:
    paths: dict[Path, None] = {}
    for name in (name for pattern in patterns for name in _expand(pattern)):
        # The last part is kept even if it is a link, as it may be all that tells the format or the id.
        path = Path(name).resolve() if os.path.isdir(name) else Path(name).parent.resolve() / Path(name).name
        if path in paths:
            raise CorpusError(f"{name}: it is named twice, which would repeat its utterances. Name it once.")
        paths[path] = None
    wanted = [path for path in paths if not _LITTER.search(str(path))]
    return wanted or list(paths)
