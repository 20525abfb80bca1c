"""One file per corpus format. Each finds its sources among paths, and lists their entries."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ..errors import CorpusError, listing
from . import (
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
from .parsing.source import Options, Source, suffix_of, walk

# In the order in which they are asked. Archives are also looked for below a folder that holds no loose audio.
ARCHIVES = (shar, nemo_tarred, oggzip, webdataset, hdf, parquet, tfrecord)
MANIFESTS = (lhotse, speechbrain, table, manifest)
Finder = Callable[[list[Path]], Iterable[Source]]


def _claim(finders: Iterable[Finder], places: dict[Path, int]) -> list[tuple[int, Source]]:
    """The sources that are found, each with the place of its first path. Their paths are taken out of `places`."""
    sources = []
    for find in finders:
        found = list(find(list(places))) if places else []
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


def find_sources(paths: list[Path], options: Options = Options(), patterns: Iterable[str] = ()) -> list[Source]:  # noqa: B008
    """The sources that `paths` name, in that order."""
    places = {path: place for place, path in enumerate(paths)}
    finders: list[Finder] = [module.find_sources for module in ARCHIVES]
    audio = {path: places.pop(path) for path in paths if folder.is_audio(path) and not path.is_dir()}
    sources = _claim([kaldi.find_sources, *finders], places)
    below = {path: list(walk(path)) if path.is_dir() else [path] for path in places} | {path: [path] for path in audio}
    places |= audio
    sources += _claim([lambda _: folder.find_sources(below)], places)
    for path in [path for path in places if path.is_dir()]:
        # A manifest speaks only if it is named, as it may list a part of the shards.
        files = [
            file
            for file in below[path]
            if suffix_of(file) not in (".json", ".jsonl", ".txt") or file.name.startswith("cuts.")
        ]
        if not (found := _in_order(_claim(finders, {file: place for place, file in enumerate(files)}))):
            raise _refusal(path, below[path])
        sources += [(places[path], source) for source in found]
        del places[path]
    finders = [module.find_sources for module in MANIFESTS]
    finders.insert(-1, partial(kaldi.find_parallel_sources, is_parallel=options.is_parallel))
    sources += _claim(finders, places)
    for path in places:
        raise _refusal(path, [])
    return [source._replace(options=options) for source in _in_order(sources)]
