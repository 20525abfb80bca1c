"""Audio in parallel files, which becomes an audio field of the utterances with the same ids."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ..errors import CorpusError
from ..formats.parsing.source import Entry, Source
from ..index import partners
from ..index.array_files import Arrays
from ..index.columns import AUDIO_FIELD, STREAM_COLUMNS, Stored
from ..index.index import Index
from ..index.names import name_key
from ..index.streams import stream_arrays

OWN = ""  # the audio field in which a row of a parallel file has its own audio
# Where these have ids and are joined without a name, their paths are fields like any other.
_LISTS_OF_PATHS = ("manifest", "table", "common_voice", "speechbrain")


def _aside(list_entries: Callable[[Source], Iterable[Entry]], is_named: bool, source: Source) -> Iterator[Entry]:
    if is_named and source.format in _LISTS_OF_PATHS:
        source = source._replace(options=source.options._replace(is_parallel=False))
    for entry in list_entries(source):
        if entry.path and entry.id:
            own = entry._replace(text=None, fields=None, audio_fields=None, features=None, events=None)
            audio = {OWN: own, **(entry.audio_fields or {})}
            entry = Entry(entry.id, "", entry.text, entry.fields, place=entry.place or entry.path, audio_fields=audio)
            entry = entry._replace(from_cwd=own.from_cwd, rests_on=own.rests_on, origins=own.origins)
        yield entry


def with_audio_aside(source: Source, is_named: bool) -> Source:
    """A source that is joined, whose rows have their audio as the field OWN."""
    return source._replace(
        list_entries=partial(_aside, source.list_entries, is_named), context=f"{source.context} joined {is_named}"
    )


def has_audio(part: Index) -> bool:
    return OWN in part.audio_fields and bool(part.audio_stream(OWN)["num_samples"].any())


def _stored(stream: Index, rows: np.ndarray) -> Iterator[Stored]:
    """As they leave their shard, its file's size goes with each."""
    columns = {name: stream[name][rows] for name in STREAM_COLUMNS}
    columns["whole_size"] = np.maximum(columns["whole_size"], stream["file_size"][stream.shards(rows)])
    values = {name: column.tolist() for name, column in columns.items()} | {"path": stream.paths(rows)}
    values |= {name: list(stream.raw_strings(name, rows)) for name in ("pieces", "recipe", "cause")}
    return map(Stored._make, zip(*(values[name] for name in Stored._fields), strict=True))


def joined_stream(index: Index, name: str, streams: Sequence[tuple[Index, str]]) -> Arrays:
    """The audio field `name` for `index`, from streams with their places."""
    found: dict[str, Stored] = {}
    for stream, place in streams:
        rows = np.flatnonzero((stream["num_samples"] > 0) | (stream["cause_sizes"] > 0))
        for own_id, stored in zip(stream.strings("id", rows), _stored(stream, rows), strict=True):
            if found.setdefault(name_key(own_id), stored) != stored:
                raise CorpusError(f'{place}: utterance "{own_id}" is given a second, different "{name}". Remove it.')
    ends = index.ends("shard_size").tolist()
    shards = [
        stream_arrays(
            AUDIO_FIELD + name, [found.get(name_key(each), Stored()) for each in index.strings("id", slice(*rows))], {}
        )
        for rows in zip([0, *ends], ends, strict=False)
    ]
    return {key: np.concatenate([shard[key] for shard in shards]) for key in shards[0]}


def with_partners(index: Index, required: Iterable[str]) -> Index:
    """The rows that cannot use a `required` audio field become problems. Any field that has to be fitted is noted."""
    for name in required:
        if failures := partners.failures(index, name):
            keep = np.ones(len(index), bool)
            keep[list(failures)] = False
            index = dataclasses.replace(index.take(keep), problems=[*index.problems, *failures.values()])
    for name in index.audio_fields:
        misfits = partners.misfits(index, name) * ~partners.unusable(index, name)
        if misfits.any():
            cause = f'and its audio field "{name}" differ by {1000 * misfits.max():.2g} ms'
            index.notes.append(
                f"{index.problem(int(misfits.argmax()), cause)} The field is cut or padded at its end to fit, "
                f"for {np.count_nonzero(misfits)} utterance(s) in all."
            )
    return index
