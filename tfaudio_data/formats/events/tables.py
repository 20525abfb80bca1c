"""Events in rows under a header."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..parsing.delimited import Header, read_rows, refuse_repeated_names
from ..parsing.fields import plain_name
from .event import NUMBER, Event, parsed_rows

Row = dict[str, str]  # by the plain names of the columns


def _is_row(cells: list[str]) -> bool:
    return sum(bool(NUMBER.fullmatch(cell.strip())) for cell in cells) >= 2


def table_events(path: Path, header: Header, parse: Callable[[Row], Iterable[Event]]) -> list[Event]:
    refuse_repeated_names(path, header)
    names = list(map(plain_name, header.names))

    def row(cells: list[str] | str) -> Iterator[Event]:
        if isinstance(cells, str):
            raise ValueError(cells)
        yield from parse(dict(zip(names, map(str.strip, cells), strict=True)))

    return parsed_rows(path, read_rows(path, header, _is_row), row)


def first_of(wanted: Iterable[str], header: Header) -> str | None:
    """The first of some plain names that the header has."""
    names = set(map(plain_name, header.names))
    return next((name for name in wanted if name in names), None)
