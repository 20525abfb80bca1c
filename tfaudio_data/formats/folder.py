"""Audio files without a manifest: every one below a folder, or files named one by one.

They have no text. Files are picked by suffix and sorted; the codec is told by their content.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from ..errors import listing, warn
from .source import Entry, Source, short_names, walk

# The second set is not decoded. It is listed so that such files are reported, not passed over.
SUFFIXES = {
    *(".aif", ".aifc", ".aiff", ".au", ".caf", ".flac", ".mp2", ".mp3", ".oga", ".ogg", ".opus", ".rf64", ".sph"),
    *(".w64", ".wav", ".wave"),
} | {".aac", ".amr", ".m4a", ".mka", ".mp4", ".webm", ".wma"}


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def find_sources(paths: list[Path]) -> Iterator[Source]:
    """All loose audio is one source, so that ids and shards do not depend on how it was named."""
    found = {}
    for path in paths:
        below = list(walk(path)) if path.is_dir() else [path]
        found[path] = list(filter(is_audio, below))
        if found[path] and (archives := [file for file in below if file.suffix.lower() in (".zip", ".tar")]):
            warn(f"{path}: it is read as a folder of audio. To read its archives too, name them:{listing(archives)}")
    files = sorted(file for files in found.values() for file in files)
    if files:
        named = tuple(path for path, files in found.items() if files)
        yield Source(Path(os.path.commonpath(named)), tuple(files), named, list_entries, is_archive=False)


def list_entries(source: Source) -> list[Entry]:
    paths = list(map(str, source.files))
    return [
        Entry(name, path, fields={"folder": file.parent.name})
        for name, path, file in zip(short_names(paths), paths, source.files, strict=True)
    ]
