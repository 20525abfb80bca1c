"""WebDataset: tar files, perhaps compressed, in which the members that follow each other with one key are a sample.

The key runs to the first dot of the last part of a member's name, and the rest is the field: `v1.0/a.speaker.cls`.
Text, JSON, classes and .npy arrays are read. Pickles, and all else, are passed over unopened.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from ..audio.codecs import RAW_CODECS
from .folder import SUFFIXES as AUDIO_SUFFIXES
from .parsing.arrays import MAX_FLOATS_IN_FIELD, NPY_HEADER_BYTES, load_npy, npy_features, npy_header
from .parsing.fields import NAMES, described, find_roles
from .parsing.limits import check_nesting
from .parsing.source import NEEDS_RATE, Entry, Raw, Source
from .parsing.tar import Member, Tar, open_tar
from .parsing.values import decode_text

SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_TEXTS = ("txt", "text", "transcript")
_NUMBERS = ("cls", "cls2", "class", "count", "index", "inx", "id")
_PICKLES = ("pkl", "pickle", "pyd", "pth", "pt")
Sample = dict[str, Member]


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if path.name.lower().endswith(SUFFIXES) and not path.is_dir():
            yield Source(path, (path,), (path,), list_entries, True, "webdataset")


def _key_and_field(member: Member) -> tuple[str, str]:
    folder, slash, name = member.name.rpartition("/")
    stem, _, field = name.partition(".")
    return folder + slash + stem, field


def _is_audio(field: str) -> bool:
    return "." + field.rpartition(".")[2].lower() in (*AUDIO_SUFFIXES, ".audio")


def _samples(members: list[Member]) -> Iterator[tuple[str, list[tuple[str, Member]]]]:
    """Members of one key are gathered even if they lie apart, as they do in a tar that was not sorted."""
    named = [(*_key_and_field(member), member) for member in members if not re.match(r"__[^/]*__(/|$)", member.name)]
    samples: list[tuple[str, list[tuple[str, Member]]]] = []
    latest: dict[str, list[tuple[str, Member]]] = {}
    for key, run in groupby((each for each in named if each[1] and each[0][-1:] not in "/"), lambda each: each[0]):
        fields = [(field, member) for _, field, member in run]
        if key in latest and not {field for field, _ in fields} & {field for field, _ in latest[key]}:
            latest[key] += fields
        else:
            samples.append((key, latest.setdefault(key, fields) if key not in latest else fields))
    for key, fields in samples:
        # The writer lets keys such as "a.1" and "a.2" pass. Their members then all start alike.
        stems = list(dict.fromkeys(field.rpartition(".")[0] for field, _ in fields if _is_audio(field)))
        owners = [max((stem for stem in stems if f.startswith(f"{stem}.")), key=len, default="") for f, _ in fields]
        if stems and (all(owners) or (len(stems) > 1 and "" in stems and min(Counter(owners).values()) > 1)):
            for stem in stems:
                own = [(f.removeprefix(f"{stem}."), m) for (f, m), o in zip(fields, owners, strict=True) if o == stem]
                yield f"{key}.{stem}" if stem else key, own
        else:
            yield key, fields


def _values(tar: Tar, sample: Sample) -> dict[str, Any]:
    """What the small members hold. The keys of a plain `json` count as members, but give way to them."""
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
        elif not stem and kind in NAMES["speaker"]:
            values[kind] = decode_text(tar.read(member), field).strip()
    if "cls" in values:
        values.setdefault("label", values["cls"])
    return inner | values


def _audio_field(sample: Sample, wanted: str | None) -> str | None:
    fields = [field for field in sample if _is_audio(field)]
    if wanted:
        fields = [field for field in sample if wanted.lower() in (field, field.rpartition(".")[0])]
    if len(fields) > 1:
        fields = [field for field in fields if field.rpartition(".")[0] in ("", "audio")] or fields
    if len(fields) > 1:
        raise ValueError(f'has several audio members; choose one, as in columns={{"audio": "{fields[0]}"}}')
    return fields[0] if fields else next((f"{name}.npy" for name in NAMES["audio"] if f"{name}.npy" in sample), None)


def _with_raw_audio(entry: Entry, tar: Tar, member: Member, rate: Any) -> Entry:
    shape, is_fortran, dtype, header_size = npy_header(tar.read(member, NPY_HEADER_BYTES))
    channels = shape[1] if len(shape) == 2 and shape[0] > 1 else 1
    if dtype not in RAW_CODECS or not 1 <= len(shape) <= 2 or channels > 8 or (is_fortran and channels > 1):
        raise ValueError(f"has {dtype} audio in the shape {shape}, not [samples] or [samples, channels]")
    if not isinstance(rate, int):
        raise ValueError(NEEDS_RATE)
    raw = Raw(RAW_CODECS[dtype], rate, channels)
    return entry._replace(offset=member.offset + header_size, size=math.prod(shape) * dtype.itemsize, raw=raw)


def _entry(entry: Entry, sample: Sample, tar: Tar, source: Source) -> Entry:
    columns = source.options.columns or {}
    audio_field = _audio_field(sample, columns.get("audio"))
    audio = sample.pop(audio_field or "", None)
    names = [columns["features"].lower()] if columns.get("features") else NAMES["features"]
    features = next(filter(None, [sample.pop(f"{name}.npy", None) for name in names]), None)
    values = _values(tar, sample)
    roles = find_roles(values, columns)
    if "id" not in columns and "tfaudio_extras" not in values:
        roles.pop("id", None)  # the key is the id
        values.pop("id", None)
    if features:
        head = tar.read(features, NPY_HEADER_BYTES)
        found = npy_features(tar.path, features.offset, features.size, head, values.pop("frame_shift", None))
        entry = entry._replace(features=found)
    entry = described(entry, values, roles)
    if audio is None:
        return entry.without_audio(source.options.sample_rate) if features else entry
    entry = entry._replace(path=tar.path, offset=audio.offset, size=audio.size)
    if audio.name.lower().endswith(".npy"):
        return _with_raw_audio(entry, tar, audio, values.get(roles.get("sample_rate", ""), source.options.sample_rate))
    return entry


def list_entries(source: Source) -> list[Entry]:
    entries: list[Entry] = []
    pickled = set()
    with open_tar(source.path, source) as tar:
        for key, fields in _samples(tar.members):
            entry, sample = Entry(key, "", place=str(source.path)), {field.lower(): member for field, member in fields}
            if any(field.rpartition(".")[2] in _PICKLES for field in sample):
                pickled.add(len(entries))
            try:
                if len(sample) < len(fields):
                    raise ValueError("has a member twice; keys must differ before their first dot")
                entry = _entry(entry, sample, tar, source)
            except ValueError as error:
                entry = entry._replace(problem=str(error))
            entries.append(entry)
    if not source.options.is_parallel and (pickled or any(entry.path for entry in entries)):
        for i, entry in enumerate(entries):
            if not entry.path and not entry.problem:
                entries[i] = entry._replace(
                    problem="has no audio member" + ", and pickles are never loaded" * (i in pickled)
                )
    return entries
