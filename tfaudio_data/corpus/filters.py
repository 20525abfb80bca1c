"""Which rows `Corpus.filter` keeps, and which part of `Corpus.split` each goes to."""

import hashlib
import json
from numbers import Integral, Real
from typing import Any

import numpy as np

from .. import arguments
from ..errors import CorpusError
from ..index.index import Index
from .utterances import rows_of


def mask_of(index: Index, keep: Any) -> np.ndarray:
    """From a function of an utterance, a mask, row numbers or a slice."""
    if callable(keep):
        return np.fromiter((bool(keep(utterance)) for utterance in rows_of(index)), bool, len(index))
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


def values_of(index: Index, field: str) -> list[Any]:
    values = index.field(field)
    if all(value is None for value in values):
        first = index.problem(0, f'has no "{field}", and neither has any other')
        raise CorpusError(f"{first} Name a field that the corpus has.")
    return values


def mask_by_field(index: Index, field: str, wanted: Any) -> np.ndarray:
    """Values are compared as text, as formats differ on whether a speaker is 19 or "19"."""
    several = isinstance(wanted, list | tuple | set | frozenset | np.ndarray)
    texts = {None if value is None else str(value) for value in (wanted if several else [wanted])}
    return np.array([(None if value is None else str(value)) in texts for value in values_of(index, field)])


def _shares(parts: Any) -> np.ndarray:
    if isinstance(parts, Integral):
        return np.ones(arguments.integer("parts", parts, 1, 1 << 24)) / int(parts)
    shares: list[Any] = [parts, 1 - float(parts)] if isinstance(parts, Real) else list(parts)
    if not all(isinstance(share, Real) and float(share) > 0 for share in shares) or abs(sum(shares) - 1) > 1e-6:
        raise ValueError(f"parts must be a count, a share, or shares that add up to 1, but is {parts!r}.")
    return np.array(shares, float)


def part_numbers(index: Index, parts: Any, by: str, seed: int) -> tuple[np.ndarray, int]:
    """The part of each row, and the number of parts. Groups are ordered by a hash, and cut nearest to the shares."""
    shares, salt = _shares(parts), str(arguments.integer("seed", seed, -(2**62))).encode()
    values = values_of(index, by)
    if None in values:
        lacking = index.problem(values.index(None), f'has no "{by}" to split by')
        raise CorpusError(f"{lacking} Filter such utterances out first.")
    keys = b"".join(hashlib.blake2b(json.dumps(str(v)).encode(), digest_size=8, key=salt).digest() for v in values)
    _, groups, sizes = np.unique(np.frombuffer(keys, "<u8"), return_inverse=True, return_counts=True)
    if len(sizes) < len(shares):
        raise CorpusError(f'The corpus has {len(sizes)} different "{by}", too few for {len(shares)} parts.')
    borders = np.searchsorted(np.cumsum(sizes) - sizes / 2, np.cumsum(shares)[:-1] * len(index))
    # No part is left empty.
    least = np.arange(1, len(shares))
    borders = np.maximum.accumulate(np.clip(borders - least, 0, len(sizes) - len(shares))) + least
    return np.searchsorted(borders, groups, "right"), len(shares)
