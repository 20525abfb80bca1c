"""How trouble with data is told."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

REMEDY = 'Repair it and open the corpus with reindex=True, or pass on_error="skip".'


class CorpusError(Exception):
    """Something is wrong with the data. The message names the place, the cause and the remedy."""


class CorpusWarning(UserWarning):
    """Data was left out, or is not what its metadata says."""


class Problem(NamedTuple):
    """An utterance that cannot be used. `id` is empty where not even that could be read."""

    id: str
    place: str
    cause: str

    def __str__(self) -> str:
        subject = f'utterance "{self.id}"' if self.id else "the entry"
        return f"{self.place}: {subject} {self.cause}."


def listing(items: Sequence[object], limit: int = 10) -> str:
    """Indented lines for the first few items."""
    lines = [*map(str, items[:limit]), *([f"... and {len(items) - limit} more"] if len(items) > limit else [])]
    return "".join(f"\n  {line}" for line in lines)


def warn(message: str) -> None:
    warnings.warn(message, CorpusWarning, stacklevel=3)
