"""An index with other texts, fields or events. Its rows keep their shards and positions, and so their draws."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..cache.store import digest
from ..errors import CorpusError
from . import events
from .array_files import Arrays
from .columns import AUDIO_FIELD, encode, pack_strings
from .fields import Fields
from .index import Index
from .pages import content_digest


def text_arrays(texts: Sequence[Any]) -> Arrays:
    stored = pack_strings("text", [b"" if text is None else encode(str(text)) for text in texts])
    return stored | {"has_text": np.array([text is not None for text in texts], bool)}


def field_arrays(index: Index, changes: Iterable[dict[str, Any]]) -> Arrays:
    """`changes` has an entry for each row."""
    stored = [fields.stored_with(change) for fields, change in zip(index.fields(), changes, strict=True)]
    return pack_strings("fields", stored)


def with_arrays(index: Index, arrays: Arrays, **members: Any) -> Index:
    version = digest([index.version, {key: content_digest(array) for key, array in arrays.items()}])
    kept = {key: array for key, array in index.arrays.items() if key != "fields_ends" or "fields" not in arrays}
    return dataclasses.replace(index, arrays=kept | arrays, version=version, **members).compact()


def _refusal(index: Index, row: int, cause: object) -> CorpusError:
    return CorpusError(f"{index.problem(row, str(cause))} Correct the values that with_fields is given.")


def _checked_events(index: Index, row: int, value: Any) -> list[events.Event] | None:
    try:
        return None if value is None else events.checked(value)
    except (ValueError, TypeError) as error:
        raise _refusal(index, row, error if isinstance(error, ValueError) else f"has {value!r} as its events") from None


def with_values(index: Index, columns: Mapping[str, Sequence[Any]]) -> Index:
    """Each column has a value for each row, or None where that is to have none."""
    fields, arrays, names = dict(columns), Arrays(), index.event_names
    for name in {"id", "text"} & fields.keys():
        for row, value in enumerate(fields[name]):
            if isinstance(value, list | tuple | dict | np.ndarray | bytes) or (value is None and name == "id"):
                raise _refusal(index, row, f"has {value!r:.80} where its {name} should be")
    if "id" in fields:
        arrays |= pack_strings("id", [encode(str(name)) for name in fields.pop("id")])
    if "text" in fields:
        arrays |= text_arrays(fields.pop("text"))
    if "events" in fields:
        rows = [_checked_events(index, row, value) for row, value in enumerate(fields.pop("events"))]
        stored, names = events.event_arrays(rows, np.zeros(len(index)), index["num_samples"] / index["sample_rate"])
        arrays |= stored
    if fields:
        arrays |= field_arrays(
            index, (dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True))
        )
    # An audio field would go on giving the audio of the paths that were replaced.
    stale = {AUDIO_FIELD + name for name in index.audio_fields if name in Fields(fields)}
    index = dataclasses.replace(
        index, arrays={k: v for k, v in index.arrays.items() if k.rpartition("/")[0] not in stale}
    )
    # What only `pack` can read would be packed with its old values.
    places = {} if "events" in columns else index.event_places
    edited = sorted({*index.edited, *columns})
    return with_arrays(index, arrays, event_names=names, event_places=places, edited=edited, deferred=[])
