"""Builds the index of a corpus on all cores, or takes it from the cache or from beside the corpus."""

import multiprocessing
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path

import loky
from tqdm import tqdm

from .. import storage
from ..cache.converted import CONVERTED, Held
from ..cache.mirror import is_mirrored, with_urls
from ..cache.store import stamp
from ..errors import CorpusError
from ..formats.parsing.copies import with_whole_copy
from ..formats.parsing.source import ROWS_PER_SHARD, Entry, Source
from ..index.index import Index
from ..index.views import repeated_ids
from ..processes import worker_pool
from . import portable, remote, remote_scan
from .joining import join_by_id
from .remote_probe import Found, ProbeAll
from .scan import shard_index
from .scan_audio import probe_entries
from .slot import Slot

# Worker processes take half a second to start. Below these sizes threads are quicker.
MANY_ENTRIES, MANY_BYTES = 2000, 1 << 27
REMOTE_ARCHIVES = 16  # that are scanned at a time
PROGRESS_AFTER_SECONDS = 0.5


@contextmanager
def _workers(large: bool) -> Iterator[Executor]:
    large = large and not multiprocessing.current_process().daemon  # which may have no children
    with (worker_pool if large else ThreadPoolExecutor)(loky.cpu_count()) as workers:
        yield workers


def _progress(total: int | None, unit: str, items: Iterable[Entry] | None = None, doing: str = "Indexing") -> tqdm:
    return tqdm(items, doing, total, unit=unit, delay=PROGRESS_AFTER_SECONDS, mininterval=PROGRESS_AFTER_SECONDS)


def _is_remote(entries: Sequence[Entry]) -> bool:
    """Remote files are read in this process, as it alone has their credentials."""
    return any("://" in entry.path and storage.is_remote(entry.path) for entry in entries)


def _probe_in_parallel(entries: Sequence[Entry]) -> list[Found]:
    size = min(256, 1 + len(entries) // (8 * loky.cpu_count()))
    chunks: list[list[Entry]] = [[]]
    for entry in entries:
        last = chunks[-1][-1:]
        if len(chunks[-1]) >= size and (last[0].path, last[0].offset) != (entry.path, entry.offset):
            chunks.append([])  # never between the spans of a recording, which is looked at once
        chunks[-1].append(entry)
    probes: list[Found] = []
    large = len(entries) >= MANY_ENTRIES and not _is_remote(entries)
    with _workers(large) as workers, _progress(len(entries), " utterances") as progress:
        for chunk in workers.map(probe_entries, chunks):
            probes += chunk
            progress.update(len(chunk))
    return probes


def _loose_shard(entries: Sequence[Entry], format: str) -> Index:
    return shard_index(entries, probe_entries(entries), format, {})


def _scan_stream(entries: Iterator[Entry], format: str) -> Iterator[Index]:
    """A long manifest: workers index its shards while it is parsed, and few entries are in memory at a time."""
    pending: deque[Future[Index]] = deque()
    with _workers(True) as processes, _workers(False) as threads, _progress(None, " utterances") as progress:
        while shard := list(islice(entries, ROWS_PER_SHARD)):
            pending.append((threads if _is_remote(shard) else processes).submit(_loose_shard, shard, format))
            if len(pending) > 3 * loky.cpu_count():
                yield pending.popleft().result().compact()
            progress.update(len(shard))
        yield from (future.result().compact() for future in pending)


def _listed(source: Source, parallel: bool) -> tuple[list[Entry], list[Found]]:
    probe_all: ProbeAll = _probe_in_parallel if parallel else probe_entries
    if is_mirrored(source.path):
        return remote_scan.scan(source._replace(list_entries=lambda _: list(_entries(source))), probe_all)
    entries = list(_entries(source))
    return entries, probe_all(entries)


def _archive(source: Source, parallel: bool) -> Index:
    stamps = {with_urls(file): remote.stamp(file) for file in source.files}
    (entries, probes), own = with_whole_copy(source, lambda: (_listed(source, parallel), stamp(source.copy)))
    return shard_index(entries, probes, source.format, stamps | {str(source.copy): own})


def _shards(source: Source, parallel: bool) -> Iterable[Index]:
    if source.is_archive:
        return [_archive(source, parallel)]
    if not is_mirrored(source.path):
        stream = _entries(source)
        if len(first := list(islice(stream, MANY_ENTRIES))) == MANY_ENTRIES:
            return _scan_stream(chain(first, stream), source.format)
        source = source._replace(list_entries=lambda _: first)
    entries, probes = _listed(source, parallel)
    starts, size = range(0, max(1, len(entries)), ROWS_PER_SHARD), ROWS_PER_SHARD
    return [shard_index(entries[i : i + size], probes[i : i + size], source.format, {}) for i in starts]


def _without_audio(entry: Entry) -> Entry:
    kept = Entry(entry.id, "", entry.text, entry.fields, place=entry.place or entry.path, problem=entry.problem)
    return kept._replace(origins=entry.origins, is_passing=entry.is_passing) if entry.path else entry


def _entries(source: Source) -> Iterator[Entry]:
    entries = iter(source.list_entries(source))
    return map(_without_audio, entries) if source.options.is_parallel else entries


def _scan(source: Source, *, parallel: bool, rebuild: bool) -> Index:
    origin = with_urls(source.path)
    source = source._replace(copy=CONVERTED.entry([origin, source.options], source.path.name).path)
    known = remote.stamp(source.path)
    with closing(Held([source.copy] if source.is_archive else [])):
        index = None if rebuild else portable.read(source)
        if index is None:
            shards = list(_shards(source, parallel))
            index = Index.join(shards) if len(shards) > 1 else shards[0].compact()
            if not len(index) and not index.problems:
                index.notes.append(f"{origin}: it lists no utterances.")
        if known and (own := stamp(source.copy)):
            index.copies = {str(source.copy): [origin, known[:2] + own[:2], source.options]}
    return index


def _scan_cached(source: Source, slot: Slot, *, rebuild: bool, parallel: bool) -> Index:
    return slot.get(partial(_scan, source, parallel=parallel, rebuild=rebuild), mapped=False, rebuild=rebuild)


def scan_all(sources: Sequence[Source], rebuild: bool) -> Iterator[Index]:
    """Many archives go one to a worker; otherwise the workers share the utterances of each source."""
    slots = [Slot([source]) for source in sources]
    known = [None if rebuild else slot.read(mapped=False) for slot in slots]
    archives = [i for i, source in enumerate(sources) if source.is_archive and known[i] is None]
    is_remote = any(is_mirrored(sources[i].path) for i in archives)
    if is_remote or len(archives) >= 4 * loky.cpu_count():
        large = not is_remote and sum(sources[i].path.stat().st_size for i in archives) >= MANY_BYTES
        with _workers(large) as workers, _progress(len(archives), " shards") as progress:
            scan = partial(_scan_cached, rebuild=rebuild, parallel=False)
            if is_remote:
                results = storage.in_parallel(lambda i: scan(sources[i], slots[i]), archives, REMOTE_ARCHIVES)
            else:
                results = workers.map(scan, [sources[i] for i in archives], [slots[i] for i in archives])
            for i, index in zip(archives, results, strict=True):
                known[i] = index.compact()
                progress.update()
    with _progress(len(sources), " sources") as progress:
        for source, slot, part in zip(sources, slots, known, strict=True):
            yield _scan_cached(source, slot, rebuild=rebuild, parallel=True) if part is None else part
            progress.update()


def _refuse_repeats(sources: Sequence[Source]) -> None:
    seen: dict[Path, Path] = {}
    for source in sources:
        for file in source.files if source.format in ("folder", "librispeech") else [source.path]:
            real = file.resolve() if file is source.path and file.is_symlink() else file
            if real in seen:
                also = f" (also as {seen[real]})" * (seen[real] != file)
                raise CorpusError(f"{file}: it is named twice{also}, which would repeat its utterances. Name it once.")
            seen[real] = file


def build_index(sources: Sequence[Source], rebuild: bool, joined_as: Sequence[str | None] = ()) -> Index:
    """Each source is cached by itself, so a corpus that grows is not scanned again, and so is their sum.

    `joined_as` has, for each source, the name of the field that it gives as a parallel file, or None.
    """
    _refuse_repeats([source for source in sources if not source.options.is_parallel])

    def join() -> Index:
        parts = [_scan(sources[0], parallel=True, rebuild=rebuild)] if len(sources) == 1 else scan_all(sources, rebuild)
        places = [with_urls(source.path) for source in sources]
        index = join_by_id(list(parts), places, joined_as or [None] * len(sources))
        index.notes += filter(None, [repeated_ids(index)])
        return index

    index = Slot(sources, joined_as if any(joined_as) else ()).get(join, mapped=True, rebuild=rebuild)
    remote_scan.make_readable(sources, index)
    return index
