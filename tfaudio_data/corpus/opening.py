"""From the user's paths and patterns to a Corpus."""

import glob
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from braceexpand import braceexpand

from .. import arguments
from ..audio.limits import MAX_RATE
from ..errors import CorpusError, listing, warn
from ..formats import find_sources
from .corpus import Corpus
from .indexing import build_index

MAX_EXPANSIONS = 1_000_000
PathLike = str | os.PathLike[str]


def _expand(pattern: str) -> Iterator[str]:
    """A path that exists stands for itself, whatever characters it holds."""
    if "://" in pattern:
        raise CorpusError(f"{pattern}: only local paths are read. Mount or copy the corpus.")
    if os.path.exists(pattern):
        yield pattern
        return
    try:
        names = list(islice(braceexpand(pattern, escape=False), MAX_EXPANSIONS + 1))
    except ValueError:  # unbalanced braces
        names = [pattern]
    if len(names) > MAX_EXPANSIONS:
        raise CorpusError(f"{pattern}: the pattern is over the limit of {MAX_EXPANSIONS} names.")
    for name in map(os.path.expanduser, names):
        matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
        if not matches:
            cause = "the pattern matches no file" if glob.has_magic(name) else "there is no such file or folder"
            raise CorpusError(f"{name}: {cause}. Check the path; the working directory is {os.getcwd()}.")
        yield from matches


def _paths(patterns: PathLike | Iterable[PathLike]) -> list[Path]:
    listed = list(patterns) if isinstance(patterns, Iterable) and not isinstance(patterns, str) else [patterns]
    if not all(isinstance(pattern, str | os.PathLike) for pattern in listed):
        raise TypeError(f"paths must be a path, a pattern or a list of them, but is {patterns!r}.")
    if not listed:
        raise CorpusError("The corpus is empty: the list of paths has no entries.")
    paths: dict[Path, None] = {}
    for name in (name for pattern in listed for name in _expand(os.fspath(pattern))):
        # The last part is kept even if it is a link, as it may be all that tells the format or the id.
        path = Path(name).resolve() if os.path.isdir(name) else Path(name).parent.resolve() / Path(name).name
        if path in paths:
            raise CorpusError(f"{name}: it is named twice, which would repeat its utterances. Name it once.")
        paths[path] = None
    return list(paths)


def open_corpus(
    paths: PathLike | Iterable[PathLike], *, sample_rate: int | None = None, reindex: bool = False
) -> Corpus:
    """Opens a corpus, and indexes it the first time.

    Args:
        paths: A file, a folder, a glob, a brace pattern such as `part-{00..15}.zip`, or a list of them.
        sample_rate: For formats that store none. Audio that states its own rate is read at that rate.
        reindex: Scans again, whatever is cached. Needed after the audio files of a manifest were edited.
    """
    if sample_rate is not None:
        arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
    try:
        found = _paths(paths)
        index = build_index(find_sources(found), reindex)
    except OSError as error:
        raise CorpusError(f"{error.filename}: it cannot be read: {error.strerror}.") from error
    if not len(index):
        cause = f"none of its entries can be read:{listing(index.problems)}" if index.problems else "it lists nothing."
        raise CorpusError(f"{found[0]}: the corpus is empty: {cause}")
    if index.notes:
        warn(f"The corpus differs from its metadata:{listing(index.notes)}")
    if index.problems:
        warn(f"{len(index.problems)} utterance(s) cannot be read; see corpus.problems:{listing(index.problems)}")
    return Corpus(index)
