"""Which rows `Corpus.filter` keeps."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..errors import CorpusError, listing
from ..index.fields import is_absent, value_key
from ..index.index import Index
from .utterances import utterances


def mask_of(index: Index, keep: Any) -> np.ndarray:
    """From a function of an utterance, a mask, row numbers or a slice."""
    if callable(keep):
        return np.fromiter((bool(keep(utterance)) for utterance in utterances(index)), bool, len(index))
    if not isinstance(keep, slice):
        keep = np.asarray(keep if isinstance(keep, np.ndarray | str) else list(keep))
        if keep.dtype == bool and keep.shape == (len(index),):
            return keep.copy()
        if keep.size and (keep.dtype.kind not in "iu" or not -len(index) <= keep.min() <= keep.max() < len(index)):
            raise ValueError(
                f"keep must be a function, {len(index)} booleans, or row numbers below that, but is {keep!r}."
            )
        keep = keep.astype(np.int64)
    mask = np.zeros(len(index), bool)
    mask[keep] = True
    return mask


def _refuse_unknown(index: Index, field: str, values: Sequence[Any]) -> None:
    if all(value is None for value in values):
        first = index.problem(0, f'has no "{field}", and neither has any other')
        names = ", ".join(next(iter(index.fields([0]))))
        raise CorpusError(f"{first} Name a field that the corpus has{f', such as {names}' * bool(names)}.")


def spellings_of(index: Index, field: str) -> list[str | None]:
    values = index.spellings(field)
    _refuse_unknown(index, field, values)
    return values


def _keys(value: Any, spelling: str | None) -> list[str | None]:
    """Of all that it matches. `value` is None unless it is something other than its spelling."""
    if value is None:
        return [spelling and value_key(spelling)]
    return [*map(value_key, (spelling, *(value if isinstance(value, list) else [value])))]


def mask_by_field(index: Index, field: str, wanted: Any) -> tuple[np.ndarray, str]:
    """And a message on the wanted values that no row has, or nothing. A list matches by any of its items."""
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str | bytes) and getattr(wanted, "ndim", 1) > 0
    asked = {None if is_absent(each) else value_key(each): each for each in (wanted if several else [wanted])}
    values = index.field(field)
    _refuse_unknown(index, field, values)
    spellings = values if all(isinstance(value, str | None) for value in values) else index.spellings(field)
    # One spelling may be a number in one file and text in another. The number matches all that the text does.
    distinct = dict.fromkeys(spellings) | {
        s: v for s, v in zip(spellings, values, strict=True) if not isinstance(v, str)
    }
    matches = {text: keys for text, value in distinct.items() if (keys := asked.keys() & _keys(value, text))}
    mask, found = np.array([text in matches for text in spellings], bool), set().union(*matches.values())
    if not (unknown := [repr(value) for each, value in asked.items() if each not in found and each is not None]):
        return mask, ""
    if field == "id":
        return mask, f"{len(unknown)} of the ids to keep are not in the corpus:{listing(sorted(unknown))}"
    present = [f"{each!r:.80}" for each in sorted(set(filter(None, spellings)))]
    named = ", ".join(unknown[:10]) + f" and {len(unknown) - 10} more" * (len(unknown) > 10)
    return mask, f"No utterance has the {field} {named}. The corpus has:{listing(present)}"
