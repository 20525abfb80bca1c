"""Lhotse's manifests: cuts.jsonl.gz, or supervisions beside their recordings.

A cut is a span of a recording, in one channel or in all, with its supervisions and perhaps with features. All
its numbers describe the audio after the recording's `transforms`. Of those, changes of speed and rate are
followed. What would need Lhotse itself, such as a MixedCut, is reported.
"""

import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..audio.limits import AudioError
from ..audio.stored import read_stored
from ..errors import CorpusError
from .parsing.arrays import NPY_HEADER_BYTES, npy_features, parse_frame_shift
from .parsing.json_rows import json_lines
from .parsing.lines import read_head
from .parsing.locating import Locator
from .parsing.source import Entry, Features, Source, suffix_of
from .parsing.values import claimed_seconds, parse_seconds, parse_text
from .speechbrain import document_rows

Row = dict[str, Any]
EXPORT = "export the cuts with Lhotse's to_shar"
_KINDS = {
    "cuts": r'"supervisions"\s*:\s*\[|"type"\s*:\s*"(Mono|Multi|Mixed|Padding)?Cut"',
    "recordings": r'"sources"\s*:\s*\[',
    "supervisions": r'"recording_id"\s*:[^{}]*"start"\s*:',
}


def _kind(path: Path) -> str | None:
    if suffix_of(path) not in (".jsonl", ".json") or not path.is_file():
        return None
    head = read_head(path)
    first = re.match(r"\s*\[\s*\{.*", head, re.DOTALL) or re.search(r"^\{.*", head, re.MULTILINE)
    if not first or re.search(r'"audio_file(path|name)"', first[0]):
        return None
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, first[0])), None)


def find_sources(paths: list[Path]) -> Iterator[Source]:
    kinds = {path: kind for path in paths if (kind := _kind(path))}
    recordings = [path for path, kind in kinds.items() if kind == "recordings"]
    unpaired = set(recordings)
    for path, kind in kinds.items():
        if kind == "cuts":
            yield Source(path, (path,), (path,), _list_cuts, False, "lhotse")
        elif kind == "supervisions":
            partner = path.with_name(path.name.replace("supervisions", "recordings"))
            partner = recordings[0] if len(recordings) == 1 else partner
            if partner == path or not partner.is_file():
                raise CorpusError(f"{path}: it holds supervisions. Name their recordings too, or a file of cuts.")
            unpaired.discard(partner)
            yield Source(path, (path, partner), (path, *kinds.keys() & {partner}), _list_supervisions, False, "lhotse")
    for path in unpaired:
        yield Source(path, (path,), (path,), _list_recordings, False, "lhotse")


def _rows(path: Path) -> Iterator[tuple[str, Row | str]]:
    """Lines of JSON or, as older versions wrote, one list."""
    if not re.match(r"\s*\[\s*\{", read_head(path)):
        return json_lines(path)
    rows = enumerate((row for _, row in document_rows(path)), 1)
    return ((f"{path}, entry {n}", row if isinstance(row, dict) else "is not a JSON object") for n, row in rows)


def _plain(custom: Row | None) -> Row:
    """The custom fields that hold values, rather than say where an array or a recording is."""
    pointers = {"storage_type", "sources", "array"}
    return {k: v for k, v in (custom or {}).items() if not (isinstance(v, dict) and pointers & v.keys())}


def described(cut: Row, place: str) -> Entry:
    """Without its audio. Fields on which its supervisions differ are left out."""
    supervisions = sorted(cut.get("supervisions") or [], key=lambda supervision: supervision.get("start", 0))
    texts = [parse_text(each["text"]) or "" for each in supervisions if each.get("text") is not None]
    fields: Row = {}
    differing = set()
    for each in supervisions:
        own = {name: each.get(name) for name in ("speaker", "language", "gender")} | _plain(each.get("custom"))
        differing |= {k for k, v in own.items() if v is not None and fields.setdefault(k, v) != v}
    fields = {name: value for name, value in fields.items() if name not in differing} | _plain(cut.get("custom"))
    text = " ".join(texts) if texts else None
    return Entry(str(cut["id"]), "", text, fields, seconds=claimed_seconds(cut.get("duration")), place=place)


def _speed(recording: Row) -> float:
    speed = 1.0
    for transform in recording.get("transforms") or []:
        if transform["name"] == "Speed":
            speed *= float(transform["kwargs"]["factor"])
        elif transform["name"] != "Resample":  # the pipeline resamples from the stored rate
            raise ValueError(f"has the transform {transform['name']}, which is not applied; {EXPORT}")
    if not 0.01 <= speed <= 100:
        raise ValueError(f"has the speed {speed}, which is past the limits")
    return speed


def with_recording(entry: Entry, cut: Row, locate: Locator, folder: Path) -> Entry:
    recording, wanted = cut["recording"], cut.get("channel", 0)
    wanted = wanted if isinstance(wanted, list) else [wanted]
    stored = next((each for each in recording["sources"] if set(wanted) <= set(each["channels"])), None)
    if stored is None or 1 < len(wanted) != len(stored["channels"]):
        raise ValueError(f"has the channels {wanted}, which are neither one nor all of a file's; {EXPORT}")
    if (start := parse_seconds("start", cut.get("start"))) is None:
        raise ValueError('has no "start"')
    entry = entry._replace(
        start_seconds=start,
        seconds=parse_seconds("duration", cut.get("duration")),
        channel=stored["channels"].index(wanted[0]) if len(wanted) == 1 < len(stored["channels"]) else -1,
        speed=_speed(recording),
    )
    if entry.start_seconds == 0 and entry.seconds == recording.get("duration"):
        entry = entry._replace(start_seconds=None)  # all of the file, whose length the manifest may have rounded
    if stored["type"] == "command":
        return entry._replace(path=str(folder), command=str(stored["source"]))
    if stored["type"] == "shar":
        raise ValueError("has its audio in a Shar set whose recording tars are missing")
    if stored["type"] not in ("file", "url") or re.match(r"https?://|pipe:", stored["source"]):
        raise ValueError(f'has its audio in a source of the type "{stored["type"]}", which is not read; {EXPORT}')
    path, from_cwd = locate(stored["source"])
    return entry._replace(path=path, from_cwd=from_cwd)


def _frames(seconds: float, stored: Row) -> int:
    """Rounds as Lhotse does."""
    hop = round(stored["frame_shift"] * stored["sampling_rate"])
    return (round(seconds * stored["sampling_rate"]) + hop // 2) // hop


def _stored_array(stored: Row, shape: tuple[int, int], first: int, locate: Locator) -> Features:
    kind, key = stored["storage_type"], str(stored["storage_key"])
    is_folder = kind.endswith("_files")
    path, _ = locate(os.path.join(stored["storage_path"], key) if is_folder else stored["storage_path"])
    recipe: Row = {"kind": {"numpy_files": "npy", "lilcom_files": "lilcom"}.get(kind, kind), "first": first}
    if kind == "lilcom_chunky":
        recipe |= {"kind": "lilcom_chunks", "chunks": list(map(int, key.split(",")))}
    elif kind.endswith("_hdf5"):
        recipe |= {"kind": "hdf5", "key": key}
    features = Features(path, *shape, parse_frame_shift(stored.get("frame_shift")), recipe=recipe)
    if kind == "numpy_files":
        try:
            data = read_stored(path)
            whole = npy_features(path, 0, len(data), data[:NPY_HEADER_BYTES])
        except (AudioError, ValueError):
            return features  # it is told if the features are asked for
        if not whole.recipe and whole.num_bins == shape[1] and first + shape[0] <= whole.num_frames:
            return features._replace(offset=whole.offset + 4 * first * shape[1], size=4 * math.prod(shape), recipe=None)
    return features


def with_features(entry: Entry, cut: Row, locate: Locator) -> Entry:
    stored = cut.get("features")
    if not stored or stored["storage_type"] == "shar":
        return entry
    first = _frames(max(0, cut.get("start", 0) - stored["start"]), stored)
    count = _frames(cut["duration"], stored)
    if not first and abs(cut["duration"] - stored["duration"]) < 1e-6:
        count = stored["num_frames"]
    if count < 1 or int(stored["num_features"]) < 1:
        return entry
    return entry._replace(features=_stored_array(stored, (int(count), int(stored["num_features"])), first, locate))


def entries_of(
    rows: Iterator[tuple[str, Row | str]], convert: Callable[[Row, str], Entry], what: str = "cut"
) -> Iterator[Entry]:
    for place, row in rows:
        if isinstance(row, str):
            yield Entry("", "", place=place, problem=row)
            continue
        try:
            yield convert(row, place)
        except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError) as error:
            is_ours = type(error) is ValueError and str(error).startswith(("has ", "is "))
            cause = str(error) if is_ours else f"is not a Lhotse {what} ({error!r})"
            yield Entry(str(row.get("id", "")), "", place=place, problem=cause)


def cut_entry(cut: Row, place: str, source: Source, locate: Locator, features_at: Locator) -> Entry:
    if cut.get("type") in ("MixedCut", "PaddingCut"):
        raise ValueError(f"is a {cut['type']}, a recipe that Lhotse has to carry out; {EXPORT}")
    entry = with_features(described(cut, place), cut, features_at)
    if cut.get("recording"):
        return with_recording(entry, cut, locate, source.path.parent)
    if entry.features:
        return entry.without_audio(int(cut["features"]["sampling_rate"]))
    if source.options.is_parallel:
        return entry
    raise ValueError("has neither a recording nor features")


def _converted(source: Source, to_cut: Callable[[Row], Row], what: str) -> Iterator[Entry]:
    locators = Locator(source, upwards=True), Locator(source, upwards=True)
    return entries_of(_rows(source.path), lambda row, place: cut_entry(to_cut(row), place, source, *locators), what)


def _list_cuts(source: Source) -> Iterator[Entry]:
    return _converted(source, lambda cut: cut, "cut")


def _list_recordings(source: Source) -> Iterator[Entry]:
    def to_cut(recording: Row) -> Row:
        channels = [channel for each in recording["sources"] for channel in each["channels"]]
        span = {"id": recording["id"], "start": 0, "duration": recording["duration"], "channel": channels}
        return span | {"recording": recording}

    return _converted(source, to_cut, "recording")


def _list_supervisions(source: Source) -> Iterator[Entry]:
    recordings = {str(row.get("id")): row for _, row in _rows(source.files[1]) if isinstance(row, dict)}

    def to_cut(supervision: Row) -> Row:
        if (name := str(supervision["recording_id"])) not in recordings:
            raise ValueError(f'has the recording "{name}", which {source.files[1].name} lacks')
        span = {key: supervision[key] for key in ("id", "start", "duration", "channel") if key in supervision}
        return span | {"supervisions": [supervision], "recording": recordings[name]}

    return _converted(source, to_cut, "supervision")
