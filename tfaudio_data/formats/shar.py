"""Lhotse Shar: a folder with cuts.000000.jsonl.gz for each shard, and a file for each of its fields.

recording.000000.tar has two members per cut, in the order of the cuts: the audio `<id>.<suffix>`, then `<id>.json`.
The audio is the cut's own span and channels. Its rate is taken from the audio, as the cuts file keeps the old one
when Lhotse writes Opus. features.000000.tar and the tars of custom fields hold .npy or lilcom arrays in the same
way, or further audio; a custom field's .jsonl.gz has a line for each cut.
"""

import math
import os
import re
from collections.abc import Container, Iterator
from contextlib import ExitStack
from pathlib import Path

from ..errors import CorpusError
from ..index.names import name_key
from . import lhotse
from .lhotse import Row
from .parsing.arrays import (
    MAX_FLOATS_IN_FIELD,
    NPY_HEADER_BYTES,
    load_lilcom,
    load_npy,
    npy_features,
    npy_header,
    parse_frame_shift,
)
from .parsing.json_rows import json_lines, parse_object
from .parsing.names import names_audio
from .parsing.source import Entry, Features, Source
from .parsing.tar import Member, Tar, open_tar

_FILE = re.compile(r"([^.]+)((?:\.\d+)?)\.(?:tar|jsonl|jsonl\.gz)(\.idx)?")
_MAIN = ("recording", "features")
Shards = dict[str, dict[str, Path]]


def _shards_in(folder: Path) -> Shards:
    """The files by the shard's number, such as ".000003" or "", and by field. Empty unless it is a Shar folder."""
    shards: Shards = {}
    names = os.listdir(folder)
    if not any(name.startswith(_MAIN) for name in names):
        return {}
    for match in filter(None, map(_FILE.fullmatch, sorted(names))):
        if not match[3] and (match[1] not in _MAIN or match[0].endswith(".tar")):
            shards.setdefault(match[2], {})[match[1]] = folder / match[0]
    if not any(name in files for files in shards.values() for name in _MAIN):
        return {}
    if "recording" not in shards.get("", ()) and "features" not in shards.get("", ()):
        shards.pop("", None)
    return {number: files for number, files in shards.items() if files.keys() & {"cuts", *_MAIN}}


def find_sources(paths: list[Path], folders: Container[Path]) -> Iterator[Source]:
    found: dict[Path, Shards] = {}
    named: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        match, is_folder = _FILE.fullmatch(path.name), path in folders
        if match or is_folder:
            folder = path if is_folder else path.parent
            if folder not in found:
                found[folder] = _shards_in(folder)
            for number in found[folder].keys() & {match[2]} if match and not is_folder else found[folder]:
                named.setdefault((folder, number), []).append(path)
    for (folder, number), by in named.items():
        shards, files = found[folder], found[folder][number]
        for name in ("cuts", *_MAIN):
            if name not in files and (name == "cuts" or any(name in others for others in shards.values())):
                missing = folder / f"{name}{number}.{'jsonl.gz' if name == 'cuts' else 'tar'}"
                raise CorpusError(f"{missing}: the file is missing. Each Shar shard needs its cuts and its fields.")
        main = files.get("recording") or files["features"]
        rest = [file for name, file in files.items() if name != "cuts" and file != main]
        yield Source(main, (main, files["cuts"], *rest), tuple(by), list_entries, True, "shar", home=folder)


def _features(tar: Tar, member: Member, description: Member, cut: Row) -> Features:
    stored = cut.get("features") or parse_object(tar.read(description).decode(errors="replace"))
    if member.name.endswith(".npy"):
        head = tar.read(member, NPY_HEADER_BYTES)
        return npy_features(tar.path, member.offset, member.size, head, stored.get("frame_shift"))
    # The cut may describe the features of a longer one; the tar's own description has the shape that is stored.
    stored = parse_object(tar.read(description).decode(errors="replace"))
    shape = int(stored["num_frames"]), int(stored["num_features"])
    shift = parse_frame_shift(stored.get("frame_shift"))
    return Features(tar.path, *shape, shift, member.offset, member.size, recipe={"kind": "lilcom"})


def _custom(name: str, tar: Tar, member: Member) -> Row:
    """Integers and small arrays become fields. Large ones are passed over."""
    if member.name.endswith(".npy"):
        header = npy_header(tar.read(member, NPY_HEADER_BYTES))
        if header.dtype.kind != "f" or math.prod(header.shape) <= MAX_FLOATS_IN_FIELD:
            return {name: load_npy(tar.read(member)).tolist()}
    elif member.name.endswith(".llc") and member.size <= MAX_FLOATS_IN_FIELD:
        return {name: load_lilcom(tar.read(member)).tolist()}
    return {}


def _with_member(entry: Entry, name: str, tar: Tar, number: int, cut: Row) -> Entry:
    member, description = tar.members[2 * number : 2 * number + 2]
    stem, _, suffix = member.name.rpartition(".")
    if stem != entry.id and name_key(stem) != name_key(entry.id):
        raise ValueError(f"is not what the tar holds at its place ({member.name})")
    if suffix == "nodata":
        return entry
    if name == "recording":
        return entry._replace(path=tar.path, offset=member.offset, size=member.size)
    if name == "features":
        return entry._replace(features=_features(tar, member, description, cut))
    others = tuple(each for each in entry.left_out if each != name)
    if suffix == "original" or names_audio(member.name):
        partner = Entry(entry.id, tar.path, offset=member.offset, size=member.size)
        return entry._replace(audio_fields=(entry.audio_fields or {}) | {name: partner}, left_out=others)
    if values := _custom(name, tar, member):
        return entry._replace(fields=(entry.fields or {}) | values, left_out=others)
    return entry._replace(left_out=(*others, name))


def _check_counts(cuts: Path, rows: list[tuple[str, Row | str]], counts: dict[Path, float]) -> None:
    for file, count in counts.items():
        if count != len(rows):
            for place, row in rows:
                if isinstance(row, str):
                    raise CorpusError(f"{place}: it {row}. Keep one cut on each line.")
            raise CorpusError(
                f"{file}: it has entries for {count:g} cuts, but {cuts.name} has {len(rows)}. "
                "One of them is cut short or from another set; copy both again."
            )


def list_entries(source: Source) -> list[Entry]:
    cuts = source.files[1]
    files = {file.name.partition(".")[0]: file for file in source.files if file != cuts}
    rows = list(json_lines(cuts))
    lists = {name: [row for _, row in json_lines(file)] for name, file in files.items() if file.suffix != ".tar"}
    numbers = {place: number for number, (place, _) in enumerate(rows)}
    places = lhotse.Places(source, lambda: (row for _, row in rows if isinstance(row, dict)))

    def convert(cut: Row, place: str) -> Entry:
        entry, number = lhotse.described(cut, place), numbers[place]
        fields = entry.fields or {}
        for name, values in lists.items():
            if not isinstance(row := values[number], dict) or str(row.get("cut_id")) != entry.id:
                raise ValueError(f"is not what {files[name].name} holds at its place")
            fields |= {name: row[name]} if row.get(name) is not None else {}
        origins = (("", place), *((name, f"{files[name]}, entry {number + 1}") for name in lists))
        entry = entry._replace(fields=fields, origins=origins)
        for name, tar in tars.items():
            entry = _with_member(entry, name, tar, number, cut)
        entry = entry if entry.features else lhotse.with_features(entry, cut, places)
        if entry.path:
            return lhotse.from_its_start(entry, cut)._replace(place="", other_length=source.options.other_length)
        # The audio was left where it is. Shar sets each cut's start to 0, so only whole recordings can be found.
        if "recording" not in tars and cut.get("recording", {}).get("duration", -1) == cut.get("duration"):
            located = lhotse.with_recording(entry, cut, places)
            if not entry.features or places.locator("recording").exists(located.path):
                return located
        if not entry.features:
            raise ValueError("has no audio in this shard")
        return lhotse.from_its_start(entry, cut).without_audio((cut.get("features") or {}).get("sampling_rate"))

    with ExitStack() as stack:
        tars = {n: stack.enter_context(open_tar(f, needs_end=False)) for n, f in files.items() if n not in lists}
        counts = {files[name]: len(tar.members) / 2 for name, tar in tars.items()}
        _check_counts(cuts, rows, counts | {files[name]: len(values) for name, values in lists.items()})
        return list(lhotse.entries_of(iter(rows), convert))
