"""The values of a field over a whole corpus, a run of rows at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..corpus.corpus import Corpus
from ..errors import CorpusError
from ..index.array_files import Arrays
from ..index.columns import code_points
from ..index.derived import as_array, as_value, derived
from ..index.fields import Fields, is_absent
from ..index.index import Index
from ..index.pages import let_go

CACHED_FROM_ROWS = 20_000  # smaller corpora are encoded in a moment
CHUNK_ROWS = 4096


def row_chunks(index: Index) -> Iterator[np.ndarray]:
    for start in range(0, len(index), CHUNK_ROWS):
        yield np.arange(start, min(start + CHUNK_ROWS, len(index)))
        let_go(index["text"])


def values_of(index: Index, field: str, rows: np.ndarray) -> list[Any]:
    """None where it is missing. A number that its file spells in another way than Python, such as 1.50, stays text."""

    def value_in(fields: Fields) -> Any:
        if is_absent(value := fields.get(field)):
            return None
        spelling = fields.spelling(field) if isinstance(value, int | float) else None
        return value if spelling in (None, str(value)) else spelling

    return index.field(field, rows) if field in ("id", "text", "events") else list(map(value_in, index.fields(rows)))


def present(index: Index, field: str, rows: np.ndarray) -> list[Any]:
    return [value for value in values_of(index, field, rows) if value is not None]


def distinct(corpus: Corpus, field: str, what: str, of: Callable[[Index, np.ndarray], set[Any]]) -> list[Any]:
    """All that `of` finds in runs of rows, sorted. `what` names it in the cache."""
    index = corpus._index

    def collect() -> Arrays:
        found: set[Any] = set()
        for rows in row_chunks(index):
            found |= of(index, rows)
        if not found and not any(present(index, field, rows) for rows in row_chunks(index)):
            first = index.problem(0, f'has no "{field}", and neither has any other')
            raise CorpusError(f"{first} Name a field that the corpus has.")
        return {"found": as_array(sorted(found))}

    return as_value((derived(index, [what, field], collect) if len(index) >= CACHED_FROM_ROWS else collect())["found"])


def characters_in(corpus: Corpus, field: str, lower: bool = False) -> list[str]:
    def in_rows(index: Index, rows: np.ndarray) -> set[int]:
        if lower:
            points = code_points("".join(str(value).lower() for value in present(index, field, rows)))
        elif field == "text":
            points, _ = index.text_points(rows[0], rows[-1] + 1)
        else:
            points = code_points("".join(map(str, present(index, field, rows))))
        return set(np.flatnonzero(np.bincount(points)).tolist())

    return list(map(chr, distinct(corpus, field, "lower characters" if lower else "characters", in_rows)))
