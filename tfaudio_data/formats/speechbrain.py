"""Manifests that are one JSON value: SpeechBrain's object from ids to rows, or a list of rows.

    {"u1": {"wav": "{data_root}/a.flac", "words": "hello"}, "u2": {"wav": {"file": "b.flac", "start": 0, "stop": 8000}}}

SpeechBrain's CSV is a table like any other.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import CorpusError
from .parsing.fields import NAMES, find_roles, plain_name
from .parsing.json_rows import is_title
from .parsing.limits import MAX_NESTING, MAX_TITLE_LINES, check_nesting
from .parsing.lines import read_document, read_head
from .parsing.manifests import row_entries
from .parsing.source import Entry, Source, suffix_of

_KEY = r'"((?:[^"\\\n]|\\.)*)"'
# A list of objects, an object on several lines, or one whose first value is an object.
_START = re.compile(rf"\s*(?:\[\s*[{{\]]|\{{[ \t]*\n|\{{\s*{_KEY}\s*:\s*\{{)")


class _Pairs(list[tuple[str, Any]]):
    """An object with a key twice, of which a dict would keep one in silence."""


def _object(pairs: list[tuple[str, Any]]) -> Any:
    return found if len(found := dict(pairs)) == len(pairs) else _Pairs(pairs)


def _without_title(text: str) -> str:
    at = 0
    for _ in range(MAX_TITLE_LINES):
        end = text.find("\n", at) + 1
        if not end or not is_title(text[at:end]):
            break
        at = end
    return "\n" * text.count("\n", 0, at) + text[at:] if at else text


def _is_document(head: str) -> bool:
    head = _without_title(head).lstrip()
    if not (match := _START.match(head)):
        return False
    is_row = match[1] is not None and plain_name(match[1]) in NAMES["audio"]
    return not is_row and not re.match(r"\{.*\}[ \t]*\n\s*\{", head)


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if suffix_of(path) in (".json", ".jsonl") and path.is_file() and _is_document(read_head(path)):
            yield Source(path, (path,), (path,), list_entries, is_archive=False, format="speechbrain")


def document_rows(path: Path) -> list[tuple[str | None, Any]]:
    try:
        document = json.loads(_without_title(read_document(path)), object_pairs_hook=_object, strict=False)
        check_nesting(document)
    except json.JSONDecodeError as error:
        raise CorpusError(f"{path}, line {error.lineno}: it is not valid JSON ({error.msg}). Repair it.") from None
    except (RecursionError, ValueError):
        raise CorpusError(f"{path}: it is past the limit of {MAX_NESTING} levels of nesting, or of digits.") from None
    if isinstance(document, dict):
        if any(isinstance(value, dict) for value in document.values()) or "audio" not in find_roles(document, None):
            return list(document.items())
        return [(None, document)]
    return [*document] if isinstance(document, _Pairs) else [(None, row) for row in document]


def list_entries(source: Source) -> Iterator[Entry]:
    document = document_rows(source.path)
    places = [f"{source.path}, entry {number}" for number in range(1, len(document) + 1)]
    are_texts = not any(isinstance(row, dict) for _, row in document)  # a dict from ids to texts

    def values(name: str | None, row: Any) -> dict[str, Any] | str:
        if name is not None and are_texts and isinstance(row, str):
            return {"id": name, "text": row}
        if not isinstance(row, dict):
            return "has a key twice" if isinstance(row, _Pairs) else "is not a JSON object"
        return row if name is None else {key: value for key, value in row.items() if key.lower() != "id"} | {"id": name}

    rows = [values(*each) for each in document]
    names = {place: name for place, (name, _), row in zip(places, document, rows, strict=True) if isinstance(row, str)}
    for entry in row_entries(source, lambda: zip(places, rows, strict=True)):
        yield entry._replace(id=names[entry.place] or "") if entry.place in names else entry
