"""The user's paths and options, to the sources that are to be indexed."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import arguments, storage
from ..audio.limits import MAX_RATE
from ..cache.mirror import with_urls
from ..cache.store import stamp
from ..errors import CorpusError, warn
from ..formats import find_sources
from ..formats.parsing.fields import ROLES
from ..formats.parsing.source import Options, Source
from ..index.index import Index
from . import remote
from .numbering import missing_shards
from .paths import PathLike, Paths, expand_braces, paths_of, patterns_of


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
    groups = [(None, patterns_of(paths)), *((name, patterns_of(each)) for name, each in joined if join)]
    sources: list[Source] = []
    names: list[str | None] = []
    try:
        with ExitStack() as stack:
            # One mirror serves all groups, as two of the same folder would wait for each other.
            everything = [pattern for _, patterns in groups for pattern in patterns]
            local = stack.enter_context(remote.mirrored(everything, expand_braces))
            for number, (name, patterns) in enumerate(groups):
                own = _in_mirror(patterns, local) if len(groups) > 1 else local
                found = find_sources(paths_of(own), options._replace(is_parallel=number > 0))
                sources += found
                names += [name] * len(found)
            for message in missing_shards(str(source.path) for source in sources if source.is_archive):
                warn(with_urls(message))
            yield sources, names
    except OSError as error:
        raise CorpusError(f"{error.filename}: it cannot be read: {error.strerror}.") from error


def _in_mirror(patterns: list[str], mirrored: list[str]) -> list[str]:
    """The patterns, with those of the `mirrored` paths that they name in place of URLs."""
    paths = {with_urls(path): path for path in mirrored}
    found = []
    for pattern in patterns:
        if not storage.is_remote(pattern):
            found.append(pattern)
            continue
        for name in [pattern] if storage.exists(pattern) else expand_braces(pattern):
            found += [paths[url.rstrip("/")] for url in ([name] if storage.exists(name) else storage.glob(name))]
    return found


def restore_copies(index: Index) -> None:
    """Converts shards again whose copies were deleted from the cache."""
    for copy, (origin, known, options) in index.copies.items():
        if known is None:  # features, which the reader converts
            continue
        now = None if storage.is_remote(origin) and os.path.exists(copy) else stamp(origin)
        if now and now[:2] != known[:2]:
            raise CorpusError(f"{origin}: the shard has changed since it was indexed. Open the corpus again.")
        if not os.path.exists(copy):
            with found_sources(origin) as (sources, _):
                source = sources[0]._replace(options=Options(*options), copy=Path(copy))
                with remote.fetched(source.files):
                    list(source.list_entries(source))
