"""NeMo's tarred sets: audio_0.tar, audio_1.tar, ... with nothing but audio, and a manifest beside them.

A row's `audio_filepath` is the name of a member, and `shard_id` the number of its tar. Rows that share a file say
NAME-sub1.EXT, NAME-sub2.EXT, which are no members. The rows are in sharded_manifests/manifest_N.json for each tar,
and all together in tarred_audio_manifest.json.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import CorpusError
from .parsing.json_rows import json_lines
from .parsing.lines import read_head
from .parsing.rows import RowReader
from .parsing.source import Entry, Source, suffix_of
from .parsing.tar import open_tar

MANIFEST, SHARDED = "tarred_audio_manifest.json", "sharded_manifests"
_TAR = re.compile(r"audio_(\d{1,9})\.tar")
Rows = list[tuple[str, dict[str, Any] | str]]


def _tars(folder: Path) -> dict[int, Path]:
    return dict(sorted((int(match[1]), file) for file in folder.iterdir() if (match := _TAR.fullmatch(file.name))))


def _manifest_of(tar: Path) -> Path | None:
    match = _TAR.fullmatch(tar.name)
    candidates = (tar.parent / SHARDED / f"manifest_{match[1]}.json", tar.parent / MANIFEST) if match else ()
    return next(filter(Path.is_file, candidates), None)


def _shards(path: Path) -> list[tuple[Path, Path]]:
    """The tars that a path stands for, each with its manifest."""
    if path.is_dir():
        folder = path.parent if path.name == SHARDED else path
        if not (folder / MANIFEST).is_file():
            return [(tar, manifest) for tar in _tars(folder).values() if (manifest := _manifest_of(tar))]
        path = folder / MANIFEST
    if manifest := _manifest_of(path):
        return [(path, manifest)]
    if path.parent.name == SHARDED and (match := re.fullmatch(r"manifest_(\d+)\.json", path.name)):
        return [(path.parent.with_name(f"audio_{match[1]}.tar"), path)]
    if suffix_of(path) in (".json", ".jsonl") and re.search(r'"shard_id\s*"', read_head(path), re.IGNORECASE):
        return [(tar, path) for tar in _tars(path.parent).values()]
    return []


def find_sources(paths: list[Path]) -> Iterator[Source]:
    found: dict[Path, tuple[Path, list[Path]]] = {}
    for path in paths:
        for tar, manifest in _shards(path):
            found.setdefault(tar, (manifest, []))[1].append(path)
    extras = [path for path in paths if path.name == "metadata.yaml"]
    tars = {folder: _tars(folder) for folder in {tar.parent for tar in found}}
    present = {folder: str(list(numbers)) for folder, numbers in tars.items()}
    for tar, (manifest, named) in found.items():
        is_first = tar == next(iter(tars[tar.parent].values()), None)
        if not tar.is_file():
            raise CorpusError(f"{tar}: the file is missing, but {manifest.name} lists its audio. Copy it again.")
        named += [path for path in extras if path.parent == tar.parent]
        context = present[tar.parent] * is_first
        yield Source(tar, (tar, manifest), tuple(named), list_entries, True, "nemo_tarred", context=context)


@lru_cache(1)  # the tars of a set come one after the other
def _rows_by_shard(manifest: Path, _version: tuple[int, int]) -> dict[str, Rows]:
    rows: dict[str, Rows] = defaultdict(list)
    for place, row in json_lines(manifest):
        shard = (
            next((v for k, v in row.items() if k.strip().lower() == "shard_id"), "") if isinstance(row, dict) else ""
        )
        rows[str(shard).strip().removesuffix(".0")].append((place, row))
    return rows


def _rows(tar: Path, manifest: Path) -> Rows:
    if manifest.parent.name == SHARDED:
        return list(json_lines(manifest))
    status, tars = manifest.stat(), _tars(tar.parent)
    rows = _rows_by_shard(manifest, (status.st_size, status.st_mtime_ns))
    number = next(number for number, path in tars.items() if path == tar)
    # The first tar reports the rows that belong to none.
    strays = [shard for shard in rows if not (shard.isdecimal() and int(shard) in tars)] * (number == min(tars))
    causes = {shard: f"is in audio_{shard}.tar, which is missing" if shard else 'has no "shard_id"' for shard in strays}
    lost = [(place, row if isinstance(row, str) else causes[shard]) for shard in strays for place, row in rows[shard]]
    return [*rows.get(str(number), []), *lost]


def list_entries(source: Source) -> list[Entry]:
    with open_tar(source.path, needs_end=False) as tar:
        members = {member.name: member for member in tar.members}
    read, entries = RowReader(source, lambda written: (written, False), is_nemo=True), []
    for place, row in _rows(*source.files):
        entry = Entry("", "", place=place, problem=row) if isinstance(row, str) else read(row, place)
        if entry.path:
            stem, suffix = os.path.splitext(entry.path)
            member = members.get(entry.path) or members.get(re.sub(r"-sub\d+$", "", stem) + suffix)
            (entry.fields or {}).pop("shard_id", None)
            if member is None:
                entry = entry._replace(
                    problem=f"is not in the tar, which is cut short or from another set ({entry.path})"
                )
            else:
                entry = entry._replace(offset=member.offset, size=member.size)
            entry = entry._replace(id=entry.id or stem, path=str(source.path))
        entries.append(entry)
    return entries
