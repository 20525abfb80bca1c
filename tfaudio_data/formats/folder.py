"""Audio files without a manifest: every one below a folder, or files named one by one.

Files are picked by suffix and sorted; the codec is told by their content. The subfolder that a file is in is its
class, in the field `label`; under Hugging Face's SPLIT/CLASS/FILE it is the next one. They have no text, unless the
tree is LibriSpeech's.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from . import speech_commands
from .librispeech import SUFFIX, is_transcript, transcribed
from .parsing.audio_names import AUDIO_SUFFIXES
from .parsing.source import Entry, Source, short_names

# Hugging Face's words for a split, which may stand among others, as in train-clean or test_2.
_SPLIT = re.compile(
    r"(?:.*[-._ 0-9])?(?:train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?)(?:[-._ 0-9].*)?", re.I
)


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def find_sources(below: Mapping[Path, list[Path]], roots: Collection[Path]) -> Iterator[Source]:
    """`below` has the files that each path stands for. `roots` are the folders whose subfolders are classes.

    The other paths came from a pattern or are files, and the folder that they share is their root. All loose audio is
    one source, so that ids and shards do not depend on how it was named.
    """
    named, audio = [], []
    listings: set[Path] = set()
    for path, files in below.items():
        if found := list(filter(is_audio, files)):
            named.append(path)
            audio += found
            if found == [path] and "-" in path.name:
                files = list(filter(Path.is_file, [path.with_name(path.name.rpartition("-")[0] + SUFFIX)]))
            listings.update(file for file in files if is_transcript(file) or file.name in speech_commands.LISTS)
    if audio:
        own = sorted(os.path.join(path, "") for path in named if path in roots)
        matched = [path for path in named if path not in roots]
        own += [os.path.join(os.path.commonpath(matched), "")] if matched else []
        lists = [
            path
            for path in below
            if path.name in speech_commands.LISTS and path.parent in {p.parent for p in named[:1]}
        ]
        listings.update(lists)
        named += [path for path in below if path in listings]
        listed = (*sorted(audio, key=lambda file: file.parts), *sorted(listings))
        format = "librispeech" if any(map(is_transcript, listings)) else "folder"
        path = Path(os.path.commonpath(named))
        context = str([os.path.relpath(root, path) for root in own]) * (len(own) > 1)
        yield Source(path, listed, tuple(named), partial(_list_entries, own), False, format, context=context)


def _folders(paths: list[str], roots: list[str]) -> list[tuple[str, list[str]]]:
    """Each path's root, and the folders between that and the file."""
    found, known = [], {}
    for folder in (path.rpartition("/")[0] + "/" for path in paths):
        if folder not in known:
            root = max((root for root in roots if folder.startswith(root)), key=len, default=folder)
            known[folder] = root, folder[len(root) :].split("/")[:-1]
        found.append(known[folder])
    return found


def _roots_of_splits(folders: Iterable[tuple[str, list[str]]]) -> set[str]:
    """Those where most subfolders are named as splits and hold classes. One class may well be called "train"."""
    tops: dict[str, dict[str, bool]] = {}
    for root, parts in folders:
        if parts:
            own = tops.setdefault(root, {})
            own[parts[0]] = own.get(parts[0]) or len(parts) > 1
    splits = {
        root: sum(deep and bool(_SPLIT.fullmatch(top)) for top, deep in own.items()) for root, own in tops.items()
    }
    return {root for root, count in splits.items() if 2 * count >= len(tops[root])}


def _list_entries(roots: list[str], source: Source) -> Iterable[Entry]:
    listings = [file for file in source.files if file.name.endswith(".txt")]
    paths = list(map(str, source.files[: len(source.files) - len(listings)]))
    folders = _folders(paths, roots)
    has_splits = _roots_of_splits(folders) if source.format == "folder" else set()

    def entry(name: str, path: str, below: tuple[str, list[str]]) -> Entry:
        root, parts = below
        fields = {"folder": os.path.basename(os.path.dirname(path))}
        if root in has_splits and parts:
            fields["split"], *parts = parts
        return Entry(
            name, path, fields=fields | {"label": [*parts, fields["folder"]][0]} | speech_commands.speaker_of(path)
        )

    entries: Iterable[Entry] = map(entry, short_names(paths), paths, folders)
    if lists := [file for file in listings if not is_transcript(file)]:
        entries = speech_commands.with_splits(entries, lists)
    if source.format != "librispeech":
        return entries
    transcripts, named = list(filter(is_transcript, listings)), set(source.named)
    return transcribed(entries, transcripts, {file for file in transcripts if not named.isdisjoint(file.parents)})
