"""The rows of a CSV or TSV file, as spreadsheets and scripts save it.

The hard case is a quotation mark. Common Voice writes sentences as they are, and a reader that takes the mark in
`"Bring two ladders` for quoting swallows the rows after it. Spreadsheets quote. So tabs and bars count as quoted only
if the whole file agrees, and a cell runs over several lines only if none of them is a row by itself.
"""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...errors import CorpusError
from .limits import MAX_LINE_CHARACTERS, MAX_TITLE_LINES
from .lines import read_lines

DELIMITERS = "\t,;|"
MAX_CELL_LINES = 1000
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


class Header(NamedTuple):
    line_number: int
    delimiter: str
    names: list[str]
    is_padded: bool  # with spaces, and so are the cells then
    is_quoted: bool | None = None  # whether quotation marks are no part of the cells; None until it is found out
    quotes_names: bool = False


def unquoted(text: str, delimiter: str) -> list[str] | None:
    """The cells of a row; None unless its quoting is sound."""
    if '"' not in text and (delimiter == "\t" or (delimiter + " " not in text and text[:1] not in " ")):
        return text.split(delimiter)
    try:
        return next(csv.reader([text], delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t"), [])
    except csv.Error:
        trimmed = re.sub(rf'(?<=[^"]") +(?={re.escape(delimiter)}|$)', "", text)
        return None if trimmed == text else unquoted(trimmed, delimiter)


def find_header(path: Path, score: Callable[[list[str], list[str]], int]) -> Header | None:
    """The line and delimiter with the best score above 0, which is given the cells and those of the next line."""
    lines = [(number, line.rstrip("\n")) for number, line in islice(read_lines(path), MAX_TITLE_LINES + 1)]
    lines = [(number, line) for number, line in lines if line.strip(DELIMITERS + ' "')]
    best, found = (0, 0), None
    for (number, line), (_, following) in zip(lines, [*lines[1:], (0, "")], strict=False):
        for delimiter in DELIMITERS:
            cells = unquoted(line, delimiter) or []
            below = unquoted(following, delimiter) or following.split(delimiter)
            rating = (score([cell.strip() for cell in cells], [cell.strip() for cell in below]), len(cells))
            if rating[0] and (rating[0] > best[0] or (found and found.line_number == number and rating > best)):
                is_padded = any(cell != cell.strip() for cell in cells)
                names = [cell.strip() for cell in cells]
                best, found = rating, Header(number, delimiter, names, is_padded, quotes_names=line.startswith('"'))
    return found


def _is_quoted(path: Path, header: Header) -> bool:
    """Whether some cell needs its quotes, or one that is no sentence has them, and no line contradicts that."""
    if header.delimiter in ",;":
        return True
    delimiter, needed, is_open = re.escape(header.delimiter), False, False
    cell = rf'(?: *"[^"]*(?:""[^"]*)*" *|[^"{delimiter}]*)'
    sound = re.compile(rf"{cell}(?:{delimiter}{cell})*")
    for number, line in read_lines(path):
        if number >= header.line_number and '"' in line:
            if not is_open and sound.fullmatch(line := line.rstrip("\n")):
                literal = line.split(header.delimiter)
                needed = needed or '""' in line or number == header.line_number or len(literal) > len(header.names)
                needed = needed or any(re.fullmatch(r'"[^ ]+\.\w{3,4}"', each) for each in literal)
            elif line.count('"') % 2:  # a cell of several lines, or a stray mark
                is_open = not is_open
            elif not is_open:
                return False
    return needed and not is_open


def with_quoting(path: Path, header: Header) -> Header:
    """Spares each `read_rows` a pass over the file."""
    return header._replace(is_quoted=_is_quoted(path, header)) if header.is_quoted is None else header


def _fitted(cells: list[str] | None, width: int, may_be_short: bool) -> list[str] | None:
    if cells is None or any(map(str.strip, cells[width:])) or (len(cells) < width and not may_be_short):
        return None
    return cells[:width] + [""] * (width - len(cells))


def read_rows(path: Path, header: Header, is_row: Callable[[list[str]], bool]) -> Iterator[tuple[int, list[str] | str]]:
    """The number of each row's line, and its cells or what is wrong with it. `is_row` judges a line's cells."""
    delimiter, width, is_quoted = header.delimiter, len(header.names), with_quoting(path, header).is_quoted
    may_be_short = delimiter == "\t"  # editors strip the tabs at the end of a line
    lines = ((number, line.rstrip("\n")) for number, line in read_lines(path, keep_blank=True))
    ahead: list[tuple[int, str]] = []  # in reverse

    def over_several_lines(line: str) -> list[str] | None:
        taken: list[tuple[int, str]] = []
        size, marks = len(line), line.count('"')
        while len(taken) < MAX_CELL_LINES and (following := ahead.pop() if ahead else next(lines, None)):
            taken.append(following)
            size, marks = size + len(following[1]), marks + following[1].count('"')
            if size > MAX_LINE_CHARACTERS or (marks % 2 and is_row(following[1].split(delimiter))):
                break
            if marks % 2 == 0:
                stands_alone = len(cells := following[1].split(delimiter)) >= width and is_row(cells)
                if stands_alone and is_row(line.split(delimiter)) and len(line.split(delimiter)) >= width:
                    break
                text = "\n".join([line, *(each for _, each in taken)])
                if found := _fitted(unquoted(text, delimiter), width, False):
                    return found
                break
        ahead.extend(reversed(taken))
        return None

    while current := ahead.pop() if ahead else next(lines, None):
        number, line = current
        if number <= header.line_number or not line.strip(delimiter + ' "\t'):
            continue
        literal = line.split(delimiter)
        if line.lstrip().startswith("#") and not (len(literal) >= width and is_row(literal)):
            continue
        quoted = unquoted(line, delimiter)
        cells = over_several_lines(line) if quoted is None else None
        for candidate in (quoted, literal) if is_quoted else (literal, quoted):
            if candidate is not literal or quoted is None or not is_quoted:
                cells = cells or _fitted(candidate, width, may_be_short)
        if cells is None:
            count = len(quoted or literal)
            yield number, f"has {count} cells, but the header has {width}; quote cells that hold {delimiter!r}"
        elif cells[0].strip() != header.names[0] or [cell.strip() for cell in cells] != header.names:  # as after `cat`
            if header.quotes_names and '"NA"' not in line:  # R quotes all words, and writes a bare NA for none
                cells = ["NaN" if cell == "NA" else cell for cell in cells]
            yield number, [cell.strip() for cell in cells] if header.is_padded else cells


def refuse_repeated_names(path: Path, header: Header) -> None:
    names = [name.lower() for name in header.names if name]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise CorpusError(f'{path}, line {header.line_number}: two columns are named "{twice}". Rename one.')
