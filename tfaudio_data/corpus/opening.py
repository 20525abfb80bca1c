"""From the user's paths and patterns to a Corpus."""

import errno
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from braceexpand import braceexpand

from .. import arguments, storage
from ..audio.limits import MAX_RATE
from ..errors import CorpusError, listing, warn
from ..formats import find_sources
from ..formats.fields import ROLES
from ..formats.source import INDEX_SUFFIX, Options, Source
from . import remote
from .cache import stamp
from .corpus import Corpus
from .index import Index
from .indexing import build_index
from .numbering import missing_shards

MAX_EXPANSIONS = 1_000_000
_LITTER = re.compile(rf"/\._[^/]*$|(/__MACOSX|{re.escape(INDEX_SUFFIX)})(/|$)")  # that a pattern may match
PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def _expand_braces(pattern: str) -> list[str]:
    try:
        names = list(islice(braceexpand(pattern, escape=False), MAX_EXPANSIONS + 1))
    except ValueError:  # unbalanced braces
        return [pattern]
    if len(names) > MAX_EXPANSIONS:
        raise CorpusError(f"{pattern}: the pattern is over the limit of {MAX_EXPANSIONS} names.")
    return names


def _expand(pattern: str) -> Iterator[str]:
    """A path that exists stands for itself, whatever characters it holds."""
    if os.path.exists(pattern):
        yield pattern
        return
    # NeMo's spelling of braces, for shells and schedulers that would take them.
    for name in map(os.path.expanduser, _expand_braces(pattern.replace("_OP_", "{").replace("_CL_", "}"))):
        matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
        if not matches:
            cause = "the pattern matches no file" if glob.has_magic(name) else "there is no such file or folder"
            raise CorpusError(f"{name}: {cause}. Check the path; the working directory is {os.getcwd()}.")
        yield from matches


def _patterns(paths: Paths) -> list[str]:
    listed = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if not all(isinstance(pattern, str | os.PathLike) for pattern in listed):
        raise TypeError(f"paths must be a path, a pattern or a list of them, but is {paths!r}.")
    if not listed:
        raise CorpusError("The corpus is empty: the list of paths has no entries.")
    return [os.fspath(pattern) for pattern in listed]


def _paths(patterns: list[str]) -> list[Path]:
    paths: dict[Path, None] = {}
    for name in (name for pattern in patterns for name in _expand(pattern)):
        # The last part is kept even if it is a link, as it may be all that tells the format or the id.
        path = Path(name).resolve() if os.path.isdir(name) else Path(name).parent.resolve() / Path(name).name
        if path in paths:
            raise CorpusError(f"{name}: it is named twice, which would repeat its utterances. Name it once.")
        paths[path] = None
    wanted = [path for path in paths if not _LITTER.search(str(path))]
    return wanted or list(paths)


def _options(sample_rate: int | None, data_root: PathLike | None, columns: Mapping[str, str] | None) -> Options:
    if sample_rate is not None:
        sample_rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
    if data_root is not None and not storage.is_remote(data_root):
        data_root = os.path.abspath(os.path.expanduser(data_root))
    named = {arguments.choice("each key of columns", role, ROLES): str(name) for role, name in (columns or {}).items()}
    return Options(sample_rate, None if data_root is None else str(data_root), dict(sorted(named.items())) or None)


@contextmanager
def found_sources(
    paths: Paths,
    *,
    sample_rate: int | None = None,
    data_root: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    join: Paths | Mapping[str, Paths] | None = None,
) -> Iterator[tuple[list[Source], list[str | None]]]:
    """The sources, and for each the field that it is joined as, or None. Remote ones can be read inside the block."""
    options = _options(sample_rate, data_root, columns)
    joined: Iterable[tuple[str | None, Paths]] = join.items() if isinstance(join, Mapping) else [(None, join or [])]
    groups = [(None, _patterns(paths)), *((name, _patterns(each)) for name, each in joined if join)]
    sources: list[Source] = []
    names: list[str | None] = []
    try:
        with ExitStack() as stack:
            # One mirror serves all groups, as two of the same folder would wait for each other.
            everything = [pattern for _, patterns in groups for pattern in patterns]
            local = stack.enter_context(remote.mirrored(everything, _expand_braces))
            for number, (name, patterns) in enumerate(groups):
                own = _in_mirror(patterns, local) if len(groups) > 1 else local
                found = find_sources(_paths(own), options._replace(is_parallel=number > 0))
                sources += found
                names += [name] * len(found)
            for message in missing_shards(str(source.path) for source in sources if source.is_archive):
                warn(remote.with_urls(message))
            yield sources, names
    except OSError as error:
        raise CorpusError(f"{error.filename}: it cannot be read: {error.strerror}.") from error


def _in_mirror(patterns: list[str], mirrored: list[str]) -> list[str]:
    """The patterns, with those of the `mirrored` paths that they name in place of URLs."""
    paths = {remote.with_urls(path): path for path in mirrored}
    found = []
    for pattern in patterns:
        if not storage.is_remote(pattern):
            found.append(pattern)
            continue
        for name in [pattern] if storage.exists(pattern) else _expand_braces(pattern):
            found += [paths[url.rstrip("/")] for url in ([name] if storage.exists(name) else storage.glob(name))]
    return found


def open_unchecked(paths: Paths, *, reindex: bool = False, **options: Any) -> Corpus:
    """`open_corpus` for callers that report the problems themselves. The corpus may be empty."""
    with found_sources(paths, **options) as (sources, names):
        return Corpus(build_index(sources, reindex, names))


def restore_copies(index: Index) -> None:
    for copy, (origin, known, options) in index.copies.items():
        if known is None:  # features, which StoredFeatures converts
            continue
        now = None if storage.is_remote(origin) and os.path.exists(copy) else stamp(origin)
        if now and now[:2] != known[:2]:
            raise CorpusError(f"{origin}: the shard has changed since it was indexed. Open the corpus again.")
        if not os.path.exists(copy):
            with found_sources(origin) as (sources, _):
                source = sources[0]._replace(options=Options(*options), copy=Path(copy))
                with remote.fetched(source.files):
                    list(source.list_entries(source))


def report(corpus: Corpus, paths: Paths) -> Corpus:
    """Refuses an empty corpus, and warns of what is wrong with any other."""
    index = corpus._index
    if not len(index):
        cause = f"none of its entries can be read:{listing(index.problems)}" if index.problems else "it lists nothing."
        if index.problems and all(os.strerror(errno.ENOENT) in problem.cause for problem in index.problems):
            cause += "\nIf the audio is elsewhere, pass data_root= to open_corpus, or --data-root."
        raise CorpusError(f"{_patterns(paths)[0]}: the corpus is empty: {cause}")
    if index.notes:
        warn(f"The corpus differs from its metadata:{listing(index.notes)}")
    if index.problems:
        warn(f"{len(index.problems)} utterance(s) cannot be read; see corpus.problems:{listing(index.problems)}")
    return corpus


def open_corpus(
    paths: Paths,
    *,
    sample_rate: int | None = None,
    data_root: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    join: Paths | Mapping[str, Paths] | None = None,
    reindex: bool = False,
) -> Corpus:
    """Opens a corpus in any of the formats of docs/formats.md, and indexes it the first time.

    Args:
        paths: A file, a folder, a glob, a brace pattern such as `part-{00..15}.zip`, or a list of them.
            Files with text or targets but no audio are joined to the others by id.
        sample_rate: For formats that store none. Audio that states its own rate is read at that rate.
        data_root: What a manifest's relative paths count from, and the value of a leading `$data_root`.
        columns: Which column or key holds what, where its name does not tell: `{"audio": "clip", "text": "norm"}`.
        join: Parallel files, whose text and fields are added by id; or a dict from field names to such files.
        reindex: Scans again, whatever is cached. Needed after the audio files of a manifest were edited.
    """
    patterns = _patterns(paths)
    options = {"sample_rate": sample_rate, "data_root": data_root, "columns": columns, "join": join}
    return report(open_unchecked(patterns, reindex=reindex, **options), patterns)
