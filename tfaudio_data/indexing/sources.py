"""The user's paths and options, to the sources that are to be indexed."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

from .. import arguments, storage
from ..audio.limits import MAX_RATE
from ..errors import CorpusError
from ..formats import find_sources
from ..formats.memory import is_table, table_source
from ..formats.parsing.fields import ROLES
from ..formats.parsing.locating import as_stored
from ..formats.parsing.source import SAMPLE_BITS, TIME_UNITS, Options, Source
from . import remote
from .audio_fields import with_audio_aside
from .numbering import refuse_missing_shards
from .paths import PathLike, Paths, paths_of, patterns_of

Table = Any  # a DataFrame, a dict of columns or a list of dicts
Joined = Paths | Table | Mapping[str, Paths | Table] | None


def _options(
    sample_rate: int | None = None,
    data_root: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    sample_bits: int | None = None,
) -> Options:
    if data_root is not None and not storage.is_remote(data_root):
        data_root = os.path.abspath(os.path.expanduser(data_root))
        data_root = data_root if os.path.exists(data_root) else as_stored(data_root)
    named = {arguments.choice("each key of columns", role, ROLES): str(name) for role, name in (columns or {}).items()}
    return Options(
        sample_rate=None if sample_rate is None else arguments.integer("sample_rate", sample_rate, 1, MAX_RATE),
        data_root=None if data_root is None else storage.public(str(data_root)),
        columns=dict(sorted(named.items())) or None,
        time_unit=arguments.choice("time_unit", time_unit, (None, *TIME_UNITS)),
        sample_bits=arguments.choice("sample_bits", sample_bits, (None, *SAMPLE_BITS)),
    )


class _Group(NamedTuple):
    """The corpus itself, or what is joined to it under one name or none."""

    given: Any
    name: str | None = None
    is_joined: bool = False


def _groups(paths: Any, join: Any) -> list[_Group]:
    if not isinstance(join, Mapping):
        return [_Group(paths), *([_Group(join, is_joined=True)] if is_table(join) or join else [])]
    if odd := [name for name in join if not (name and isinstance(name, str))]:
        raise ValueError(f"Each key of join must be the name of a field, but one is {odd[0]!r}.")
    return [_Group(paths), *(_Group(given, name, is_joined=True) for name, given in join.items())]


def _of_table(table: Any, options: Options) -> Source:
    """It takes one of 256 places in the cache, so that tables seldom replace each other and never pile up."""
    source = table_source(table, options)
    return source._replace(named=(source.path / source.context[:2],))


@contextmanager
def found_sources(
    paths: Paths | Table,
    *,
    join: Joined = None,
    allow_missing: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    **given: Any,
) -> Iterator[tuple[list[Source], list[str | None]]]:
    """The sources, and for each the field that it is joined as, or None. Remote ones can be read inside the block.

    `given` are the arguments of `open_corpus` that formats go by.
    """
    options, groups = _options(**given), _groups(paths, join)
    patterns = [[] if is_table(group.given) else patterns_of(group.given) for group in groups]
    named = list(chain(*patterns))
    sources: list[Source] = []
    names: list[str | None] = []
    try:
        # One mirror serves all groups, as two of the same folder would wait for each other.
        with storage.using(storage_options, [*named, options.data_root or ""]), remote.mirror_of(named) as local:
            for group, written in zip(groups, patterns, strict=True):
                own = [path for pattern in written for path in local[pattern]]
                chosen = options._replace(is_parallel=group.is_joined)
                found = find_sources(paths_of(own), chosen, own) if written else [_of_table(group.given, chosen)]
                if written and not allow_missing:
                    refuse_missing_shards(group.given, found)
                sources += [with_audio_aside(each, bool(group.name)) for each in found] if group.is_joined else found
                names += [group.name] * len(found)
            yield sources, names
    except OSError as error:
        raise CorpusError(f"{error.filename}: it cannot be read: {error.strerror}.") from error
