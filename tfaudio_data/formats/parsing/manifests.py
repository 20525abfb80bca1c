"""What is decided once for all rows of a manifest or a table: where the audio is, and how times count."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ...audio.probe import Probe, probe
from ...audio.stored import read_stored
from ...errors import CorpusError
from .fields import audio_column, find_roles, plain_name
from .locating import Locator
from .names import names_audio
from .rows import Layout, RowReader, with_ids, written_path
from .source import Entry, Source
from .times import Timed, unit_in, unit_of_stop
from .values import claimed_seconds

HEAD_ROWS, TIMED_ROWS = 100, 100_000  # that are looked at
Row = Mapping[str, Any]
Rows = Callable[[], Iterable[tuple[str, Row | str]]]  # gives each row's place, and its values or why it has none


def _sound(rows: Rows) -> Iterator[Row]:
    return (row for _, row in rows() if not isinstance(row, str))


def _paths(rows: Rows, columns: Mapping[str, str]) -> Iterator[str]:
    return (written_path(row.get(find_roles(row, columns).get("audio", ""))) for row in _sound(rows))


def _with_audio_column(source: Source, head: Sequence[Row], keys: list[str]) -> dict[str, str]:
    """The user's columns, and that of the audio if only its values tell it. `keys` are those that name audio."""
    columns = source.options.columns or {}
    named = {find_roles(row, columns).get("audio") for row in head} - {None}
    if "audio" in columns or not keys or any(key in keys or "audio_file" in plain_name(key or "") for key in named):
        return columns
    if source.options.is_parallel and all("id" in find_roles(row, columns) for row in head):
        return columns
    return columns | {"audio": audio_column(keys, source.path, "name")}


def _host(path: str) -> str:
    return match[0] if (match := re.match(r"(?!file:)[\w+.]+://[^/]*", path)) else ""


def audio_fields(
    source: Source, rows: Rows, head: Sequence[Row], keys: Iterable[str], folders: Sequence[Path] = ()
) -> dict[str, Locator]:
    """Those of `keys` whose files are there. The others only tell where the audio once came from.

    No host is asked but that of the rows' own audio.
    """
    found = {}
    for key in keys:
        listed = partial(_paths, rows, {"audio": key})
        locate = Locator(source, listed, folders)
        mains = _paths(lambda: (("", row) for row in head), source.options.columns or {})
        pairs = ((main, written_path(row.get(key))) for main, row in zip(mains, head, strict=True))
        others = [path for main, path in pairs if path not in ("", main) and _host(path) in ("", _host(main))]
        if any(locate.exists(locate(path)[0]) for path in others):
            found[key] = locate
    return found


def stated_unit(source: Source, rows: Rows, layouts: Iterable[Layout], probe_of: Callable[[str], Probe]) -> str | None:
    """That of the times whose names give none. `probe_of` takes a path as it is written."""
    roles = next((each.roles for each in layouts if plain_name(each.roles.get("end", "")) == "stop"), None)
    if source.options.time_unit or not roles or unit_in(plain_name(roles.get("start", ""))) or "audio" not in roles:
        return source.options.time_unit
    timed, is_speechbrain = [], False
    for row in islice(_sound(rows), TIMED_ROWS):
        start, stop, duration = (claimed_seconds(row.get(roles.get(role, ""))) for role in ("start", "end", "duration"))
        if (written := written_path(row.get(roles["audio"]))) and stop is not None:
            timed.append(Timed(written, start or 0.0, stop, duration))
            is_speechbrain = is_speechbrain or "spk_id" in row or written.startswith(("$", "{"))
    if unit := unit_of_stop(timed, probe_of, is_speechbrain):
        return unit
    raise CorpusError(
        f'{source.path}: the audio does not tell the unit of its "start" and "stop", such as {timed[0].start:.10g} and '
        f'{timed[0].stop:.10g}. Pass time_unit="samples", "ms" or "seconds" to open_corpus, or --time-unit.'
    )


def keys_that_name_audio(head: Iterable[Row]) -> list[str]:
    return list({key: None for row in head for key, value in row.items() if names_audio(written_path(value))})


def row_entries(
    source: Source, rows: Rows, folders: Sequence[Path] = (), *, may_be_nemo: bool = False
) -> Iterator[Entry]:
    """`folders` are those that relative paths may count from. Rows with ids but no audio are a parallel file."""
    head = [row for _, row in islice(rows(), HEAD_ROWS) if not isinstance(row, str)]
    keys = keys_that_name_audio(head)
    columns = _with_audio_column(source, head, keys)
    source = source._replace(options=source.options._replace(columns=columns))
    locate = Locator(source, partial(_paths, rows, columns), folders)
    layouts = [RowReader(source.options, locate, may_be_nemo=may_be_nemo).layout(k) for k in {*map(tuple, head)}]
    needs_audio = any("audio" in each.roles for each in layouts) or not any("id" in each.roles for each in layouts)
    options, further = source.options, {}
    if needs_audio and not options.is_parallel:
        unit = stated_unit(source, rows, layouts, lambda written: probe(read_stored(locate(written)[0])))
        options = options._replace(time_unit=unit)
        taken = {key for each in layouts for key in each.roles.values()}
        further = audio_fields(source, rows, head, [key for key in keys if key not in taken], folders)
    read = RowReader(options, locate, needs_audio=needs_audio, may_be_nemo=may_be_nemo, further=further)
    entries = (Entry("", "", place=at, problem=row) if isinstance(row, str) else read(row, at) for at, row in rows())
    return with_ids(entry for entry in entries if entry is not None)
