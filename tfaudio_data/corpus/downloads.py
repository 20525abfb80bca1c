"""Utterances at URLs, for whoever reads all of them in order: their bytes are fetched many at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from .. import storage
from ..audio.limits import AudioError
from ..audio.record import LONG_BYTES, is_long_span, raw_bytes
from ..index.columns import FEATURES
from ..index.index import Index
from .utterances import Record, Utterance

Keep = Callable[[memoryview], Callable[[], memoryview]]  # puts bytes somewhere, and gives what takes them from there


def has_remote_files(index: Index) -> bool:
    roots, ends = list(index.raw_strings("root")), index.ends("shard_size")
    for shard, root in enumerate(roots):
        if not root.startswith(b"/"):  # else all of the shard's paths are local
            names = index.raw_strings("name", slice(ends[shard] - index["shard_size"][shard], ends[shard]))
            if storage.is_remote(root) or any(storage.is_remote(root + name) for name in names):
                return True
    return False


def has_remote_streams(index: Index) -> bool:
    return any(has_remote_files(index.stream(name)) for name in ("", *index.streams))


def _with_bytes(record: Record, keep: Keep) -> Record:
    """Long ones are left: they would fill the memory, and the wait for an answer hardly counts beside them."""
    size = record["size"] if record["size"] >= 0 else 2 * record["num_samples"] * record["channels"]
    if storage.is_remote(record["path"]) and record["num_samples"] and size <= LONG_BYTES and not is_long_span(record):
        with suppress(AudioError):  # reading it tells
            return record | {"fetched": keep(raw_bytes(record["path"], record, record["pieces"]))}
    return record


def fetched_ahead(utterances: Iterable[Utterance], keep: Keep = lambda data: lambda: data) -> Iterator[Utterance]:
    """The same utterances, which hold their stored audio from now on. It is of use where `has_remote_streams`."""

    def fetched(utterance: Utterance) -> Utterance:
        audio = {name: _with_bytes(each, keep) for name, each in utterance._streams.items() if name != FEATURES}
        return replace(utterance, _streams=utterance._streams | audio)

    return storage.in_parallel(fetched, utterances)
