"""The files below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...errors import CorpusError
from .limits import MAX_FOLDER_DEPTH
from .source import INDEX_SUFFIX


def walk(root: Path) -> Iterator[Path]:
    """Those that are not hidden, sorted. Links are followed, but never upwards or twice."""
    seen = {*root.resolve().parents}

    def below(folder: Path, depth: int) -> Iterator[Path]:
        if depth > MAX_FOLDER_DEPTH:
            raise CorpusError(
                f"{root}: its folders are nested deeper than the limit of {MAX_FOLDER_DEPTH} levels, "
                f"in {folder.relative_to(root).parts[0]}. Name a folder further down."
            )
        if (real := folder.resolve()) not in seen:
            seen.add(real)
            for child in sorted(os.scandir(folder), key=lambda child: child.name):
                name = child.name
                if not name.startswith(".") and name != "__MACOSX" and not name.endswith(INDEX_SUFFIX):
                    yield from below(folder / name, depth + 1) if child.is_dir() else [folder / name]

    return below(root, 0)
