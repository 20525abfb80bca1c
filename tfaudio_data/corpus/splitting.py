"""Which part of `Corpus.split` each row goes to."""

import hashlib
import json
from numbers import Integral, Real
from typing import Any

import numpy as np

from .. import arguments
from ..errors import CorpusError
from ..index.fields import value_key
from ..index.index import Index
from .filters import spellings_of


def _shares(parts: Any) -> np.ndarray:
    if isinstance(parts, Integral):
        return np.ones(arguments.integer("parts", parts, 1, 1 << 24)) / int(parts)
    shares: list[Any] = [parts, 1 - float(parts)] if isinstance(parts, Real) else list(parts)
    if not all(isinstance(share, Real) and float(share) > 0 for share in shares) or abs(sum(shares) - 1) > 1e-6:
        raise ValueError(f"parts must be a count, a share, or shares that add up to 1, but is {parts!r}.")
    return np.array(shares, float)


def _groups(index: Index, field: str, seed: int) -> np.ndarray:
    """A number for each row's value, in the order of their hashes. One value in several spellings is one group."""
    values = spellings_of(index, field)
    if None in values:
        lacking = index.problem(values.index(None), f'has no "{field}" to split by', field)
        raise CorpusError(f"{lacking} Filter such utterances out first.")
    keys = {value: value_key(value) for value in values}
    # The key is not hashed unless it occurs: a corpus with only 7.0 has its split by that text.
    shortest: dict[str, Any] = {}
    for value, key in keys.items():
        if value != key and key not in keys:
            shortest[key] = min(shortest.get(key, value), value, key=lambda text: (len(text), text))
    salt = str(seed).encode()
    hashes = {
        value: hashlib.blake2b(json.dumps(shortest.get(key, key)).encode(), digest_size=8, key=salt).digest()
        for value, key in keys.items()
    }
    return np.unique(np.frombuffer(b"".join(map(hashes.__getitem__, values)), "<u8"), return_inverse=True)[1]


def _cut(groups: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The groups in their order, cut nearest to the shares."""
    sizes = np.bincount(groups)
    borders = np.searchsorted(np.cumsum(sizes) - sizes / 2, np.cumsum(shares)[:-1] * len(groups))
    # No part is left empty.
    least = np.arange(1, len(shares))
    borders = np.maximum.accumulate(np.clip(borders - least, 0, len(sizes) - len(shares))) + least
    return np.searchsorted(borders, groups, "right")


def _deal_rows(order: np.ndarray, strata: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each stratum's shares are rounded up or down, in favour of the parts that have had too little so far."""
    owed, dealt = np.zeros(len(shares)), []
    for size in np.bincount(strata).tolist():
        exact = np.round(shares * size, 9)
        counts = np.floor(exact).astype(np.int64)
        owed += exact - counts
        claims = np.where(exact > counts, owed, -np.inf)
        if not counts.any() and shares.max() > shares.min():
            claims[shares.argmax()] = np.inf  # so that training sees every class
        extra = np.argsort(-claims, kind="stable")[: size - counts.sum()]
        counts[extra] += 1
        owed[extra] -= 1
        dealt.append(np.repeat(np.arange(len(shares)), counts))
    numbers = np.empty(len(order), np.int64)
    numbers[np.lexsort((order, strata))] = np.concatenate(dealt)
    return numbers


def _deal_groups(groups: np.ndarray, strata: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """From the largest on, each group goes where it lowers the chi-squared distance from the shares most."""
    wanted, sizes = np.outer(shares, np.bincount(strata)), np.bincount(groups)
    (owners, kinds), counts = np.unique(np.stack([groups, strata]), axis=1, return_counts=True)
    borders = np.searchsorted(owners, np.arange(len(sizes) + 1))
    held, is_empty, numbers = np.zeros_like(wanted), np.ones(len(shares), bool), np.zeros(len(sizes), np.int64)
    for done, group in enumerate(np.argsort(-sizes, kind="stable").tolist()):
        own, count = (each[borders[group] : borders[group + 1]] for each in (kinds, counts))
        changes = (count * (2 * held[:, own] + count) / wanted[:, own]).sum(axis=1)
        if is_empty.sum() == len(sizes) - done:
            changes[~is_empty] = np.inf
        numbers[group] = part = changes.argmin()
        held[part, own] += count
        is_empty[part] = False
    return numbers[groups]


def part_numbers(index: Index, parts: Any, by: str, seed: int, stratify: str | None) -> tuple[np.ndarray, int]:
    """The part of each row, and the number of parts."""
    shares, seed = _shares(parts), arguments.integer("seed", seed, -(2**62))
    groups = _groups(index, by, seed)
    if (num_groups := groups.max() + 1) < len(shares):
        raise CorpusError(f'The corpus has {num_groups} different "{by}", too few for {len(shares)} parts.')
    if stratify is None:
        return _cut(groups, shares), len(shares)
    strata = _groups(index, stratify, seed)
    numbers = (_deal_rows if num_groups == len(index) else _deal_groups)(groups, strata, shares)
    if len(np.unique(numbers)) < len(shares):
        raise CorpusError(f'Each "{stratify}" has too few utterances for these shares. Split without stratify.')
    return numbers, len(shares)
