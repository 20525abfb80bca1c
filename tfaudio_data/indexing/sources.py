"""The user's paths and options, to the sources that are to be indexed."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .. import arguments, storage
from ..audio.limits import MAX_RATE
from ..cache.mirror import with_urls
from ..cache.store import stamp
from ..errors import CorpusError
from ..formats import find_sources
from ..formats.parsing.fields import ROLES
from ..formats.parsing.source import SAMPLE_BITS, TIME_UNITS, Options, Source
from ..index.index import Index
from . import remote
from .audio_fields import with_audio_aside
from .numbering import refuse_missing_shards
from .paths import PathLike, Paths, expand_braces, paths_of, patterns_of

Joined = Paths | Mapping[str, Paths] | None


def _options(
    sample_rate: int | None = None,
    data_root: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    sample_bits: int | None = None,
) -> Options:
    if data_root is not None and not storage.is_remote(data_root):
        data_root = os.path.abspath(os.path.expanduser(data_root))
    named = {arguments.choice("each key of columns", role, ROLES): str(name) for role, name in (columns or {}).items()}
    return Options(
        sample_rate=None if sample_rate is None else arguments.integer("sample_rate", sample_rate, 1, MAX_RATE),
        data_root=None if data_root is None else str(data_root),
        columns=dict(sorted(named.items())) or None,
        time_unit=arguments.choice("time_unit", time_unit, (None, *TIME_UNITS)),
        sample_bits=arguments.choice("sample_bits", sample_bits, (None, *SAMPLE_BITS)),
    )


class _Group(NamedTuple):
    """The corpus itself, or what is joined to it under one name or none."""

    given: Any
    patterns: list[str]
    name: str | None = None
    is_joined: bool = False


def _groups(paths: Paths, join: Joined) -> list[_Group]:
    joined: Iterable[tuple[Any, Any]] = join.items() if isinstance(join, Mapping) else [(None, join)] if join else []
    groups = [_Group(paths, patterns_of(paths))]
    for name, given in joined:
        if isinstance(join, Mapping) and not (name and isinstance(name, str)):
            raise ValueError(f"Each key of join must be the name of a field, but one is {name!r}.")
        groups.append(_Group(given, patterns_of(given), name, is_joined=True))
    return groups


@contextmanager
def found_sources(
    paths: Paths, *, join: Joined = None, allow_missing: bool = False, **given: Any
) -> Iterator[tuple[list[Source], list[str | None]]]:
    """The sources, and for each the field that it is joined as, or None. Remote ones can be read inside the block.

    `given` are the arguments of `open_corpus` that formats go by.
    """
    options, groups = _options(**given), _groups(paths, join)
    sources: list[Source] = []
    names: list[str | None] = []
    try:
        # One mirror serves all groups, as two of the same folder would wait for each other.
        with remote.mirrored([pattern for group in groups for pattern in group.patterns], expand_braces) as local:
            for group in groups:
                own = _in_mirror(group.patterns, local) if len(groups) > 1 else local
                found = find_sources(paths_of(own), options._replace(is_parallel=group.is_joined), own)
                if not allow_missing:
                    refuse_missing_shards(group.given, found)
                sources += [with_audio_aside(each, bool(group.name)) for each in found] if group.is_joined else found
                names += [group.name] * len(found)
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
