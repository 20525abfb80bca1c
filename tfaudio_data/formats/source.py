"""What a format hands to the index."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROWS_PER_SHARD = 1000  # for manifests and folders; random keys depend on it


class Entry(NamedTuple):
    """An utterance as its corpus describes it. corpus/index.py explains the byte range."""

    id: str
    path: str
    text: str | None = None
    fields: dict[str, Any] | None = None
    offset: int = 0
    size: int = -1
    inflated_size: int = 0
    crc: int = -1
    start_seconds: float | None = None  # makes it a span
    seconds: float | None = None  # the length of a span; otherwise only checked
    channel: int = -1
    from_cwd: bool = False  # whether `path` was found through the working directory
    place: str = ""  # for messages, where `path` does not tell enough
    problem: str = ""  # why it cannot be used


class Source(NamedTuple):
    """The files that are indexed and cached together: one archive, or a list of loose files."""

    path: Path
    files: tuple[Path, ...]  # its index is valid while these are unchanged
    named: tuple[Path, ...]  # the user's paths that led here
    list_entries: Callable[["Source"], list[Entry]]
    is_archive: bool


def short_names(paths: Sequence[str]) -> list[str]:
    """Ids for files: the stem where that tells them apart, else the path below their common folder."""
    distinct = list(dict.fromkeys(paths))
    root = len(os.path.commonprefix(distinct).rpartition(os.sep)[0]) + 1
    names = {path: os.path.splitext(os.path.basename(path))[0] for path in distinct}
    if len(set(names.values())) < len(names):
        names = {path: os.path.splitext(path)[0][root:] for path in distinct}
        counts = Counter(names.values())
        names = {path: name if counts[name] == 1 else path[root:] for path, name in names.items()}
    return [names[path] for path in paths]


def walk(folder: Path, seen: set[Path] | None = None) -> Iterator[Path]:
    """The files below `folder` that are not hidden, sorted. Links are followed, but never upwards or twice."""
    real = folder.resolve()
    seen = set(real.parents) if seen is None else seen
    if real not in seen:
        seen.add(real)
        for child in sorted(os.scandir(folder), key=lambda child: child.name):
            if not child.name.startswith("."):
                yield from walk(folder / child.name, seen) if child.is_dir() else [folder / child.name]
