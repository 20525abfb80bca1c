"""The classes of the targets that have a column for each."""

from collections.abc import Iterable
from typing import Any

from ..index.fields import value_key


def checked_names(names: Iterable[Any]) -> list[str]:
    listed = list(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else []
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"names must be a list that holds each class once, but is {names!r:.200}.")
    return listed


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted; as numbers if they all are."""
    names = sorted(set(names))
    return sorted(names, key=int) if all(map(str.isdecimal, names)) else names


class Numbers(dict[str, int]):
    """The place of each name. 7 and 7.0 are one, and so are the two ways to store an accent."""

    def __init__(self, names: list[str]) -> None:
        super().__init__({value_key(name): number for number, name in enumerate(names)})
        self.update({name: number for number, name in enumerate(names)})

    def of(self, name: str) -> int | None:
        return self[name] if name in self else self.get(value_key(name))
