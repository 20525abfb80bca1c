"""The index that the `index` command puts beside a corpus, and that stays valid when the two are moved or copied.

There is one file for each source: a line of JSON on what it was made from, then the index, compressed. Copying changes
times, so listings are known by a digest, and archives by the sums of storage/sums.py, which lie beside the index. A
local archive is checked against these when it is opened, and one at a URL as it is read.
"""

import dataclasses
import hashlib
import json
import os
import tempfile
import zlib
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
from ..storage import sums
from . import remote, remote_scan
from .slot import INDEXES

FORMAT = 2
TRUSTED_FROM_BYTES = 1 << 22  # a smaller local file is checked even if it has its old time
MOST_INFLATION, INFLATED_SLACK_BYTES = 1000, 1 << 24
Header = dict[str, Any]


def path_of(source: Source) -> Path:
    if source.home:
        return source.home.with_name(source.home.name + INDEX_SUFFIX) / f"{source.path.name}.index"
    if source.path.is_dir():
        names = [os.path.relpath(path, source.path) for path in source.named]
        return source.path / INDEX_SUFFIX / f"{source.format}-{digest(sorted(names))[:8]}.index"
    return source.path.parent / INDEX_SUFFIX / f"{source.path.name}.index"


def _sums_path(source: Source, file: Path) -> str:
    return with_urls(path_of(source).with_name(f"{file.name}.sums"))


def _folder(source: Source) -> str:
    return with_urls(source.path if source.path.is_dir() else source.path.parent)


def _version(file: Path) -> list[int]:
    return (remote.stamp(file) or [-1, -1])[:2]


def _identity(source: Source) -> str:
    base = len(str(source.path if source.path.is_dir() else source.path.parent))
    files = [(str(file)[base:], file.stat().st_size) for file in source.files]
    return digest(
        [FORMAT, INDEXES.layout, source.format, source.context, source.options._replace(sample_rate=None), files]
    )


def _described(source: Source) -> list[Path]:
    """The files whose content the index rests on."""
    return [file for file in source.files if not is_audio(file)]


def _has_sums(source: Source, file: Path) -> bool:
    return source.is_archive and remote_scan.is_archive(file)


def _listing_digest(file: Path) -> str:
    hashed = hashlib.blake2b(digest_size=16)
    for chunk in storage.chunks(with_urls(file)):
        hashed.update(chunk)
    return hashed.hexdigest()


def _sums(file: Path, blocks: np.ndarray) -> bytes:
    if not is_mirrored(file):
        with open(file, "rb", buffering=0) as raw:
            return sums.packed(blocks, sums.sums_of(blocks, lambda at, size: os.pread(raw.fileno(), size, at), 1))
    url, version = with_urls(file), remote.version_of(file)
    if storage.serves_ranges(url):
        found = sums.sums_of(blocks, lambda at, size: storage.read(url, at, size, version), storage.REQUESTS)
        return sums.packed(blocks, found)
    with remote_scan.fetched([file]), open(file, "rb", buffering=0) as raw:
        return sums.packed(blocks, sums.sums_of(blocks, lambda at, size: os.pread(raw.fileno(), size, at), 1))


def _records_in(index: Index, path: str) -> list[tuple[int, int]]:
    records: list[tuple[int, int]] = []
    for stream in map(index.stream, ("", *index.streams)):
        rows = np.flatnonzero(stream["num_samples"] > 0)
        rows = rows[[each == path for each in stream.paths(rows)]]
        columns = zip(stream["offset"][rows].tolist(), stream["size"][rows].tolist(), strict=True)
        for record, pieces in zip(columns, stream.raw_strings("pieces", rows), strict=True):
            records += map(tuple, np.frombuffer(pieces, "<i8").reshape(-1, 2).tolist()) if pieces else [record]
    return records


def _publish(place: str, *chunks: bytes) -> None:
    with storage.Draft(place) as draft:
        draft.file.writelines(chunks)
        draft.publish()


def write(source: Source, index: Index) -> Path:
    """`index` has to be one that is not `unchecked`."""
    path, contents = path_of(source), []
    if not is_mirrored(path):
        path.parent.mkdir(exist_ok=True)
    for file in _described(source):
        if _has_sums(source, file):
            data = _sums(file, sums.blocks_around(_records_in(index, with_urls(file)), file.stat().st_size))
            _publish(_sums_path(source, file), data)
        contents.append([_version(file), sums.digest_of(data) if _has_sums(source, file) else _listing_digest(file)])
    header = {
        "identity": _identity(source),
        "contents": contents,
        "folder": _folder(source),
        "sample_rate": source.options.sample_rate,
        "has_native": bool(built_path("tfaudio_data.audio._codecs")),
    }
    with tempfile.TemporaryFile() as plain:
        index.write(plain)
        plain.seek(0)
        _publish(with_urls(path), json.dumps(header).encode() + b"\n", zlib.compress(plain.read(), 3))
    return path


def _unchecked(source: Source, header: Header) -> dict[str, list[str]] | None:
    """The archives at URLs that are yet to be checked, as `Index.unchecked`. None if a file is known to differ."""
    unchecked = {}
    for file, (version, content) in zip(_described(source), header["contents"], strict=True):
        if version == _version(file) and (is_mirrored(file) or version[0] >= TRUSTED_FROM_BYTES):
            continue
        if not _has_sums(source, file):
            is_same = _listing_digest(file) == content
        elif not is_mirrored(file):
            blocks, _ = sums.unpacked(storage.read(_sums_path(source, file)))
            is_same = sums.digest_of(_sums(file, blocks)) == content
        else:  # if it was indexed at this URL, then another version is another upload
            is_same = header["folder"] != _folder(source)
            unchecked[with_urls(file)] = [_sums_path(source, file), content]
        if not is_same:
            return None
    return unchecked


def _moved(old: str, new: str) -> tuple[str, str]:
    """The two folders without the end that they share: the tree that was moved, as far as can be told."""
    while os.path.basename(old) == os.path.basename(new) != "":
        old, new = os.path.dirname(old), os.path.dirname(new)
    return os.path.join(old, ""), os.path.join(new, "")


def _relocated(stored: Index, source: Source, old: str, new: str, copy: list[int] | None) -> Index | None:
    """With `new` in place of `old` at the start of its paths. None if the audio is not there.

    `copy` is the stamp of the source's converted copy.
    """

    def move(path: str) -> str:
        return str(source.copy) if path in stored.copies else new + path[len(old) :] if path.startswith(old) else path

    stamps = {with_urls(file): remote.stamp(file) for file in source.files if source.is_archive}
    stamps[str(source.copy)] = copy
    arrays, ends, looked_for = dict(stored.arrays), stored.ends("shard_size").tolist(), set()
    for stream in ("", *stored.streams):
        part = stored.stream(stream)
        shards, has_any = [], part["num_samples"] > 0
        for start, end in zip([0, *ends], ends, strict=False):
            paths = part.paths(np.arange(start, end)) if has_any[start:end].any() else [""] * (end - start)
            paths = [move(path) if has else "" for path, has in zip(paths, has_any[start:end].tolist(), strict=True)]
            looked_for |= set() if stream else {*paths[:1], *paths[-1:]}
            shards.append(path_columns(stream, paths, stamps))
        arrays |= {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}
    if not all(_stamps([path for path in looked_for - {""} if not stamps.get(path)])):
        return None
    watched = dict(zip(map(move, stored.watched), _stamps(list(map(move, stored.watched))), strict=True))
    if [(known or [-1])[0] for known in watched.values()] != [(known or [-1])[0] for known in stored.watched.values()]:
        return None  # a file that was bad may have been repaired
    for *_, entry in stored.deferred:
        entry["path"] = move(entry["path"])
    return dataclasses.replace(
        stored,
        arrays=arrays | pack_strings("format", [source.format.encode()] * len(ends)),
        problems=[Problem(name, place.replace(old, new), cause) for name, place, cause in stored.problems],
        notes=[note.replace(old, new) for note in stored.notes],
        watched=watched,
        tables={key: (move(table), fields) for key, (table, fields) in stored.tables.items()},
        cwd=os.getcwd() if stored.cwd else None,
        copies={str(source.copy): [with_urls(source.path), _version(source.path) + copy, source.options]}
        if copy
        else {},
    )


def _stamps(paths: list[str]) -> list[list[int] | None]:
    return list((storage.in_parallel if any(map(storage.is_remote, paths)) else map)(stamp, paths))


def _stored(source: Source) -> tuple[Header, bytes]:
    try:
        line, _, packed = storage.read(with_urls(path_of(source))).partition(b"\n")
    except storage.StorageError as error:
        if not error.is_refusal:  # as S3 answers for a missing file, unless the key may list
            raise
        raise FileNotFoundError from None
    return json.loads(line), packed


def _unpacked(packed: bytes) -> Index:
    inflater = zlib.decompressobj()
    with tempfile.NamedTemporaryFile() as plain:
        plain.write(inflater.decompress(packed, MOST_INFLATION * len(packed) + INFLATED_SLACK_BYTES))
        plain.flush()
        if not inflater.eof:
            raise ValueError("the index is cut short")
        return Index.read(Path(plain.name), mapped=False)


def _is_fit(stored: Index, header: Header, source: Source) -> bool:
    """Whether a scan with this installation and these options would give it too."""
    if any(entry["command"] for *_, entry in stored.deferred):
        return False  # commands are taken only from the files in which their user can read them
    needs_rate = stored.problems or (stored["codec"] >= Codec.PCM_INT16).any()
    if needs_rate and header["sample_rate"] != source.options.sample_rate:
        return False
    return not stored.problems or header["has_native"] == bool(built_path("tfaudio_data.audio._codecs"))


def _copy_stamp(stored: Index, source: Source) -> list[int] | None:
    """A shard at a URL is converted when it is first read, and a local one now."""
    if not stored.copies:
        return None
    if is_mirrored(source.path):
        return [next(iter(stored.copies.values()))[1][2], source.path.stat().st_mtime_ns]
    list(source.list_entries(source))
    return _version(source.copy)


def read(source: Source) -> Index | None:
    """None if there is none, or if it is not of the source as that is now."""
    with suppress(OSError, ValueError, TypeError, KeyError, IndexError, RecursionError, zlib.error):
        header, packed = _stored(source)
        if _identity(source) != header["identity"] or (unchecked := _unchecked(source, header)) is None:
            return None
        if not _is_fit(stored := _unpacked(packed), header, source):
            return None
        stored.unchecked, copy = unchecked, _copy_stamp(stored, source)
        old, new = _moved(header["folder"], _folder(source))
        for trees in ((old, new), (os.path.join(header["folder"], ""), os.path.join(_folder(source), "")), (old, old)):
            if (index := _relocated(stored, source, *trees, copy)) is not None:
                return index
    return None
