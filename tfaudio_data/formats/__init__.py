"""One file per corpus format. Each finds its sources among paths, and lists their entries."""

import os
from collections.abc import Callable, Container, Iterable
from fnmatch import fnmatch
from functools import partial
from itertools import takewhile
from pathlib import Path

from ..errors import CorpusError, listing
from . import (
    file_lists,
    folder,
    hdf,
    kaldi,
    lhotse,
    manifest,
    nemo_tarred,
    oggzip,
    parquet,
    shar,
    speechbrain,
    table,
    tfrecord,
    webdataset,
)
from .parsing.lfs import refuse_pointers
from .parsing.source import Entry, Options, Source, suffix_of
from .parsing.walking import walk
from .strays import refuse_mixture

# In the order in which they are asked. Archives are also looked for below a folder that holds no loose audio.
ARCHIVES = (oggzip, webdataset, hdf, parquet, tfrecord)
MANIFESTS = (lhotse, speechbrain, file_lists, table, manifest)
Finder = Callable[[list[Path]], Iterable[Source]]


def _archive_finders(folders: Container[Path]) -> list[Finder]:
    """Sets of shards come first, and may be named by one of the `folders`."""
    sets = [partial(module.find_sources, folders=folders) for module in (shar, nemo_tarred)]
    return [*sets, *(module.find_sources for module in ARCHIVES)]


def _claim(finders: Iterable[Finder], places: dict[Path, int]) -> list[tuple[int, Source]]:
    """The sources that are found, each with the place of its first path. Their paths are taken out of `places`."""
    sources = []
    for find in finders:
        if not places:
            break
        found = list(find(list(places)))
        sources += [(min(places[path] for path in source.named), source) for source in found]
        for path in (path for source in found for path in source.named):
            places.pop(path, None)
    return sources


def _in_order(sources: list[tuple[int, Source]]) -> list[Source]:
    return [source for _, source in sorted(sources, key=lambda pair: pair[0])]


def _refusal(path: Path, files: list[Path]) -> CorpusError:
    if not path.is_dir():
        return CorpusError(
            f"{path}: the format is not known. Name a folder of audio, a Kaldi or Shar folder, a manifest (JSON, CSV, "
            "TSV), or shards (.zip, .tar, .hdf, .parquet, .tfrecord)."
        )
    manifests = [f for f in files if suffix_of(f) in (".json", ".jsonl", ".csv", ".tsv") or f.name == "wav.scp"]
    return CorpusError(
        f"{path}: the corpus is empty: there are no audio files or shards below the folder. "
        f"A manifest has to be named itself{':' + listing(manifests) if manifests else '.'}"
    )


def _archives_among(files: Iterable[Path]) -> list[Source]:
    """A manifest speaks only if it is named, as it may list a part of the shards."""
    kept = (f for f in files if suffix_of(f) not in (".json", ".jsonl", ".txt") or f.name.startswith("cuts."))
    return _in_order(_claim(_archive_finders(()), {f: i for i, f in enumerate(kept)}))


def _unless_pointers(list_entries: Callable[[Source], Iterable[Entry]], source: Source) -> Iterable[Entry]:
    refuse_pointers(takewhile(lambda file: not folder.is_audio(file), reversed(source.files)))  # audio comes first
    return list_entries(source)


def find_sources(
    paths: list[Path],
    options: Options = Options(),  # noqa: B008
    patterns: Iterable[str] = (),
) -> list[Source]:
    """The sources that `paths` name, in that order. `patterns` are what the user wrote for them."""
    places = {path: place for place, path in enumerate(paths)}
    named_folders = set(filter(os.path.isdir, paths))
    audio = {path: places.pop(path) for path in paths if folder.is_audio(path) and path not in named_folders}
    sources = _claim([partial(kaldi.find_sources, folders=named_folders), *_archive_finders(named_folders)], places)
    folders = [path for path in places if path in named_folders]
    below = {path: list(walk(path)) if path in named_folders else [path] for path in (*places, *audio)}
    for path in folders:
        others = [file for file in below[path] if not folder.is_audio(file)]
        if 0 < len(others) < len(below[path]) and (archives := _archives_among(others)):
            refuse_mixture(path, list(filter(folder.is_audio, below[path])), archives)
    places |= audio
    matched = [each for each in map(os.path.expanduser, patterns if folders else ()) if not os.path.exists(each)]
    roots = {path for path in folders if not any(fnmatch(str(path), os.path.abspath(each)) for each in matched)}
    sources += _claim([lambda _: folder.find_sources(below, roots)], places)
    for path in [path for path in folders if path in places]:
        if not (found := _archives_among(below[path])):
            raise _refusal(path, below[path])
        sources += [(places[path], source) for source in found]
        del places[path]
    finders: list[Finder] = [module.find_sources for module in MANIFESTS]
    finders.insert(-1, partial(kaldi.find_parallel_sources, is_parallel=options.is_parallel))
    sources += _claim(finders, places)
    refuse_pointers(places)
    for path in places:
        raise _refusal(path, [])
    return [
        source._replace(options=options, list_entries=partial(_unless_pointers, source.list_entries))
        for source in _in_order(sources)
    ]
