"""Audio files without a manifest: every one below a folder, or files named one by one.

Files are picked by suffix and sorted; the codec is told by their content. The subfolder that a file is in is its
class, in the field `label`. They have no text, unless the tree is LibriSpeech's.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..errors import listing, warn
from .librispeech import SUFFIX, is_transcript, transcribed
from .parsing.source import Entry, Source, short_names

# The second set is not decoded. It is listed so that such files are reported, not passed over.
SUFFIXES = {
    *(".aif", ".aifc", ".aiff", ".au", ".caf", ".flac", ".mp2", ".mp3", ".oga", ".ogg", ".opus", ".rf64", ".sph"),
    *(".w64", ".wav", ".wave"),
} | {".aac", ".amr", ".m4a", ".mka", ".mp4", ".webm", ".wma"}


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def find_sources(below: Mapping[Path, list[Path]]) -> Iterator[Source]:
    """`below` has the files that each path stands for.

    All loose audio is one source, so that ids and shards do not depend on how it was named.
    """
    named, audio = [], []
    transcripts: set[Path] = set()
    for path, files in below.items():
        if found := list(filter(is_audio, files)):
            named.append(path)
            audio += found
            if archives := [file for file in files if file.suffix.lower() in (".zip", ".tar", ".parquet", ".hdf")]:
                warn(
                    f"{path}: it is read as a folder of audio. To read its archives too, name them:{listing(archives)}"
                )
            if found == [path] and "-" in path.name:
                files = list(filter(Path.is_file, [path.with_name(path.name.rpartition("-")[0] + SUFFIX)]))
            transcripts.update(filter(is_transcript, files))
    if audio:
        named += [path for path in below if path in transcripts]
        listed = (*sorted(audio, key=lambda file: file.parts), *sorted(transcripts))
        format = "librispeech" if transcripts else "folder"
        yield Source(Path(os.path.commonpath(named)), listed, tuple(named), list_entries, False, format)


def list_entries(source: Source) -> Iterable[Entry]:
    paths = [str(file) for file in source.files if not is_transcript(file)]
    below_root = len(os.path.join(source.path, ""))

    def entry(name: str, path: str) -> Entry:
        fields = {"folder": os.path.basename(os.path.dirname(path))}
        label, is_below, _ = path[below_root:].partition("/")
        return Entry(name, path, fields=fields | {"label": label if is_below else fields["folder"]})

    entries = map(entry, short_names(paths), paths)
    if source.format != "librispeech":
        return entries
    transcripts, named = source.files[len(paths) :], set(source.named)
    return transcribed(entries, transcripts, {file for file in transcripts if not named.isdisjoint(file.parents)})
