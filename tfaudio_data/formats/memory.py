"""A table in memory: a DataFrame, a dict of columns or a list of dicts. Its columns have the roles of a CSV's.

Relative paths count from the working directory. NaN and its like are values that are not there.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import CorpusError
from .parsing.fields import check_columns
from .parsing.limits import MAX_NESTING
from .parsing.manifests import row_entries
from .parsing.source import Entry, Options, Source

NAME = "<table>"
Row = dict[str, Any]


def _is_frame(table: Any) -> bool:
    return hasattr(table, "columns") and hasattr(table, "to_dict")


def is_table(value: Any) -> bool:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return len(value) > 0 and isinstance(value[0], Mapping)
    return isinstance(value, Mapping) or _is_frame(value)


def _plain(value: Any, depth: int = 0) -> Any:
    """As JSON holds it."""
    if depth > MAX_NESTING:
        raise CorpusError(f"The table has a value that is nested deeper than the limit of {MAX_NESTING} levels.")
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str | int | float):
        return value if value == value or depth else None
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Mapping):
        return {str(key): _plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(each, depth + 1) for each in (value if isinstance(value, Sequence) else sorted(value, key=str))]
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)


def _columns(table: Any) -> dict[str, list[Any]]:
    names = list(table.columns if _is_frame(table) else table)
    if len(set(map(str, names))) < len(names):
        raise CorpusError(f"The table has two columns of one name among {names}. Rename one.")
    columns = {name: table[name] for name in names}
    if (index := getattr(getattr(table, "index", None), "name", None)) is not None and index not in columns:
        columns[index] = table.index
    for name, column in columns.items():
        if isinstance(column, str | bytes | Mapping) or not hasattr(column, "__len__"):
            raise CorpusError(f'The table\'s "{name}" is {column!r:.60}, not a column with a value for each row.')
    if len(lengths := {len(column): name for name, column in columns.items()}) > 1:
        told = ", ".join(f'"{name}" has {length}' for length, name in lengths.items())
        raise CorpusError(f"The table's columns differ in length: {told}. Give each a value for each row.")
    return {str(name): list(map(_plain, column)) for name, column in columns.items()}


def _rows(table: Any) -> list[Row]:
    if not isinstance(table, Sequence):
        columns = _columns(table)
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    for number, row in enumerate(table):
        if not isinstance(row, Mapping):
            raise CorpusError(f"The table's row {number} is {row!r:.60}, not a dict like those before it.")
    return [{str(name): _plain(value) for name, value in row.items()} for row in table]


def _list_entries(rows: list[Row], source: Source) -> Iterator[Entry]:
    entries = row_entries(source, lambda: ((f"{NAME}, row {number}", row) for number, row in enumerate(rows)))
    for entry in entries:
        yield entry._replace(fields={name: value for name, value in (entry.fields or {}).items() if value is not None})


def table_source(table: Any, options: Options) -> Source:
    rows, path = _rows(table), Path.cwd() / NAME
    try:
        check_columns({name: None for row in rows for name in row}, options.columns)
    except ValueError as error:
        raise CorpusError(f"The table {error}.") from None
    context = hashlib.blake2b(json.dumps([str(path), rows]).encode(), digest_size=16).hexdigest()
    return Source(path, (), (), partial(_list_entries, rows), False, "table", options, context=context)
