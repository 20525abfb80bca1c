"""Parallel files: text and targets that are stored apart from their audio go into its rows, by id.

From there on they are part of the audio's shards, whatever their own order and number of files.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import CorpusError
from ..index.columns import encode, encode_fields, pack_strings
from ..index.index import Index

MAIN_STREAM = "classes"  # RETURNN's name for targets


def _values(part: Index, place: str, name: str | None) -> list[dict[str, Any]]:
    """What each row of a parallel file gives."""
    rows = [
        fields if text is None else fields | {"text": text}
        for fields, text in zip(part.fields(), part.field("text"), strict=True)
    ]
    if name is None:
        return rows
    keys = {key for row in rows for key in row}
    key = next((key for key in (name, "text", MAIN_STREAM) if key in keys), None)
    if key is None and len(keys) != 1:
        raise CorpusError(f'{place}: it is not clear which of {sorted(keys)} is "{name}". Join it without a name.')
    key = key or keys.pop()
    return [{name: row[key]} if key in row else {} for row in rows]


def _add(index: Index, additions: dict[bytes, bytes]) -> None:
    """`additions` are JSON objects by id."""
    texts, fields = list(index.raw_strings("text")), list(index.raw_strings("fields"))
    has_text = index["has_text"].copy()
    for row, name in enumerate(index.raw_strings("id")):
        if added := additions.get(name):
            values = json.loads(added)
            if (text := values.pop("text", None)) is not None:
                texts[row], has_text[row] = encode(str(text)), True
            fields[row] = encode_fields(json.loads(fields[row] or "{}") | values)
    index.arrays |= pack_strings("text", texts) | pack_strings("fields", fields) | {"has_text": has_text}
    for *_, entry in index.deferred:
        values = json.loads(additions.get(encode(entry["id"])) or "{}")
        entry.update(text=values.pop("text", entry["text"]), fields=(entry["fields"] or {}) | values)


def join_by_id(parts: Sequence[Index], places: Sequence[str], names: Sequence[str | None]) -> Index:
    """The sum of the parts that hold audio, with the rows of the others added to theirs."""
    parallel = [i for i, part in enumerate(parts) if len(part) and not part["sample_rate"].any()]
    if not parallel:
        return Index.join(parts) if len(parts) > 1 else parts[0]
    if len(parallel) == len(parts):
        raise CorpusError(
            f"{places[0]}: it holds text or targets, but no audio. Name it together with the audio, to join the two "
            'by id. If it does list audio, say where, as in columns={"audio": "NAME"}.'
        )
    index = Index.join([p.take(np.zeros(len(p), bool)) if i in parallel else p for i, p in enumerate(parts)])
    ids = list(index.raw_strings("id"))
    known = {*ids, *(encode(problem.id) for problem in index.problems)}
    additions: dict[bytes, bytes] = {}
    given: dict[str, set[bytes]] = {}
    for i in parallel:
        own_ids = list(parts[i].raw_strings("id"))
        if known.isdisjoint(own_ids) and len(parallel) == 1 and ids:
            raise CorpusError(
                f'{places[i]}: it holds no audio, and none of its ids, such as "{parts[i].strings("id", [0])[0]}", is '
                f'one of the audio\'s, such as "{index.strings("id", [0])[0]}". Parallel files are joined by id.'
            )
        for name, values in zip(own_ids, _values(parts[i], places[i], names[i]), strict=True):
            before = json.loads(additions.get(name) or "{}")
            for key, value in values.items():
                if before.setdefault(key, value) != value:
                    raise CorpusError(
                        f'{places[i]}: utterance "{name.decode(errors="replace")}" is given a second, different '
                        f'"{key}". Remove it, or name the fields, as in join={{"words": PATH, "phones": PATH}}.'
                    )
                given.setdefault(key, set()).add(name)
            additions[name] = encode_fields(before)
        if unused := [name for name in own_ids if name not in known]:
            first = unused[0].decode(errors="replace")
            index.notes.append(f'{places[i]}: {len(unused)} of its ids, such as "{first}", have no audio.')
    for key, having in given.items():
        if lacking := [row for row, name in enumerate(ids) if name not in having]:
            first_problem = index.problem(lacking[0], f'has no "{key}" in the parallel files')
            index.notes.append(f"{first_problem} So it is with {len(lacking)} in all.")
    _add(index, additions)
    return index
