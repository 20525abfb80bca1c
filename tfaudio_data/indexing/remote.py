"""Opens corpora at URLs with the readers of local files.

The readers are shown a mirror of the remote folders, in the cache. A file in it is a stand-in: it has the
name, size and time of the remote file and, unless its name tells the format, its first bytes. So the cached
index is valid while the remote files are unchanged, and opening again downloads nothing. To be indexed, a
source's files are fetched whole: an archive for as long as that takes, a listing for good. The index holds the URLs.
"""

import os
import shutil
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from glob import has_magic
from pathlib import Path
from typing import Any

from .. import storage
from ..cache.mirror import is_mirrored, mirror_pattern, mirrors, place_of, with_urls
from ..cache.store import cache_folder, new_draft
from ..cache.store import stamp as local_stamp
from ..errors import CorpusError
from ..formats import hdf, tfrecord, webdataset
from ..formats.folder import is_audio
from ..formats.nemo_tarred import SHARDED
from ..formats.parsing.source import Entry, Source
from ..storage import REQUESTS

HEAD_BYTES = 1 << 16
_ARCHIVE_SUFFIXES = (".zip", ".parquet", ".pq", *webdataset.SUFFIXES)
_FETCHING: dict[Path, threading.Lock] = {}
_FETCHED: dict[Path, tuple[int, int]] = {}  # the listings that are whole, with their identities


def stamp(path: Path) -> list[int] | None:
    return storage.stamp(with_urls(path)) if is_mirrored(path) else local_stamp(path)


def _write(path: Path, version: storage.Version, start: Iterable[bytes]) -> None:
    """Replaces `path` with a file that is a hole after its `start`."""
    try:
        with new_draft(path) as draft:
            draft.file.writelines(start)
            draft.file.truncate(version.size)
            draft.publish(version.mtime_ns, durable=False)
    except OSError as error:
        if storage.is_remote(error.filename or ""):
            raise
        raise CorpusError(
            f"{with_urls(path)}: it cannot be copied to {cache_folder()} to be indexed ({error.strerror}). "
            "Make room there, or set TFAUDIO_DATA_CACHE."
        ) from None


def _is_told_by_name(path: Path) -> bool:
    is_archive = path.name.lower().endswith(_ARCHIVE_SUFFIXES) or any(f.NAME.search(path.name) for f in (hdf, tfrecord))
    return is_archive or is_audio(path)


def _write_stand_in(path: Path, version: storage.Version, original: str) -> None:
    _write(path, version, [] if _is_told_by_name(path) else [storage.read(original, 0, HEAD_BYTES)])


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _update(path: Path) -> bool:
    """Makes `path` stand for what is at its URL now. Returns whether that is a folder."""
    url = with_urls(path)
    try:
        version = storage.version(url)
    except IsADirectoryError:
        if not path.is_dir():
            _remove(path)
            path.mkdir()
        return True
    except FileNotFoundError:
        _remove(path)
        return False
    if not path.is_file() or storage.version(str(path)) != version:
        _remove(path)
        _write_stand_in(path, version, url)
    return False


def _children(folder: Path) -> list[Path]:
    """Lists a remote folder, and takes out of the mirror what is no longer in it."""
    names = storage.names_in(with_urls(f"{folder}/"))
    for name in set(os.listdir(folder)).difference(names):
        _remove(folder / name)
    return [folder / name for name in names]


def _mirror(paths: Sequence[Path]) -> None:
    """All that is at or below `paths`, and what lies beside them, where a reader looks for listings."""
    todo, beside = set(paths), set()
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    parents = {path.parent for path in paths}
    for parent in parents | {parent.parent for parent in parents if parent.name == SHARDED}:
        with suppress(OSError):  # some storage gives files but no listings
            beside |= {child for child in _children(parent) if not is_audio(child)}
    with ThreadPoolExecutor(REQUESTS) as requests:
        todo |= {path for path in beside if path.name == SHARDED}
        list(requests.map(_update, beside - todo))
        while todo:
            folders = [path for path, is_folder in zip(todo, requests.map(_update, todo), strict=True) if is_folder]
            todo = {child for children in requests.map(_children, folders) for child in children}


def _matches(name: str) -> list[str]:
    if storage.exists(name):
        return [name]
    if not (matches := storage.glob(name) if has_magic(name) else []):
        cause = "the pattern matches no file" if has_magic(name) else "there is no such file or folder"
        raise CorpusError(f"{name}: {cause}. Check the path.")
    return matches


@contextmanager
def _warnings_with_urls() -> Iterator[None]:
    try:
        with warnings.catch_warnings(record=True) as told:
            yield
    finally:
        for warning in told:
            warnings.warn_explicit(with_urls(str(warning.message)), warning.category, warning.filename, warning.lineno)


@contextmanager
def mirrored(patterns: Sequence[str], expand_braces: Callable[[str], list[str]]) -> Iterator[list[str]]:
    """The patterns, with paths in a mirror in place of those that are URLs."""
    if not (remote := list(filter(storage.is_remote, patterns))):
        yield list(patterns)
        return
    places = {}
    with ThreadPoolExecutor(REQUESTS) as requests:
        for pattern in remote:
            names = [pattern] if storage.exists(pattern) else expand_braces(pattern)
            places[pattern] = [place_of(url) for urls in requests.map(_matches, names) for url in urls]
    named = [place for found in places.values() for place in found]
    # Corpora in different folders have their own mirrors, so that none waits while another is indexed.
    entry = mirrors().entry(sorted({str(place.parent if place.suffix else place) for place in named}))
    root = entry.path
    with ExitStack() as stack:
        try:
            root.mkdir(parents=True, exist_ok=True)
            stack.enter_context(entry.locked())
        except OSError as error:
            raise CorpusError(
                f"{remote[0]}: it needs the cache folder {cache_folder()}, which cannot be written "
                f"({error.strerror}). Set TFAUDIO_DATA_CACHE."
            ) from None
        stack.enter_context(_warnings_with_urls())
        try:
            _mirror([root / place for place in named])
            yield [
                path
                for pattern in patterns
                for path in ([str(root / place) for place in places[pattern]] if pattern in places else [pattern])
            ]
        except CorpusError as error:
            raise CorpusError(with_urls(str(error))) from None
        except OSError as error:
            raise OSError(error.errno, error.strerror, with_urls(error.filename or remote[0])) from None


def _whole(url: str, version: storage.Version) -> Iterator[bytes]:
    size = 0
    for chunk in storage.chunks(url):
        yield chunk
        size += len(chunk)
    if size != version.size or storage.version(url) != version:
        raise CorpusError(f"{url}: it changed while it was read. Open the corpus when it is complete.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_ctime_ns


def _fetch(file: Path) -> storage.Version:
    url = with_urls(file)
    version = storage.version(url)
    _write(file, version, _whole(url, version))
    return version


def _fetch_listing(file: Path) -> None:
    """Once, as the archives that are scanned side by side may share it."""
    with _FETCHING.setdefault(file, threading.Lock()):
        if _FETCHED.get(file) != _identity(file):
            _fetch(file)
            _FETCHED[file] = _identity(file)


@contextmanager
def fetched(files: Iterable[Path]) -> Iterator[set[str]]:
    """Makes whole those of `files` that are stand-ins for other than audio. Gives their paths."""
    pattern, paths = mirror_pattern(), set()
    with ExitStack() as stack:
        for file in files:
            if pattern.match(str(file)) and not is_audio(file) and file.is_file():
                if _is_told_by_name(file) or tfrecord.is_tfrecord(file):
                    stack.callback(_write_stand_in, file, _fetch(file), str(file))
                elif file.stat().st_size > HEAD_BYTES:
                    _fetch_listing(file)
                paths.add(str(file))
        yield paths


def scan(source: Source, probe_all: Callable[[Sequence[Entry]], list[Any]]) -> tuple[list[Entry], list[Any]]:
    """The entries of a source in a mirror, with their URLs, and their probes."""
    pattern = mirror_pattern()

    def url_of(path: str) -> str:
        return pattern.sub(r"\1://", os.path.normpath(path)) if pattern.match(path) else path

    def at_origin(entry: Entry) -> Entry:
        place, problem = (pattern.sub(r"\1://", text) for text in (entry.place, entry.problem))
        features = entry.features and entry.features._replace(path=url_of(entry.features.path))
        return entry._replace(path=url_of(entry.path), place=place, problem=problem, features=features)

    with fetched(source.files) as whole:
        entries = list(source.list_entries(source))
        probes = probe_all([entry if entry.path in whole else at_origin(entry) for entry in entries])
    return list(map(at_origin, entries)), probes
