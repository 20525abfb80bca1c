"""Builds the index of a corpus on all cores, or takes it from the cache."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import loky
import numpy as np
from tqdm import tqdm

from ..audio.probe import Probe
from ..errors import CorpusError
from ..formats.source import ROWS_PER_SHARD, Entry, Source
from .cache import Slot, stamp
from .index import Index
from .scan import probe_entries, shard_index

# Worker processes take half a second to start. Below these sizes threads are quicker.
MANY_ENTRIES, MANY_BYTES = 2000, 1 << 27
PROGRESS_AFTER_SECONDS = 0.5


@contextmanager
def _workers(large: bool) -> Iterator[Executor]:
    # loky's processes neither fork TensorFlow's threads nor run the user's script again.
    with (loky.ProcessPoolExecutor if large else ThreadPoolExecutor)(loky.cpu_count()) as workers:
        yield workers


def _progress(total: int, unit: str) -> tqdm:
    return tqdm(total=total, desc="Indexing", unit=unit, delay=PROGRESS_AFTER_SECONDS, mininterval=0.5)


def _probe_in_parallel(entries: Sequence[Entry]) -> list[Probe | str]:
    size = min(256, 1 + len(entries) // (8 * loky.cpu_count()))
    chunks = [entries[start : start + size] for start in range(0, len(entries), size)]
    probes: list[Probe | str] = []
    with _workers(len(entries) >= MANY_ENTRIES) as workers, _progress(len(entries), " utterances") as progress:
        for chunk in workers.map(probe_entries, chunks):
            probes += chunk
            progress.update(len(chunk))
    return probes


def _scan(source: Source, probe_all: Callable[[Sequence[Entry]], list[Probe | str]]) -> Index:
    archive_stamp = stamp(source.path) if source.is_archive else None
    entries = source.list_entries(source)
    probes = probe_all(entries)
    size = max(1, len(entries)) if source.is_archive else ROWS_PER_SHARD
    starts = range(0, max(1, len(entries)), size)
    index = Index.join([shard_index(entries[i : i + size], probes[i : i + size], archive_stamp) for i in starts])
    if not entries:
        index.notes.append(f"{source.path}: it lists no utterances.")
    if index.watched or any(entry.from_cwd for entry in entries):
        index.cwd = os.getcwd()
    return index


def _scan_cached(source: Source, slot: Slot, *, rebuild: bool, parallel: bool) -> Index:
    build = partial(_scan, source, _probe_in_parallel if parallel else probe_entries)
    return slot.get(build, mapped=False, rebuild=rebuild)


def _scan_all(sources: Sequence[Source], rebuild: bool) -> Iterable[Index]:
    """Many archives go one to a worker; otherwise the workers share the utterances of each source."""
    slots = [Slot([source]) for source in sources]
    known = [None if rebuild else slot.read(mapped=False) for slot in slots]
    archives = [i for i, source in enumerate(sources) if source.is_archive and known[i] is None]
    if len(archives) >= 4 * loky.cpu_count():
        large = sum(sources[i].path.stat().st_size for i in archives) >= MANY_BYTES
        with _workers(large) as workers, _progress(len(archives), " shards") as progress:
            scan = partial(_scan_cached, rebuild=rebuild, parallel=False)
            results = workers.map(scan, [sources[i] for i in archives], [slots[i] for i in archives])
            for i, index in zip(archives, results, strict=True):
                known[i] = index
                progress.update()
    with _progress(len(sources), " sources") as progress:
        for source, slot, part in zip(sources, slots, known, strict=True):
            yield _scan_cached(source, slot, rebuild=rebuild, parallel=True) if part is None else part
            progress.update()


def _note_repeated_ids(index: Index) -> None:
    hashes = np.fromiter(map(hash, index.raw_strings("id")), np.int64, len(index))
    order = np.argsort(hashes, kind="stable")
    repeated = np.sort(order[1:][np.diff(hashes[order]) == 0])
    if len(repeated):
        first = index.problem(repeated[0], "has the id of an earlier one")
        index.notes.append(f"{first} Ids repeat {len(repeated)} time(s) in all; every entry is used.")


def build_index(sources: Sequence[Source], rebuild: bool) -> Index:
    """Each source is cached by itself, so a corpus that grows is not scanned again, and so is their sum."""
    files = set()
    for source in sources:
        for file in source.files[: 1 if source.is_archive else None]:
            if file in files:
                raise CorpusError(f"{file}: it is named twice, which would repeat its utterances. Name it once.")
            files.add(file)

    def join() -> Index:
        index = (
            _scan(sources[0], _probe_in_parallel) if len(sources) == 1 else Index.join([*_scan_all(sources, rebuild)])
        )
        _note_repeated_ids(index)
        return index

    return Slot(sources).get(join, mapped=True, rebuild=rebuild)
