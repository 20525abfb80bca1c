"""Synthetic corpora in every format that `open_corpus` reads."""

from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import Any

from .. import arguments, writing
from ..corpus.corpus import Corpus
from ..corpus.opening import open_corpus
from ..errors import CorpusError, Problem
from ..indexing.paths import PathLike
from ..writing.codecs import CODECS
from ..writing.from_arrays import items_of_arrays
from ..writing.packer import Packer
from ..writing.shards import write_shards
from ..writing.spool import Spool
from .layouts import LAYOUTS
from .synthetic import synthetic_utterances

FORMATS = (*writing.FORMATS, *LAYOUTS)


def write_corpus(
    folder: PathLike,
    format: str = "shar",
    utterances: Iterable[Any] | None = None,
    *,
    codec: str | None = None,
    shard_size: int = 8,
    **options: Any,
) -> Path:
    """Writes a corpus into a new or empty folder, and returns the path that `open_corpus` takes.

    Args:
        format: One of `FORMATS`.
        utterances: As `write_shards` takes them. By default `synthetic_utterances(**options)`.
        codec: By default a lossless one, also in OggZip.
    """
    arguments.choice("format", format, FORMATS)
    codec = arguments.choice("codec", codec or ("wav" if format == "hdf" else "flac"), CODECS)
    arguments.integer("shard_size", shard_size, 1)
    if utterances is None:
        utterances = synthetic_utterances(**options)
    elif unused := options.keys() - {"sample_rate"}:
        raise ValueError(f"With utterances of your own, {', '.join(sorted(unused))} would have no effect.")
    folder, rate = Path(folder).absolute(), options.get("sample_rate")
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise CorpusError(f"{folder}: the folder is not empty. Give each corpus a new one.")
    if format in writing.FORMATS:
        write_shards(utterances, folder, format, codec, shard_size=shard_size, sample_rate=rate, progress=False)
        return folder
    packer, packed = Packer(codec, True, rate, None), []
    for result in map(packer, items_of_arrays(utterances, rate, False, repeat(Spool(folder)))):
        if isinstance(result, Problem):
            raise CorpusError(str(result))
        if result.audio_fields:
            raise ValueError(f'The layout "{format}" is written without audio fields. Use "shar" or "webdataset".')
        packed.append(result)
    packer.report()
    return LAYOUTS[format](folder, packed, shard_size)


def make_corpus(
    folder: PathLike, format: str = "shar", utterances: Iterable[Any] | None = None, **options: Any
) -> Corpus:
    """`write_corpus`, opened."""
    return open_corpus(write_corpus(folder, format, utterances, **options))
