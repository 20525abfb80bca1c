"""Lists a source at a URL, with as few of its bytes as will do.

Of a zip or a Parquet file, that is its outline. Any other archive is fetched whole, into the file cache, where it
stays for training. A listing is fetched whole too, and stays in the mirror.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .. import storage
from ..cache.files.cache import FileCache
from ..cache.mirror import is_mirrored, mirror_pattern, with_urls
from ..formats import tfrecord
from ..formats.folder import is_audio
from ..formats.parsing.source import Entry, Source
from ..index.index import Index
from ..storage import sums
from ..storage.urls import WEB, scheme_of
from . import remote
from .remote_outlines import Outline, draw
from .remote_probe import Found, ProbeAll, probe_remote

_OUTLINED = {"oggzip": (".zip",), "parquet": (".parquet", ".pq")}
_FETCHING: dict[Path, threading.Lock] = {}
_FETCHED: dict[Path, tuple[int, int]] = {}  # the listings that are whole, with their identities


def is_archive(file: Path) -> bool:
    """Rather than audio or a listing."""
    return not is_audio(file) and (remote.is_told_by_name(file) or tfrecord.is_tfrecord(file))


def _download(file: Path) -> None:
    version = remote.version_of(file)
    remote.write(file, version, (part.data for part in storage.parts(with_urls(file), wanted=version)))


def _link_to_copy(file: Path) -> bool:
    """False if the file cache cannot have it."""
    with suppress(OSError):  # if the source is at fault, the download says so
        copy = FileCache().fetch(with_urls(file), remote.version_of(file))
        (partial := file.with_name(f".{file.name}.link")).unlink(missing_ok=True)
        os.link(copy.path, partial)
        partial.replace(file)
        return True
    return False


def _fetch_listing(file: Path) -> None:
    """Once, as the archives that are scanned side by side may share it."""

    def identity() -> tuple[int, int]:
        status = file.stat()
        return status.st_ino, status.st_ctime_ns

    with _FETCHING.setdefault(file, threading.Lock()):
        if file.stat().st_size > remote.HEAD_BYTES and _FETCHED.get(file) != identity():
            _download(file)
            _FETCHED[file] = identity()


@contextmanager
def _whole(files: Iterable[Path], *, keep: bool) -> Iterator[set[str]]:
    pattern, paths = mirror_pattern(), set()
    with ExitStack() as stack:
        for file in files:
            if pattern.match(str(file)) and not is_audio(file) and file.is_file():
                if not is_archive(file):
                    _fetch_listing(file)
                else:
                    if not (keep and _link_to_copy(file)):
                        _download(file)
                    stack.callback(remote.write_stand_in, file, remote.version_of(file), str(file))
                paths.add(str(file))
        yield paths


@contextmanager
def fetched(files: Iterable[Path]) -> Iterator[None]:
    """Makes whole those of `files` that are stand-ins for other than audio, to be converted."""
    with sums.checking(True), _whole(files, keep=False):
        yield


def _with_urls(entries: Iterable[Entry]) -> list[Entry]:
    pattern = mirror_pattern()

    def url_of(path: str) -> str:
        return pattern.sub(r"\1://", os.path.normpath(path)) if pattern.match(path) else path

    def at_origin(entry: Entry) -> Entry:
        return entry._replace(
            path=url_of(entry.path),
            place=pattern.sub(r"\1://", entry.place),
            problem=pattern.sub(r"\1://", entry.problem),
            features=entry.features and entry.features._replace(path=url_of(entry.features.path)),
            audio_fields=entry.audio_fields and {name: at_origin(each) for name, each in entry.audio_fields.items()},
            rests_on=tuple(map(url_of, entry.rests_on)),
        )

    return list(map(at_origin, entries))


def _and_partners(entries: Sequence[Entry]) -> list[Entry]:
    return [*entries, *(partner for entry in entries for partner in (entry.audio_fields or {}).values())]


def _scan_outline(source: Source, probe_all: ProbeAll) -> tuple[list[Entry], list[Found]] | None:
    path, url, version = source.path, with_urls(source.path), remote.version_of(source.path)
    if FileCache().find(url, version) or not storage.serves_ranges(url):
        return None
    scratch = path.with_name(f".{path.name}.converted")  # what is converted from holes must not get into the cache
    remote.write(path, version, [])
    try:
        with remote.writing(path), open(path, "r+b") as file, _whole(source.files[1:], keep=False):
            if not draw(outline := Outline(url, version, file.fileno()), path.suffix.lower()):
                return None
            entries = _with_urls(source.list_entries(source._replace(copy=scratch)))
            if scratch.exists():
                return None
            return entries, probe_remote(_and_partners(entries), probe_all, {url: outline.at})
    finally:
        scratch.unlink(missing_ok=True)
        remote.write(path, version, [])


def scan(source: Source, probe_all: ProbeAll) -> tuple[list[Entry], list[Found]]:
    """The entries of a source in a mirror, with their URLs, and their probes; of an archive, then its audio fields'."""
    if source.path.suffix.lower() in _OUTLINED.get(source.format, ()) and (found := _scan_outline(source, probe_all)):
        return found
    with _whole(source.files, keep=True) as whole:
        listed = list(source.list_entries(source))
        local = _and_partners(listed) if source.is_archive else listed
        probed = [
            entry if entry.path in whole else at_url for entry, at_url in zip(local, _with_urls(local), strict=True)
        ]
        return _with_urls(listed), probe_all(probed)


def make_readable(sources: Sequence[Source], index: Index) -> None:
    """Tells the storage what an index does not hold, or cannot apply: credentials, and checks that are still due."""
    streams = [index, *map(index.stream, index.streams)]
    roots = {os.fsdecode(root) for stream in streams for root in stream.raw_strings("root") if b"://" in root}
    remote_sources = [source for source in sources if is_mirrored(source.path)]
    storage.bind(root for root in roots if root.count("/") > 2)
    sums.expect(index.unchecked, [with_urls(f) for source in remote_sources if source.is_archive for f in source.files])
    # A manifest may sign its URLs, and is the only place that has the signatures. It may also mix hosts.
    listed = [source for source in sources if not source.is_archive and source.format not in ("folder", "librispeech")]
    if listed and _lists_urls(streams):
        for source in listed:
            with _whole(source.files, keep=False):
                for _ in source.list_entries(source):
                    pass


def _lists_urls(streams: Sequence[Index]) -> bool:
    """Whether any row lies on the web, or in a shard whose rows lie in several places."""
    for stream in streams:
        ends = stream.ends("shard_size")
        for shard, root in enumerate(stream.raw_strings("root")):
            if scheme_of(os.fsdecode(root)) in WEB:
                return True
            if not root.startswith(b"/") and root.count(b"/") < 3:
                names = stream.raw_strings("name", slice(ends[shard] - stream["shard_size"][shard], ends[shard]))
                if any(b"://" in root + name for name in names):
                    return True
    return False
