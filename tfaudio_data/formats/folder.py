"""Audio files without a manifest: every one below a folder, or files named one by one.

Files are picked by suffix and sorted; the codec is told by their content. The subfolder that a file is in is its
class, in the field `label`; under Hugging Face's SPLIT/CLASS/FILE it is the next one. They have no text, unless the
tree is LibriSpeech's.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path

from . import speech_commands
from .librispeech import SUFFIX, is_transcript, transcribed
from .parsing.names import AUDIO_SUFFIXES
from .parsing.source import Entry, Source, short_names

_LISTINGS = (SUFFIX, *speech_commands.LISTS)
# Hugging Face's words for a split, which may stand among others, as in train-clean or test_2.
_SPLIT = re.compile(
    r"(?:.*[-._ 0-9])?(?:train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?)(?:[-._ 0-9].*)?", re.I
)


def is_audio(path: Path) -> bool:
    stem, dot, suffix = path.name.rpartition(".")
    return bool(stem) and dot + suffix.lower() in AUDIO_SUFFIXES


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
            listings.update(file for file in files if file.name.endswith(_LISTINGS))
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


def _below_root(folder: str, roots: list[str]) -> tuple[str, list[str]]:
    """The root of a folder of files, and the folders from there down to it."""
    root = max((root for root in roots if f"{folder}/".startswith(root)), key=len, default=f"{folder}/")
    return root, f"{folder}/"[len(root) :].split("/")[:-1]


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


def _past_wrappers(below: dict[str, tuple[str, list[str]]]) -> dict[str, tuple[str, list[str]]]:
    """A root that holds nothing but one folder of splits, such as data/ in a clone, gives way to that."""
    inner = {folder: (f"{root}{parts[0]}/", parts[1:]) for folder, (root, parts) in below.items() if parts}
    tops = Counter(root for root, _ in {(root, "".join(parts[:1])) for root, parts in below.values()})
    wrappers = _roots_of_splits(inner.values())
    without_splits = tops.keys() - _roots_of_splits(below.values())
    return below | {
        folder: moved
        for folder, moved in inner.items()
        if moved[0] in wrappers and (root := below[folder][0]) in without_splits and tops[root] == 1
    }


def _list_entries(roots: list[str], source: Source) -> Iterable[Entry]:
    listings = [file for file in source.files if file.name.endswith(".txt")]
    paths = list(map(str, source.files[: len(source.files) - len(listings)]))
    below = {folder: _below_root(folder, roots) for folder in {path.rpartition("/")[0] for path in paths}}
    below = _past_wrappers(below) if source.format == "folder" else below
    has_splits = _roots_of_splits(below.values()) if source.format == "folder" else set()

    @cache
    def fields_in(folder: str) -> dict[str, str]:
        (root, parts), fields = below[folder], {"folder": os.path.basename(folder)}
        if root in has_splits and parts:
            fields["split"], *parts = parts
        return fields | {"label": [*parts, fields["folder"]][0]}

    def entry(name: str, path: str) -> Entry:
        return Entry(name, path, None, fields_in(path.rpartition("/")[0]) | speech_commands.speaker_of(path))

    entries: Iterable[Entry] = map(entry, short_names(paths), paths)
    if lists := [file for file in listings if file.name in speech_commands.LISTS]:
        entries = speech_commands.with_splits(entries, lists)
    if source.format != "librispeech":
        return entries
    transcripts, named = list(filter(is_transcript, listings)), set(source.named)
    return transcribed(entries, transcripts, {file for file in transcripts if not named.isdisjoint(file.parents)})
