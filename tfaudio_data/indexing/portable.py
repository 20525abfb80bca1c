"""The index that the `index` command puts beside a corpus, and that stays valid when the two are moved or copied.

There is one file for each source: a line of JSON on what it was made from, then the index. Copying changes times,
so the source's files are known by their sizes and by a digest of their content; of a large archive, by a sample of it.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .. import storage
from ..audio.codecs import Codec
from ..audio.libraries import built_path
from ..cache.mirror import is_mirrored, with_urls
from ..cache.store import digest, stamp
from ..errors import Problem
from ..formats.folder import is_audio
from ..formats.parsing.source import INDEX_SUFFIX, Source
from ..index.columns import pack_strings
from ..index.index import Index
from ..index.streams import path_columns
from . import remote
from .slot import INDEXES

WHOLE_BELOW_BYTES = 1 << 22
END_BYTES, SAMPLE_BYTES, SAMPLES = 1 << 16, 1 << 12, 30


def path_of(source: Source) -> Path:
    if source.home:
        return source.home.with_name(source.home.name + INDEX_SUFFIX) / f"{source.path.name}.index"
    if source.path.is_dir():
        names = [os.path.relpath(path, source.path) for path in source.named]
        return source.path / INDEX_SUFFIX / f"{source.format}-{digest(sorted(names))[:8]}.index"
    return source.path.parent / INDEX_SUFFIX / f"{source.path.name}.index"


def _folder(source: Source) -> str:
    return with_urls(source.path if source.path.is_dir() else source.path.parent)


def _content(file: Path, is_archive: bool) -> list[Any]:
    size, url = file.stat().st_size, with_urls(file)
    if is_audio(file):
        return [size]
    hashed = hashlib.blake2b(digest_size=16)
    if size < WHOLE_BELOW_BYTES or not is_archive:
        for chunk in storage.chunks(url):
            hashed.update(chunk)
    else:
        middle = [(size // (SAMPLES + 1) * (i + 1), SAMPLE_BYTES) for i in range(SAMPLES)]
        for offset, count in [(0, END_BYTES), *middle, (size - END_BYTES, END_BYTES)]:
            hashed.update(storage.read(url, offset, count))
    return [size, hashed.hexdigest()]


def _identity(source: Source) -> str:
    base = len(str(source.path if source.path.is_dir() else source.path.parent))
    files = [(str(file)[base:], _content(file, source.is_archive and file.suffix != ".gz")) for file in source.files]
    return digest([INDEXES.layout, source.format, source.context, source.options._replace(sample_rate=None), files])


def _times(source: Source) -> str:
    return digest([file.stat().st_mtime_ns for file in source.files])


def write(source: Source, index: Index) -> Path:
    path = path_of(source)
    path.parent.mkdir(exist_ok=True)
    with storage.Draft(path) as draft:
        written_ns = os.fstat(draft.file.fileno()).st_mtime_ns
        header = {
            "identity": _identity(source),
            "folder": _folder(source),
            "sample_rate": source.options.sample_rate,
            "has_native": bool(built_path("tfaudio_data.audio._codecs")),
            "times": _times(source),
            "written_ns": written_ns,
        }
        draft.file.write(json.dumps(header).encode() + b"\n")
        index.write(draft.file)
        draft.publish(written_ns)
    if is_mirrored(path):
        storage.upload(str(path), with_urls(path))
    return path


def _moved(old: str, new: str) -> tuple[str, str]:
    """The two folders without the end that they share: the tree that was moved, as far as can be told."""
    while os.path.basename(old) == os.path.basename(new) != "":
        old, new = os.path.dirname(old), os.path.dirname(new)
    return os.path.join(old, ""), os.path.join(new, "")


def _relocated(stored: Index, source: Source, old: str, new: str) -> Index | None:
    """With `new` in place of `old` at the start of its paths. None if the audio is not there."""

    def move(path: str) -> str:
        return str(source.copy) if path in stored.copies else new + path[len(old) :] if path.startswith(old) else path

    archives = [*source.files, source.copy] if source.is_archive else []
    stamps = {with_urls(file): remote.stamp(file) for file in archives}
    arrays, ends = dict(stored.arrays), stored.ends("shard_size").tolist()
    for stream in ("", *stored.streams):
        part = stored.stream(stream)
        shards, has_any = [], part["num_samples"] > 0
        for start, end in zip([0, *ends], ends, strict=False):
            paths = part.paths(np.arange(start, end)) if has_any[start:end].any() else [""] * (end - start)
            paths = [move(path) if has else "" for path, has in zip(paths, has_any[start:end].tolist(), strict=True)]
            if not stream and any(path and stamp(path) is None for path in {*paths[:1], *paths[-1:]}):
                return None
            shards.append(path_columns(stream, paths, stamps))
        arrays |= {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}
    watched = {move(path): stamp(move(path)) for path in stored.watched}
    if [(known or [-1])[0] for known in watched.values()] != [(known or [-1])[0] for known in stored.watched.values()]:
        return None  # a file that was bad may have been repaired
    for *_, entry in stored.deferred:
        entry["path"] = move(entry["path"])
    problems = [Problem(name, place.replace(old, new), cause) for name, place, cause in stored.problems]
    notes = [note.replace(old, new) for note in stored.notes]
    return Index(arrays | pack_strings("format", [source.format.encode()] * len(ends)), problems, notes, watched,
                 os.getcwd() if stored.cwd else None, deferred=stored.deferred)  # fmt: skip


def read(source: Source) -> Index | None:
    """None if there is none, or if it is not of the source as that is now."""
    path = path_of(source)
    with suppress(OSError, ValueError, TypeError, KeyError, IndexError, RecursionError):
        if is_mirrored(path):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(storage.read(with_urls(path)))
        with open(path, "rb") as file:
            header, written_ns = json.loads(file.readline()), os.fstat(file.fileno()).st_mtime_ns
            skip_bytes = file.tell()
        # While the index has its own time, so have the files, unless they were edited.
        edited = written_ns == header["written_ns"] and _times(source) != header["times"]
        if (edited and _folder(source) == header["folder"]) or _identity(source) != header["identity"]:
            return None
        stored = Index.read(path, mapped=False, skip_bytes=skip_bytes)
        if any(entry["command"] for *_, entry in stored.deferred):
            return None  # commands are taken only from the files in which their user can read them
        needs_rate = stored.problems or (stored["codec"] >= Codec.PCM_INT16).any()
        if needs_rate and header["sample_rate"] != source.options.sample_rate:
            return None
        if header["has_native"] != bool(built_path("tfaudio_data.audio._codecs")) and stored.problems:
            return None
        if stored.copies:
            with remote.fetched(source.files):
                list(source.list_entries(source))
        old, new = _moved(header["folder"], _folder(source))
        for trees in ((old, new), (os.path.join(header["folder"], ""), os.path.join(_folder(source), "")), (old, old)):
            if (index := _relocated(stored, source, *trees)) is not None:
                return index
    return None
