"""A value for each utterance, on its way into a corpus or out of it."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, NoReturn

from ..index.fields import is_absent, value_key
from ..index.index import Index
from .utterances import utterances

UNCHANGEABLE = "A corpus cannot be changed. corpus.with_fields(NAME=values) gives one with other texts or fields."
_MEASURED = ("duration", "num_samples")


class ReadOnlyList(list[Any]):
    """Changing it would not change the corpus that it is from. Its copies and slices are plain lists."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"{UNCHANGEABLE} For a list of your own, copy this one.")

    __setitem__ = __delitem__ = append = extend = insert = pop = remove = clear = sort = reverse = _refuse

    def __iadd__(self, other: Iterable[Any]) -> list[Any]:  # type: ignore[misc,override]
        return [*self, *other]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _by_id(index: Index, name: str, given: Any) -> list[Any]:
    values, keys = {value_key(key): value for key, value in given.items()}, list(map(value_key, index.strings("id")))
    if values.keys().isdisjoint(keys):
        raise ValueError(f'{name} is given by id, but has none of the corpus\'s ids, such as "{keys[0]}".')
    return list(map(values.get, keys))


def _is_by_id(index: Index, given: Any) -> bool:
    """A Series is if ids label it. Other labels are passed over, as a shuffled frame keeps its old ones."""
    if isinstance(given, Mapping) or not hasattr(given, "iloc"):
        return isinstance(given, Mapping)
    return given.index.name == "id" or not set(index.strings("id")).isdisjoint(given.index)


def column_of(index: Index, name: str, given: Any) -> list[Any]:
    """The values of one argument of `with_fields`, with None in the gaps."""
    if name in _MEASURED:
        raise ValueError(f"{name} is measured from the audio, and cannot be set. Choose another name.")
    if callable(given):
        given = map(given, utterances(index))
    elif isinstance(given, str | bytes | Set) or not isinstance(given, Iterable) or hasattr(type(given), "columns"):
        raise TypeError(
            f"{name} must be a sequence with a value for each utterance, a dict by id, or a function of the "
            f"utterance, but is {given!r:.80}."
        )
    elif _is_by_id(index, given):
        given = _by_id(index, name, given)
    values = [None if is_absent(value) else value for value in given]
    if len(values) != len(index):
        raise ValueError(f"{name} must have a value for each of the {len(index)} utterances, but has {len(values)}.")
    return values


def table_of(index: Index, rows: Any = slice(None)) -> dict[str, Any]:
    """The columns of `to_pandas`. A field that is named like one of the others is there as field_NAME."""
    lengths, rates = index["num_samples"][rows].astype(int), index["sample_rate"][rows].astype(int)
    table: dict[str, Any] = {name: index.field(name, rows) for name in ("id", "text")}
    table |= {"duration": lengths / rates, "num_samples": lengths, "sample_rate": rates}
    table["channels"] = index["channels"][rows].astype(int)
    if index.has_events:
        table["events"] = index.field("events", rows)
    fields, taken = list(index.fields(rows)), {*table}
    for name in dict.fromkeys(name for row in fields for name in row):
        table[f"field_{name}" if name in taken else name] = [dict.get(row, name) for row in fields]
    return table
