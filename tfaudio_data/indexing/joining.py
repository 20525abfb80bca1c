"""Parallel files: text, targets and further audio that are stored apart go into the audio's rows, by id.

From there on they are part of the audio's shards, whatever their own order and number of files.
"""

import dataclasses
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import CorpusError
from ..index.columns import WRITTEN, encode_fields, pack_strings
from ..index.editing import field_arrays, text_arrays
from ..index.fields import Fields
from ..index.index import Index
from ..index.names import name_key
from ..index.origins import Origins
from .audio_fields import OWN, has_audio, joined_stream, with_partners

MAIN_STREAM = "classes"  # RETURNN's name for targets


class _Parallel(NamedTuple):
    rows: Index
    place: str
    name: str | None  # of the one field that it gives
    keys: list[str]  # of its ids

    def column(self) -> str | None:
        """Which of its values it gives under its `name`; None if it gives only audio."""
        names = Fields((name, None) for fields in self.rows.fields() for name in fields)
        names.update({"text": None} if self.rows["has_text"].any() else {})
        if self.name in self.rows.audio_fields and self.name not in names:
            return None
        if column := next((name for name in (self.name, "text", MAIN_STREAM) if name in names), None):
            return None if has_audio(self.rows) and self.rows.strings("format", [0]) == ["folder"] else column
        if has_audio(self.rows) or (OWN in self.rows.audio_fields and len(names) != 1):
            return None
        if len(names) != 1:
            raise CorpusError(
                f'{self.place}: it is not clear which of {sorted(names)} is "{self.name}". Join it without a name.'
            )
        return next(iter(names))

    def values(self, column: str | None) -> list[dict[str, Any]]:
        """What each row gives."""
        if self.name is None:
            rows = zip(self.rows.fields(), self.rows.field("text"), strict=True)
            return [fields.as_changes() | ({} if text is None else {"text": text}) for fields, text in rows]
        if column is None:
            return [{}] * len(self.rows)
        return [
            {} if value is None else {self.name: value} | ({WRITTEN: {self.name: text}} if text != str(value) else {})
            for value, text in zip(self.rows.field(column), self.rows.spellings(column), strict=True)
        ]

    def origins(self, index: Index, column: str | None, fields: set[str]) -> list[bytes]:
        """Each row's, as those of the `fields` that it gives to `index`."""
        sources = {name: name if self.name is None else column or name for name in fields}
        return Origins(index.tables).joined(self.rows.raw_strings("origins"), self.rows.tables, self.place, sources)

    def streams(self, column: str | None) -> dict[str, Index]:
        """The audio fields that it gives."""
        if self.name is None:
            return {name: self.rows.audio_stream(name) for name in self.rows.audio_fields if name != OWN}
        if self.name in self.rows.audio_fields:
            return {self.name: self.rows.audio_stream(self.name)}
        return {self.name: self.rows.audio_stream(OWN)} if has_audio(self.rows) or column is None else {}


def _merge(additions: dict[str, bytes], part: _Parallel, column: str | None) -> dict[str, set[str]]:
    """Adds its values to the JSON objects by id. Gives the ids that have each field."""
    given: dict[str, set[str]] = {}
    for key, values in zip(part.keys, part.values(column), strict=True):
        before = json.loads(additions.get(key) or "{}")
        for name, value in values.items():
            if name == WRITTEN:
                before[name] = before.get(name, {}) | value
            elif before.setdefault(name, value) != value:
                raise CorpusError(
                    f'{part.place}: utterance "{key}" is given a second, different "{name}". '
                    'Remove it, or name the fields, as in join={"words": PATH, "phones": PATH}.'
                )
            else:
                given.setdefault(name, set()).add(key)
        additions[key] = encode_fields(before)
    return given


def _add(index: Index, keys: Sequence[str], additions: dict[str, bytes]) -> None:
    texts = index.field("text")

    def change(row: int) -> dict[str, Any]:
        values = json.loads(additions.get(keys[row]) or "{}")
        texts[row] = values.pop("text", texts[row])
        return values

    index.arrays |= field_arrays(index, map(change, range(len(index)))) | text_arrays(texts)
    for *_, entry in index.deferred:
        values = json.loads(additions.get(name_key(entry["id"])) or "{}")
        entry.update(text=values.pop("text", entry["text"]), fields=(entry["fields"] or {}) | values)


def _tell_unused_audio(index: Index, keys: Sequence[str], part: _Parallel) -> None:
    """Audio that is joined without a name, and is not the utterances' own."""
    if part.name is not None or not has_audio(part.rows):
        return
    own, stream = dict(zip(keys, index.paths(np.arange(len(index))), strict=True)), part.rows.audio_stream(OWN)
    pairs = {
        (path, own.get(key, path)) for key, path in zip(part.keys, stream.paths(np.arange(len(stream))), strict=True)
    }
    if any(path not in ("", other) and os.path.realpath(path) != os.path.realpath(other) for path, other in pairs):
        advice = 'To pair it with the utterances, give it a name, as in join={"clean": PATH}.'
        if not part.rows["has_text"].any() and (
            not len(part.rows["fields"]) or stream.strings("format")[0] == "folder"
        ):
            raise CorpusError(f"{part.place}: it holds audio, and no text to join. {advice}")
        index.notes.append(f"{part.place}: its text and fields are joined, but not its audio. {advice}")


def _tell_unused_ids(index: Index, known: set[str], parallel: Sequence[_Parallel]) -> None:
    if len(index) and all(known.isdisjoint(part.keys) for part in parallel):
        raise CorpusError(
            f'{parallel[0].place}: none of its ids, such as "{parallel[0].keys[0]}", is one of the audio\'s, such as '
            f'"{index.strings("id", [0])[0]}". Parallel files, and files that hold no audio, are joined by id.'
        )
    for part in parallel:
        if unused := [key for key in part.keys if key not in known]:
            index.notes.append(f'{part.place}: {len(unused)} of its ids, such as "{unused[0]}", have no audio.')


def _without_rows(part: Index) -> Index:
    empty = part.take(np.zeros(len(part), bool))
    return dataclasses.replace(empty, arrays={key: array for key, array in empty.arrays.items() if "/" not in key})


def _joined(index: Index, parallel: Sequence[_Parallel]) -> Index:
    keys = list(map(name_key, index.strings("id")))
    _tell_unused_ids(index, {*keys, *(name_key(problem.id) for problem in index.problems)}, parallel)
    additions: dict[str, bytes] = {}
    given: dict[str, set[str]] = {}
    streams: dict[str, list[tuple[Index, str]]] = {}
    origins: dict[str, bytes] = {}
    for part in parallel:
        _tell_unused_audio(index, keys, part)
        column = None if part.name is None else part.column()
        values, audio = _merge(additions, part, column), part.streams(column)
        for name, having in values.items():
            given.setdefault(name, set()).update(having)
        for name, stream in audio.items():
            streams.setdefault(name, []).append((stream, part.place))
        if values or len(part.rows["origins"]):
            for key, records in zip(part.keys, part.origins(index, column, {*values, *audio}), strict=True):
                origins[key] = origins.get(key, b"") + records
    for part in parallel:
        if part.name is not None and part.name not in {*given, *streams}:
            raise CorpusError(f'{part.place}: it has nothing that can be joined as "{part.name}". Check the path.')
    for name, having in given.items():
        if lacking := [row for row, key in enumerate(keys) if key not in having]:
            first = index.problem(lacking[0], f'has no "{name}" in the parallel files')
            index.notes.append(f"{first} So it is with {len(lacking)} in all.")
    if given:
        _add(index, keys, additions)
    own = zip(keys, index.raw_strings("origins"), strict=True)
    index.arrays |= pack_strings("origins", [records + origins.get(key, b"") for key, records in own])
    for name in streams if len(index) else ():
        index.arrays |= joined_stream(index, name, streams[name])
    # Audio beside a text or in a further column may not be what the files were joined for.
    return with_partners(index, [name for name in streams if name not in given and name in {p.name for p in parallel}])


def join_by_id(parts: Sequence[Index], places: Sequence[str], names: Sequence[str | None]) -> Index:
    """The sum of the parts that hold audio, with the rows of the others added to theirs."""
    parallel = {
        i: _Parallel(part, places[i], names[i], list(map(name_key, part.strings("id"))))
        for i, part in enumerate(parts)
        if len(part) and not part["sample_rate"].any()
    }
    if not parallel:
        return with_partners(Index.join(parts) if len(parts) > 1 else parts[0], [])
    if len(parallel) == len(parts):
        raise CorpusError(
            f"{places[0]}: it holds text or targets, but no audio. Name it together with the audio, to join the two "
            'by id. If it does list audio, say where, as in columns={"audio": "NAME"}.'
        )
    index = Index.join([_without_rows(part) if i in parallel else part for i, part in enumerate(parts)])
    return _joined(index, list(parallel.values()))
