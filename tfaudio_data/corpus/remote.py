"""Opens corpora at URLs with the readers of local files.

The readers are shown a mirror of the remote folders, in the cache. A file in it is a stand-in: it has the
name, size and time of the remote file and enough of its two ends to tell the format. So the cached index is
valid while the remote files are unchanged, and opening again downloads nothing. To be indexed, a source's
files are fetched whole for as long as that takes. The index holds the URLs.
"""

import os
import posixpath
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from glob import has_magic
from pathlib import Path
from typing import Any

import filelock

from .. import storage
from ..errors import CorpusError
from ..formats.folder import is_audio
from ..formats.source import Entry, Source
from .cache import cache_folder, digest
from .cache import stamp as local_stamp

LAYOUT = 1
END_BYTES = 1 << 16
REQUESTS = 16  # at a time
_NO_HOST = "%"  # as in hdfs:///path


def _mirrors() -> Path:
    return cache_folder().resolve() / f"remote-{LAYOUT}"


def _mirror_pattern() -> re.Pattern[str]:
    return re.compile(re.escape(str(_mirrors())) + rf"/[0-9a-f]{{32}}/([^/]+):/(?:{_NO_HOST}(?=/))?")


def is_mirrored(path: str | Path) -> bool:
    return bool(_mirror_pattern().match(str(path)))


def with_urls(text: str | Path) -> str:
    """`text`, with the URL in place of each path in a mirror."""
    return _mirror_pattern().sub(r"\1://", str(text))


def stamp(path: Path) -> list[int] | None:
    return storage.stamp(with_urls(path)) if is_mirrored(path) else local_stamp(path)


def _place(url: str) -> Path:
    """Below a mirror's root."""
    scheme, _, rest = url.partition("://")
    return Path(f"{scheme}:", posixpath.normpath("/" + _NO_HOST * rest.startswith("/") + rest).lstrip("/"))


def _write(path: Path, version: storage.Version, parts: Iterable[tuple[int, bytes]]) -> None:
    """Replaces `path` with a file that is empty but for the `parts`, each at its offset."""
    partial = path.with_name(f".{digest(path.name)}.partial")
    try:
        with open(partial, "wb") as file:
            file.truncate(version.size)
            for offset, data in parts:
                file.seek(offset)
                file.write(data)
        os.utime(partial, ns=(version.mtime_ns, version.mtime_ns))
        partial.replace(path)
    except OSError as error:
        if storage.is_remote(error.filename or ""):
            raise
        raise CorpusError(
            f"{with_urls(path)}: it cannot be copied to {cache_folder()} to be indexed ({error.strerror}). "
            "Make room there, or set TFAUDIO_DATA_CACHE."
        ) from None
    finally:
        partial.unlink(missing_ok=True)


def _write_stand_in(path: Path, version: storage.Version, content: str) -> None:
    offsets = () if is_audio(path) else {0, max(0, version.size - END_BYTES)}
    _write(path, version, ((offset, storage.read(content, offset, END_BYTES)) for offset in offsets))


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
    for parent in {path.parent for path in paths if not is_audio(path)}:
        with suppress(OSError):  # some storage gives files but no listings
            beside |= {child for child in _children(parent) if not is_audio(child)}
    with ThreadPoolExecutor(REQUESTS) as requests:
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
def mirrored(patterns: Sequence[str], expand_braces: Callable[[str], list[str]]) -> Iterator[list[str]]:
    """The patterns, with paths in a mirror in place of those that are URLs."""
    if not (remote := list(filter(storage.is_remote, patterns))):
        yield list(patterns)
        return
    places = {}
    with ThreadPoolExecutor(REQUESTS) as requests:
        for pattern in remote:
            names = [pattern] if storage.exists(pattern) else expand_braces(pattern)
            places[pattern] = [_place(url) for urls in requests.map(_matches, names) for url in urls]
    named = [place for found in places.values() for place in found]
    # Corpora in different folders have their own mirrors, so that none waits while another is indexed.
    root = _mirrors() / digest(sorted({str(place.parent if place.suffix else place) for place in named}))
    with ExitStack() as stack:
        try:
            root.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(root.with_suffix(".lock")))
        except OSError as error:
            raise CorpusError(
                f"{remote[0]}: it needs the cache folder {cache_folder()}, which cannot be written "
                f"({error.strerror}). Set TFAUDIO_DATA_CACHE."
            ) from None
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


def _whole(url: str, version: storage.Version) -> Iterator[tuple[int, bytes]]:
    offset = 0
    for chunk in storage.chunks(url):
        yield offset, chunk
        offset += len(chunk)
    if offset != version.size or storage.version(url) != version:
        raise CorpusError(f"{url}: it changed while it was read. Open the corpus when it is complete.")


@contextmanager
def fetched(files: Iterable[Path]) -> Iterator[set[str]]:
    """Makes whole, for a while, those of `files` that are stand-ins for other than audio. Gives their paths."""
    pattern, paths = _mirror_pattern(), set()
    with ExitStack() as stack:
        for file in files:
            if pattern.match(str(file)) and not is_audio(file) and file.is_file():
                url = with_urls(file)
                version = storage.version(url)
                _write(file, version, _whole(url, version))
                stack.callback(_write_stand_in, file, version, str(file))
                paths.add(str(file))
        yield paths


def scan(source: Source, probe_all: Callable[[Sequence[Entry]], list[Any]]) -> tuple[list[Entry], list[Any]]:
    """The entries of any source, with URLs for what is remote, and their probes."""
    pattern = _mirror_pattern()
    if not any(pattern.match(str(file)) for file in source.files):
        entries = source.list_entries(source)
        return entries, probe_all(entries)

    def at_origin(entry: Entry) -> Entry:
        path = pattern.sub(r"\1://", os.path.normpath(entry.path)) if pattern.match(entry.path) else entry.path
        return entry._replace(
            path=path, place=pattern.sub(r"\1://", entry.place), problem=pattern.sub(r"\1://", entry.problem)
        )

    with fetched(source.files) as whole:
        entries = source.list_entries(source)
        probes = probe_all([entry if entry.path in whole else at_origin(entry) for entry in entries])
    return list(map(at_origin, entries)), probes
