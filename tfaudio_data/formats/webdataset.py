"""WebDataset: tar files, perhaps compressed, in which the members that follow each other with one key are a sample.

The key runs to the first dot of the last part of a member's name, and the rest is the field: `v1.0/a.speaker.cls`.
Text, JSON, classes and .npy arrays are read, also with .gz after their names, and a further member of audio is an
audio field. Pickles, and all else, are passed over unopened.
"""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ..audio.codecs import RAW_CODECS
from ..audio.limits import AudioError
from ..audio.stored import read_stored
from .parsing.arrays import MAX_FLOATS_IN_FIELD, NPY_HEADER_BYTES, load_npy, npy_features, npy_header
from .parsing.copies import Copy
from .parsing.fields import NAMES, described, find_roles
from .parsing.limits import check_nesting
from .parsing.names import AUDIO_SUFFIXES
from .parsing.scales import Scale, with_scale
from .parsing.source import NEEDS_RATE, Entry, Features, Raw, Source
from .parsing.tar import Member, Tar, is_gzipped, open_tar
from .parsing.values import decode_text

SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_TEXTS = ("txt", "text", "transcript")
_NUMBERS = ("cls", "cls2", "class", "count", "index", "inx", "id")
_PICKLES = ("pkl", "pickle", "pyd", "pth", "pt")
_is_meta = re.compile(r"__[^/]*__(/|$)").match
_BLOCK_BYTES = 1 << 20
Sample = dict[str, Member]


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if path.name.lower().endswith(SUFFIXES) and not os.path.isdir(path):
            yield Source(path, (path,), (path,), list_entries, True, "webdataset")


def _key_and_field(member: Member) -> tuple[str, str]:
    folder, slash, name = member.name.rpartition("/")
    stem, _, field = name.partition(".")
    return folder + slash + stem, field[:-3] if field[-3:].lower() == ".gz" else field


@lru_cache(1024)
def _is_audio(field: str) -> bool:
    return (suffix := "." + field.rpartition(".")[2].lower()) in AUDIO_SUFFIXES or suffix == ".audio"


@lru_cache(1024)
def _is_pickle(field: str) -> bool:
    return field.rpartition(".")[2] in _PICKLES


@lru_cache(1024)  # most samples have the same fields
def _audio_stems(*fields: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(field.rpartition(".")[0] for field in fields if _is_audio(field)))


def _samples(members: list[Member], wanted: str) -> Iterator[tuple[str, list[tuple[str, Member]]]]:
    """Members of one key are gathered even if they lie apart, as they do in a tar that was not sorted."""
    named = [(*_key_and_field(member), member) for member in members if not _is_meta(member.name)]
    samples: list[tuple[str, list[tuple[str, Member]]]] = []
    latest: dict[str, list[tuple[str, Member]]] = {}
    for key, run in groupby((each for each in named if each[1] and each[0][-1:] not in "/"), lambda each: each[0]):
        fields = [(field, member) for _, field, member in run]
        if key in latest and not {field for field, _ in fields} & {field for field, _ in latest[key]}:
            latest[key] += fields
        else:
            samples.append((key, latest.setdefault(key, fields) if key not in latest else fields))
    # The writer lets keys such as "a.1" and "a.2" pass. Their members then all start alike. But words that recur in
    # most samples, such as "noisy" and "clean", name their audio.
    all_stems = [_audio_stems(*[field for field, _ in fields]) for _, fields in samples]
    counts = Counter(stem.lower() for stems in all_stems if len(stems) > 1 for stem in stems)
    names = {stem for stem, count in counts.items() if 2 * count > len(samples) and re.fullmatch("[a-z_]{3,}", stem)}
    names |= {wanted.lower(), wanted.lower().rpartition(".")[0]} - {""}
    for (key, fields), stems in zip(samples, all_stems, strict=True):
        if stems == ("",) or not names.isdisjoint(map(str.lower, stems)):
            yield key, fields
            continue
        owners = [max((stem for stem in stems if f.startswith(f"{stem}.")), key=len, default="") for f, _ in fields]
        if stems and (all(owners) or (len(stems) > 1 and "" in stems and min(Counter(owners).values()) > 1)):
            for stem in stems:
                own = [(f.removeprefix(f"{stem}."), m) for (f, m), o in zip(fields, owners, strict=True) if o == stem]
                yield f"{key}.{stem}" if stem else key, own
        else:
            yield key, fields


def _values(tar: Tar, sample: Sample) -> tuple[dict[str, Any], tuple[str, ...]]:
    """What the small members hold, and the others' names. The keys of a plain `json` give way to members."""
    unread = []
    inner: dict[str, Any] = {}
    values: dict[str, Any] = {}
    for field, member in sample.items():
        stem, _, kind = field.rpartition(".")
        if kind in _TEXTS:
            text = decode_text(tar.read(member), field).removeprefix("\ufeff")
            values[stem or "text"] = text.removesuffix("\n").removesuffix("\r") if text.count("\n") == 1 else text
        elif kind in _NUMBERS:
            text = decode_text(tar.read(member), field).strip()
            values[stem or kind] = int(text) if re.fullmatch(r"-?\d{1,18}", text) else text
        elif kind in ("json", "jsn"):
            try:
                check_nesting([parsed := json.loads(tar.read(member))])
            except (ValueError, RecursionError) as error:
                raise ValueError(f"has a {field} that is not valid JSON within the limits ({error})") from None
            if isinstance(parsed, dict) and stem in ("", "meta", "metadata"):
                inner |= parsed
            else:
                values[stem or kind] = parsed
        elif kind == "npy":
            header = npy_header(tar.read(member, NPY_HEADER_BYTES))
            if (header.dtype.kind != "f" and len(header.shape) < 2) or math.prod(header.shape) <= MAX_FLOATS_IN_FIELD:
                values[stem or kind] = load_npy(tar.read(member)).tolist()
            else:
                unread.append(stem or kind)
        elif not stem and kind in NAMES["speaker"]:
            values[kind] = decode_text(tar.read(member), field).strip()
        else:
            unread.append(stem or kind)
    if "cls" in values:
        values.setdefault("label", values["cls"])
    return inner | values, tuple(unread)


@lru_cache(1024)
def _audio_field(sample: tuple[str, ...], wanted: str | None) -> str | None:
    """Among the fields of a sample."""
    fields = [field for field in sample if _is_audio(field)]
    if wanted:
        fields = [field for field in sample if wanted.lower() in (field, field.rpartition(".")[0])]
    if len(fields) > 1:
        fields = [field for field in fields if field.rpartition(".")[0] in ("", "audio")] or fields
    if len(fields) > 1:
        raise ValueError(f'has several audio members; choose one, as in columns={{"audio": "{fields[0]}"}}')
    return fields[0] if fields else next((f"{name}.npy" for name in NAMES["audio"] if f"{name}.npy" in sample), None)


class _Reader:
    def __init__(self, source: Source, tar: Tar, copy: Copy, scale: Scale) -> None:
        self._options, self._tar, self._copy, self._scale = source.options, tar, copy, scale
        self._place = str(source.path)
        wanted = (source.options.columns or {}).get("features")
        self._feature_names = [f"{name}.npy" for name in ([wanted.lower()] if wanted else NAMES["features"])]

    def _copied(self, entry: Entry, data: bytes) -> Entry:
        if (
            self._tar.path == self._copy.path and not self._copy.size
        ):  # the inflated tar, whose members keep their places
            for at in range(0, os.fstat(self._tar.descriptor).st_size, _BLOCK_BYTES):
                self._copy.add(os.pread(self._tar.descriptor, _BLOCK_BYTES, at))
        return entry._replace(
            path=self._copy.path, offset=self._copy.add(data), size=len(data), inflated_size=0, crc=-1
        )

    def _with_raw_audio(self, entry: Entry, member: Member, rate: Any) -> Entry:
        shape, is_fortran, dtype, header_size = npy_header(self._tar.read(member, NPY_HEADER_BYTES))
        channels, is_wide = (
            shape[1] if len(shape) == 2 and shape[0] > 1 else 1,
            dtype.kind == "i" and dtype.itemsize > 2,
        )
        if (
            not (is_wide or dtype in RAW_CODECS)
            or len(shape) not in (1, 2)
            or channels > 8
            or (is_fortran and channels > 1)
        ):
            raise ValueError(f"has {dtype} audio in the shape {shape}, not [samples] or [samples, channels]")
        if not isinstance(rate, int):
            raise ValueError(NEEDS_RATE)
        if is_wide or entry.inflated_size:
            try:
                samples = load_npy(read_stored(entry.path, entry.offset, entry.size, entry.inflated_size, entry.crc))
            except AudioError as error:
                return entry.failed(error)
            samples = self._scale.converted(samples) if is_wide else samples
            if entry.inflated_size or samples.dtype != dtype or self._scale.shift:
                return self._copied(entry, samples.tobytes())._replace(
                    raw=Raw(RAW_CODECS[samples.dtype], rate, channels)
                )
        raw = Raw(RAW_CODECS[dtype], rate, channels)
        return entry._replace(offset=member.offset + header_size, size=math.prod(shape) * dtype.itemsize, raw=raw)

    def _features(self, member: Member, frame_shift: Any) -> Features:
        place, head = self._tar.place(member), self._tar.read(member, NPY_HEADER_BYTES)
        found = npy_features(self._tar.path, member.offset, member.size, head, frame_shift)
        if not is_gzipped(member):
            return found
        return found._replace(offset=place.pop("offset"), size=place.pop("size"), recipe={"kind": "npy"} | place)

    def entry(self, key: str, sample: Sample) -> Entry:
        columns = self._options.columns or {}
        audio_field = _audio_field(tuple(sample), columns.get("audio")) or ""
        audio = sample.pop(audio_field, None)
        further = [sample.pop(field) for field in list(filter(_is_audio, sample))]
        features = next(iter([sample.pop(name) for name in self._feature_names if name in sample]), None)
        values, left_out = _values(self._tar, sample)
        roles = find_roles(values, columns)
        if "id" not in columns and "tfaudio_extras" not in values:
            roles.pop("id", None)  # the key is the id
            values.pop("id", None)
        stored = self._features(features, values.pop("frame_shift", None)) if features else None
        path, place = (self._tar.path, self._tar.place(audio)) if audio else ("", {})
        entry = Entry(key, path, place=self._place, features=stored, left_out=left_out, **place)
        entry = described(entry, values, roles)
        if audio is None:
            return entry.without_audio(self._options.sample_rate) if features else entry
        if further:
            partner = Entry(entry.id, self._tar.path, place=entry.place)
            partners = {_name_of(member): partner._replace(**self._tar.place(member)) for member in further}
            entry = entry._replace(audio_fields=partners)
        if audio_field.endswith("npy"):
            rate = values.get(roles.get("sample_rate", ""), self._options.sample_rate)
            return self._with_raw_audio(entry, audio, rate)
        return entry


def _name_of(member: Member) -> str:
    """Of an audio field."""
    stem, _, suffix = _key_and_field(member)[1].rpartition(".")
    return stem or suffix


def list_entries(source: Source) -> list[Entry]:
    with open_tar(source.path, source) as tar:
        return with_scale(source, partial(_entries, source, tar))


def _entries(source: Source, tar: Tar, scale: Scale) -> list[Entry]:
    entries: list[Entry] = []
    pickled = set()
    with Copy(source) as copy:
        reader = _Reader(source, tar, copy, scale)
        for key, fields in _samples(tar.members, (source.options.columns or {}).get("audio", "")):
            sample = {field.lower(): member for field, member in fields}
            if any(map(_is_pickle, sample)):
                pickled.add(len(entries))
            try:
                if len(sample) < len(fields):
                    raise ValueError("has a member twice; keys must differ before their first dot")
                entry = reader.entry(key, sample)
            except ValueError as error:
                entry = Entry(key, "", place=str(source.path), problem=str(error))
            entries.append(entry)
    if not source.options.is_parallel and (pickled or any(entry.path for entry in entries)):
        for i, entry in enumerate(entries):
            if not entry.path and not entry.problem:
                entries[i] = entry._replace(
                    problem="has no audio member" + ", and pickles are never loaded" * (i in pickled)
                )
    return entries
