"""Parts and sums of indexes. Only the index is copied, and each row keeps its shard's fingerprint and its position."""

import hashlib
from collections.abc import Sequence

import numpy as np

from ..cache.store import digest
from ..errors import warn
from .index import Index


def subset(index: Index, keep: np.ndarray) -> Index:
    part = index.take(keep)
    part.version = digest([index.version, hashlib.blake2b(np.packbits(keep).tobytes()).hexdigest()])
    return part


def repeated_ids(index: Index) -> str:
    """A note on them, or nothing."""
    hashes = np.fromiter(map(hash, index.raw_strings("id")), np.int64, len(index))
    order = np.argsort(hashes, kind="stable")
    repeated = np.sort(order[1:][np.diff(hashes[order]) == 0])
    if not len(repeated):
        return ""
    first = index.problem(repeated[0], "has the id of an earlier one")
    return f"{first} Ids repeat {len(repeated)} time(s) in all; every entry is used."


def concatenation(parts: Sequence[Index]) -> Index:
    index = Index.join(parts)
    index.version = digest([part.version for part in parts])
    # The parts of one corpus all carry its problems.
    numbers = {problem: i for i, problem in enumerate(dict.fromkeys(index.problems))}
    deferred = {numbers[index.problems[i]]: (row, entry) for row, i, entry in reversed(index.deferred)}
    index.deferred = [[row, i, entry] for i, (row, entry) in sorted(deferred.items())]
    index.problems = list(numbers)
    if note := repeated_ids(index):
        warn(note)
    return index
