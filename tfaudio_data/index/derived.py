"""Arrays that are computed from an index, such as its labels, kept in the cache and mapped from there."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from ..cache.store import Store, digest
from .array_files import Arrays, read_arrays, write_arrays
from .index import Index

DERIVED = Store("derived", 3)


def rows_digest(index: Index) -> str:
    """The version alone stays the same when repaired audio is indexed again."""
    return digest([index.version, index["fingerprint"].tolist()])


def as_array(value: Any) -> np.ndarray:
    """What JSON can hold, to be stored beside arrays."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def as_value(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def derived(index: Index, recipe: Any, build: Callable[[], Arrays]) -> Arrays:
    """`recipe` is all that `build` depends on beside the index, as JSON. Of several processes, one builds."""
    if not index.version:
        return build()
    entry = DERIVED.entry([rows_digest(index), recipe])
    return entry.get(
        lambda path: read_arrays(path)[0], build, write_arrays, unwritable=DERIVED.warn_unwritable("labels")
    )
