"""Opens corpora at URLs with the readers of local files.

The readers are shown a mirror of the remote folders, in the cache. A file in it is a stand-in: it has the
name, size and version of the remote file and, unless its name tells the format, its first bytes. So the cached
index is valid while the remote files are unchanged, and opening again downloads nothing. remote_scan.py fills the
stand-ins of a source that has to be indexed. The index holds the URLs.
"""

import errno
import os
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from glob import has_magic
from pathlib import Path

from .. import storage
from ..cache.folders import cache_folder, make_folder
from ..cache.mirror import is_mirrored, mirrors, place_of, with_urls
from ..cache.store import new_draft
from ..cache.store import stamp as local_stamp
from ..errors import CorpusError
from ..formats import hdf, tfrecord, webdataset
from ..formats.folder import is_audio
from ..formats.nemo_tarred import SHARDED
from ..formats.parsing.source import INDEX_SUFFIX
from ..storage import FOLDER, Listing, Version, in_parallel, sums
from .paths import expand_braces

HEAD_BYTES = 1 << 14
MANY_NAMES = 1000  # from braces, that are worth a listing before each is asked for
_ARCHIVE_SUFFIXES = (".zip", ".parquet", ".pq", *webdataset.SUFFIXES)
_VERSIONS: dict[Path, Version] = {}  # of stand-ins for other than audio, as the cache's disk may keep coarser times


def version_of(file: Path) -> Version:
    """Of what a stand-in stands for, as of the last opening."""
    return _VERSIONS.get(file) or storage.version(with_urls(file))


def stamp(path: Path) -> list[int] | None:
    if not is_mirrored(path):
        return local_stamp(path)
    return list(version_of(path)) if path.is_file() else None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Of a file in a mirror."""
    try:
        yield
    except storage.Changed:
        raise CorpusError(f"{with_urls(path)}: it changed while it was read. Open the corpus again.") from None
    except OSError as error:
        if storage.is_remote(error.filename or ""):
            raise
        raise CorpusError(
            f"{with_urls(path)}: it cannot be copied to {cache_folder()} to be indexed ({error.strerror}). "
            "Make room there, or set TFAUDIO_DATA_CACHE."
        ) from None


def write(path: Path, version: Version, start: Iterable[bytes]) -> None:
    """Replaces `path` with a file that is a hole after its `start`."""
    with writing(path), new_draft(path) as draft:
        draft.file.writelines(start)
        draft.file.truncate(version.size)
        draft.publish(version.mtime_ns, durable=False)


def is_told_by_name(path: Path) -> bool:
    is_archive = path.name.lower().endswith(_ARCHIVE_SUFFIXES) or any(f.NAME.search(path.name) for f in (hdf, tfrecord))
    return is_archive or is_audio(path)


def write_stand_in(path: Path, version: Version, original: str) -> None:
    write(path, version, [] if is_told_by_name(path) else [storage.read(original, 0, min(HEAD_BYTES, version.size))])


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


class _Look:
    """At the remote folders, for one opening. Nothing is asked twice."""

    def __init__(self) -> None:
        self._kinds: Listing = {}  # by URL
        self.listing = cache(self._listing)

    def _listing(self, url: str) -> Listing:
        found = storage.listing(url)
        self._kinds |= {f"{url}/{name}": kind for name, kind in found.items() if kind}
        return found

    def kind(self, url: str) -> Version | str | None:
        """A file's version, FOLDER, or None for what is not there."""
        if url not in self._kinds:
            try:
                self._kinds[url] = storage.version(url)
            except IsADirectoryError:
                self._kinds[url] = FOLDER
            except FileNotFoundError:
                self._kinds[url] = None
        return self._kinds[url]

    def _unless_refused(self, look: Callable[[], object]) -> bool:
        """A key or a signature may hold for the named files alone."""
        try:
            return bool(look())
        except storage.StorageError as error:
            if not error.is_refusal:
                raise
        return False

    def _matches(self, name: str) -> list[str]:
        if self._unless_refused(lambda: self.kind(name)) if has_magic(name) else self.kind(name):
            return [name]
        if not (matches := storage.glob(name, self.listing) if has_magic(name) else []):
            cause = "the pattern matches no file" if has_magic(name) else "there is no such file or folder"
            raise CorpusError(f"{name}: {cause}. Check the path.")
        return matches

    def matches(self, pattern: str) -> list[str]:
        """A path that exists stands for itself, whatever characters it holds."""
        pattern = pattern if has_magic(pattern) else pattern.rstrip("/")
        names = expand_braces(pattern)
        if names != [pattern] and self._unless_refused(lambda: self.kind(pattern)):
            return [pattern]
        if len(names) >= MANY_NAMES:
            self._unless_refused(lambda: self.listing(names[0].rpartition("/")[0]))
        return [url for urls in in_parallel(self._matches, names) for url in urls]

    def _update(self, path: Path) -> bool:
        """Makes `path` stand for what is at its URL now. Returns whether that is a folder."""
        kind = self.kind(url := with_urls(path))
        if not isinstance(kind, Version):
            if not (kind and path.is_dir()):
                _remove(path)
            if kind:
                make_folder(path)
            return bool(kind)
        if not is_audio(path):
            _VERSIONS[path] = kind
        if not path.is_file() or storage.version(str(path)) != kind:
            _remove(path)
            write_stand_in(path, kind, url)
        return False

    def _children(self, folder: Path) -> list[Path]:
        """Lists a remote folder, and takes out of the mirror what is no longer in it."""
        names = self.listing(with_urls(f"{folder}/").removesuffix("/"))
        for name in set(os.listdir(folder)).difference(names):
            _remove(folder / name)
        return [folder / name for name in names]

    def mirror(self, paths: Sequence[Path]) -> None:
        """All that is at or below `paths`, and what lies beside them, where a reader looks for listings."""
        todo, beside = set(paths), set[Path]()
        parents = {path.parent for path in paths}
        for parent in parents:
            make_folder(parent)
        parents |= {parent.parent for parent in parents if parent.name == SHARDED}

        def look_beside(parent: Path) -> None:
            self._unless_refused(lambda: beside.update([path for path in self._children(parent) if not is_audio(path)]))

        list(in_parallel(look_beside, [parent for parent in parents if not parent.name.endswith(":")]))
        todo |= {path for path in beside if path.name == SHARDED}
        list(in_parallel(lambda path: self._unless_refused(lambda: self._update(path)), beside - todo))
        while todo:
            folders = [path for path, is_folder in zip(todo, in_parallel(self._update, todo), strict=True) if is_folder]
            children = (child for each in in_parallel(self._children, folders) for child in each)
            todo = {
                child for child in children if not child.name.startswith(".") and not child.name.endswith(INDEX_SUFFIX)
            }


@contextmanager
def _warnings_with_urls() -> Iterator[None]:
    try:
        with warnings.catch_warnings(record=True) as told:
            yield
    finally:
        for warning in told:
            warnings.warn_explicit(with_urls(str(warning.message)), warning.category, warning.filename, warning.lineno)


@contextmanager
def mirror_of(patterns: Sequence[str]) -> Iterator[dict[str, list[str]]]:
    """For each pattern that is a URL, the paths in a mirror of what it names. Any other stands for itself."""
    paths = {pattern: [pattern] for pattern in patterns}
    if not (remote := list(filter(storage.is_remote, paths))):
        yield paths
        return
    look = _Look()
    with ExitStack() as stack:
        stack.enter_context(sums.checking(False))  # what an earlier opening expects may be what this one corrects
        places = [list(map(place_of, urls)) for urls in in_parallel(look.matches, remote)]
        named = [place for found in places for place in found]
        # Corpora in different folders have their own mirrors, so that none waits while another is indexed.
        entry = mirrors().entry(sorted({str(place.parent if place.suffix else place) for place in named}))
        try:
            make_folder(root := entry.path)
            stack.enter_context(entry.locked())
        except OSError as error:
            raise CorpusError(
                f"{remote[0]}: it needs the cache folder {cache_folder()}, which cannot be written "
                f"({error.strerror}). Set TFAUDIO_DATA_CACHE."
            ) from None
        stack.enter_context(_warnings_with_urls())
        try:
            look.mirror([root / place for place in named])
            yield paths | {url: [str(root / place) for place in each] for url, each in zip(remote, places, strict=True)}
        except storage.StorageError:
            raise
        except CorpusError as error:
            raise CorpusError(with_urls(str(error))) from None
        except OSError as error:
            raise OSError(error.errno or errno.EIO, error.strerror, with_urls(error.filename or remote[0])) from None
