"""NeMo's tarred sets: audio_0.tar, audio_1.tar, ... with nothing but audio, and a manifest beside them.

A row's `audio_filepath` is the name of a member, and `shard_id` the number of its tar. Rows that share a file say
NAME-sub1.EXT, NAME-sub2.EXT, which are no members. The rows are in sharded_manifests/manifest_N.json for each tar,
and all together in tarred_audio_manifest.json. A manifest that is named with tars takes the place of those beside
them. The members may have another suffix than the rows, as `--force_codec` leaves them.
"""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ..errors import CorpusError
from .parsing.json_rows import json_lines
from .parsing.lines import read_head
from .parsing.names import ByName
from .parsing.rows import RowReader
from .parsing.source import Entry, Source, suffix_of
from .parsing.tar import open_tar

MANIFEST, SHARDED = "tarred_audio_manifest.json", "sharded_manifests"
_TAR = re.compile(r"audio_(\d{1,9})\.tar")
_VERSION = re.compile(r"tarred_audio_manifest_version_(\d{1,9})\.json")
_SHARD_KEY = re.compile(r'"shard_id\s*"', re.IGNORECASE)
Rows = list[tuple[str, dict[str, Any] | str]]


def _tars(folder: Path) -> dict[int, Path]:
    matches = filter(None, map(_TAR.fullmatch, os.listdir(folder)))
    return dict(sorted((int(match[1]), folder / match[0]) for match in matches))


def _latest_manifest(folder: Path) -> Path:
    """Each time that a set is extended, it gets a further one with all its rows."""
    matches = filter(None, map(_VERSION.fullmatch, os.listdir(folder)))
    return folder / max(((int(match[1]), match[0]) for match in matches), default=(0, MANIFEST))[1]


def _manifest_of(tar: Path, whole: Path) -> Path | None:
    match = _TAR.fullmatch(tar.name)
    return next(
        filter(Path.is_file, (tar.parent / SHARDED / f"manifest_{match[1]}.json", whole) if match else ()), None
    )


def _is_listing(path: Path) -> bool:
    if suffix_of(path) not in (".json", ".jsonl"):
        return False
    if path.parent.name == SHARDED or path.name == MANIFEST:
        return suffix_of(path) == ".json"
    return path.is_file() and bool(_SHARD_KEY.search(read_head(path)))


def _home(path: Path) -> Path:
    """The folder of the set that a manifest or a folder is part of."""
    if path.parent.name == SHARDED:
        return path.parent.parent
    return path if path.is_dir() and path.name != SHARDED else path.parent


def _number(manifest: Path) -> int | None:
    """Of the one tar that it is about."""
    match = re.fullmatch(r"manifest_(\d+)\.json", manifest.name)
    return int(match[1]) if match else None


def _folders_of(manifests: list[Path], folders: list[Path]) -> dict[Path, Path]:
    """That of the tars for each manifest. Those from elsewhere go with the named `folders` that have none, in order."""
    homes = {manifest: _home(manifest) for manifest in manifests}
    free = [folder for folder in folders if folder not in homes.values()]
    strangers = [each for each, home in homes.items() if home not in folders and (free or not _tars(home))]
    sets = list(dict.fromkeys(each if _number(each) is None else each.parent for each in strangers))
    if sets and len(sets) != len(free) and folders:
        raise CorpusError(
            f"{strangers[0]}: it is not clear which tars it lists. Open each with its own tars, and add the corpora."
        )
    return homes | {
        each: free[sets.index(each if _number(each) is None else each.parent)] for each in strangers if free
    }


def _shards(paths: list[Path], folders: Container[Path]) -> dict[Path, tuple[Path, list[Path]]]:
    """Each tar that the paths stand for, with its manifest and the paths that led to it."""
    named: dict[Path, dict[Path, list[Path]]] = defaultdict(dict)  # by folder
    for path in paths:
        for tar in _tars(_home(path)).values() if path in folders else [path] * bool(_TAR.fullmatch(path.name)):
            named[tar.parent].setdefault(tar, []).append(path)
    found: dict[Path, tuple[Path, list[Path]]] = {}
    manifests = sorted(filter(_is_listing, paths), key=lambda path: path.parent.name == SHARDED)
    for manifest, folder in _folders_of(manifests, list(named)).items():
        number = _number(manifest)
        own = (named.get(folder) or _tars(folder).values()) if number is None else [folder / f"audio_{number}.tar"]
        for tar in own:
            first, by = found.setdefault(tar, (manifest, named.get(folder, {}).get(tar, [])))
            if first != manifest and not (first.name == MANIFEST and manifest.parent.name == SHARDED):
                raise CorpusError(f"{tar}: both {first} and {manifest} list its audio. Name one of them.")
            by.append(manifest)
    latest = cache(_latest_manifest)
    for tar, by in (pair for tars in named.values() for pair in tars.items() if pair[0] not in found):
        whole = latest(tar.parent)
        if beside := whole if by[0] in folders and whole.is_file() else _manifest_of(tar, whole):
            found[tar] = beside, by
    order = {tar: place for place, tar in enumerate(tar for tars in named.values() for tar in tars)}
    return dict(sorted(found.items(), key=lambda pair: order.get(pair[0], 0)))


def find_sources(paths: list[Path], folders: Container[Path]) -> Iterator[Source]:
    if not (found := _shards(paths, folders)):
        return
    extras = [path for path in paths if re.fullmatch(r"metadata(_version_\d+)?\.yaml", path.name)]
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
    if _number(manifest) is not None:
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
        members = ByName({member.name: member for member in tar.members})
    by_stem = ByName({os.path.splitext(name)[0]: member for name, member in members.items()})
    read, entries = RowReader(source.options, lambda written: (written, False), may_be_nemo=True), []
    for place, row in _rows(*source.files):
        if (entry := Entry("", "", place=place, problem=row) if isinstance(row, str) else read(row, place)) is None:
            continue
        if entry.path:
            stem, suffix = os.path.splitext(entry.path)
            first = re.sub(r"-sub\d+$", "", stem)
            member = (
                members.find(entry.path) or members.find(first + suffix) or by_stem.find(stem) or by_stem.find(first)
            )
            fields = {name: value for name, value in (entry.fields or {}).items() if name.strip().lower() != "shard_id"}
            if member is None:
                entry = entry._replace(
                    problem=f"is not in the tar, which is cut short or from another set ({entry.path})"
                )
            else:
                entry = entry._replace(offset=member.offset, size=member.size)
            entry = entry._replace(id=entry.id or stem, path=str(source.path), fields=fields)
        entries.append(entry)
    return entries
