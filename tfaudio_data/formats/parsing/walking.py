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
            inner = {child.name for child in os.scandir(folder) if child.is_dir()}
            for name, child in sorted({child.name: child for child in folder.iterdir()}.items()):
                if name.startswith(".") or name == "__MACOSX" or name.endswith(INDEX_SUFFIX):
                    continue
                if name in inner:
                    yield from below(child, depth + 1)
                else:
                    yield child

    return below(root, 0)
