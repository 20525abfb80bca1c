"""One file per corpus format. Each finds its sources among paths, and lists their entries."""

from pathlib import Path

from ..errors import CorpusError
from . import folder, manifest, oggzip, shar
from .source import Source

# In the order in which they are asked.
FORMATS = (shar, oggzip, folder, manifest)


def find_sources(paths: list[Path]) -> list[Source]:
    """The sources that `paths` name, in that order."""
    places = {path: place for place, path in enumerate(paths)}
    sources = []
    for module in FORMATS:
        for source in module.find_sources(list(places)):
            sources.append((min(places[path] for path in source.named), source))
        for _, source in sources:
            for path in source.named:
                places.pop(path, None)
    for path in places:
        if path.is_dir():
            raise CorpusError(
                f"{path}: the corpus is empty: there are no audio files or OggZips below the folder. "
                "A manifest or a Shar folder has to be named itself."
            )
        raise CorpusError(
            f"{path}: the format is not known. Name OggZip files, Lhotse Shar folders, "
            "JSON-lines manifests, audio files or folders of audio."
        )
    return [source for _, source in sorted(sources, key=lambda pair: pair[0])]
