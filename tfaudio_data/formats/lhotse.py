"""Lhotse's manifests: cuts.jsonl.gz, or supervisions beside their recordings.

A cut is a span of a recording, in one channel or in all, with its supervisions and perhaps with features. All
its numbers describe the audio after the recording's `transforms`. Of those, changes of speed and rate are
followed. What would need Lhotse itself, such as a MixedCut, is reported. Supervisions are events, and a custom
recording is an audio field.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..audio.limits import AudioError
from ..audio.stored import read_stored
from ..errors import CorpusError
from .kaldi import Table, stored_matrix
from .lhotse_resampling import SAVE, carried_out, narrows, speed_and_rates
from .parsing.arrays import NPY_HEADER_BYTES, npy_features, parse_frame_shift
from .parsing.copies import Copy
from .parsing.json_rows import json_lines
from .parsing.lines import read_head
from .parsing.locating import EVIDENCE_PATHS, Locator
from .parsing.names import ByName
from .parsing.source import Entry, Features, Source, suffix_of
from .parsing.values import claimed_seconds, is_missing, parse_seconds, parse_text
from .speechbrain import document_rows

Row = dict[str, Any]
OVERHANG_SECONDS = 0.02  # by which rounding may put a supervision beyond its cut
_NOT_READ = ("http://", "https://", "pipe:")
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


def _is_pointer(value: Any) -> bool:
    """Whether a custom field says where an array or a recording is, rather than hold a value."""
    return isinstance(value, dict) and not value.keys().isdisjoint(("storage_type", "sources", "array"))


def _plain(custom: Row | None) -> Row:
    return {name: value for name, value in custom.items() if not _is_pointer(value)} if custom else {}


def _event(supervision: Row, origin: float) -> tuple[float, float, str]:
    start, speaker = origin + supervision.get("start", 0), supervision.get("speaker")
    return start, start + supervision["duration"], "speech" if is_missing(speaker) else str(speaker)


def _unread(cut: Row, supervisions: list[Row]) -> tuple[str, ...]:
    names = ["alignment" for each in supervisions if each.get("alignment")]
    for each in (cut, *supervisions):
        if custom := each.get("custom"):
            names += [name for name, value in custom.items() if _is_pointer(value)]
    return tuple(dict.fromkeys(names)) if names else ()


def described(cut: Row, place: str) -> Entry:
    """Without its audio. Fields on which its supervisions differ are left out.

    A supervision that reaches beyond the cut has words that are not in it, so it gives no text.
    """
    every = sorted(cut.get("supervisions") or [], key=lambda supervision: supervision.get("start", 0))
    seconds = claimed_seconds(cut.get("duration"))
    end = (math.inf if seconds is None else seconds) + OVERHANG_SECONDS
    inside = [s for s in every if -OVERHANG_SECONDS <= s.get("start", 0) <= end - s.get("duration", 0)]
    texts = [text for each in inside if (text := parse_text(each.get("text"))) is not None]
    fields: Row = {}
    differing = set()
    for each in inside or every:
        own = {name: each.get(name) for name in ("speaker", "language", "gender")} | _plain(each.get("custom"))
        differing |= {k for k, v in own.items() if v is not None and fields.setdefault(k, v) != v}
    fields = {name: value for name, value in fields.items() if name not in differing} | _plain(cut.get("custom"))
    origin = claimed_seconds(cut.get("start")) or 0.0
    has_events = "supervisions" in cut and all("duration" in each for each in every)
    return Entry(
        *(str(cut["id"]), "", " ".join(texts) if texts else None, fields),
        seconds=seconds,
        place=place,
        events=[_event(each, origin) for each in every] if has_events else None,
        left_out=_unread(cut, every),
    )


def _channels(recording: Row) -> list[int]:
    return [channel for each in recording["sources"] for channel in each["channels"]]


class Places:
    """Where the files are that the rows of a manifest name. Each kind of file may count from another folder."""

    def __init__(self, source: Source, cuts: Callable[[], Iterable[Row]], copy: Copy | None = None) -> None:
        self.source, self.copy, self._cuts = source, copy, cuts
        self.locator = cache(lambda name: Locator(source, partial(self._listed, name), upwards=True))
        self.table = lru_cache(4)(lambda path: Table(Path(path)))

    def _listed(self, name: str) -> Iterator[str]:
        for cut in islice(self._cuts(), EVIDENCE_PATHS):
            with suppress(KeyError, TypeError, AttributeError):
                stored = cut.get(name) or cut["custom"][name]
                if name == "features":
                    yield _storage_path(stored)
                else:
                    yield from (str(each["source"]) for each in stored["sources"] if each["type"] == "file")


def with_recording(entry: Entry, cut: Row, places: Places, name: str = "recording") -> Entry:
    recording, wanted = cut["recording"], cut.get("channel", 0)
    wanted = wanted if isinstance(wanted, list) else [wanted]
    stored = next((each for each in recording["sources"] if set(wanted) <= set(each["channels"])), None)
    if stored is None or 1 < len(wanted) != len(stored["channels"]):
        raise ValueError(f"has the channels {wanted}, which are neither one nor all of a file's; {SAVE}")
    if (start := parse_seconds("start", cut.get("start"))) is None:
        raise ValueError('has no "start"')
    seconds, (speed, rates) = parse_seconds("duration", cut.get("duration")), speed_and_rates(recording)
    is_whole = start == 0 and seconds == recording.get("duration")  # whose length the manifest may have rounded
    is_narrowed, is_command = narrows(rates), stored["type"] == "command"
    if is_narrowed and (is_command or places.copy is None):
        raise ValueError(f"is resampled to {min(rates):g} Hz and back, which is not done for its source; {SAVE}")
    if stored["type"] == "shar":
        raise ValueError("has its audio in a Shar set whose recording tars are missing")
    if not is_command and (stored["type"] not in ("file", "url") or stored["source"].startswith(_NOT_READ)):
        raise ValueError(f'has its audio in a source of the type "{stored["type"]}", which is not read; {SAVE}')
    path, from_cwd = (str(places.source.path.parent), False) if is_command else places.locator(name)(stored["source"])
    entry = entry._replace(
        path=path,
        from_cwd=from_cwd,
        command=str(stored["source"]) if is_command else "",
        start_seconds=None if is_whole else start,
        seconds=seconds,
        other_length=places.source.options.other_length if is_whole else "note",
        channel=stored["channels"].index(wanted[0]) if len(wanted) == 1 < len(stored["channels"]) else -1,
        speed=speed,
    )
    return carried_out(entry, rates, places.copy) if places.copy and is_narrowed else entry


def _with_custom_recordings(entry: Entry, cut: Row, places: Places) -> Entry:
    """Each is cut as the cut's own recording is, unless it is marked as unaligned."""
    custom, partners = cut.get("custom") or {}, {}
    for name in (name for name in entry.left_out if "sources" in custom.get(name, ())):
        recording, partner = custom[name], Entry(entry.id, "", place=entry.place)
        span = {"start": 0, "duration": recording["duration"]} if custom.get(f"{name}_unaligned") else cut
        selected = custom.get(f"{name}_channel_selector")
        own = {"recording": recording, "channel": _channels(recording) if selected is None else selected}
        try:
            partners[name] = with_recording(partner, span | own, places, name)
        except ValueError as error:
            partners[name] = partner._replace(problem=str(error))
    left_out = tuple(name for name in entry.left_out if name not in partners)
    return entry._replace(audio_fields=partners, left_out=left_out) if partners else entry


def _frames(seconds: float, stored: Row) -> int:
    """Rounds as Lhotse does."""
    hop = round(stored["frame_shift"] * stored["sampling_rate"])
    return (round(seconds * stored["sampling_rate"]) + hop // 2) // hop


def _storage_path(stored: Row) -> str:
    if stored["storage_type"].endswith("_files"):
        return os.path.join(stored["storage_path"], str(stored["storage_key"]))
    return (
        re.sub(r":\d+$", "", stored["storage_path"]) if stored["storage_type"] == "kaldiio" else stored["storage_path"]
    )


def _kaldi_matrix(stored: Row, path: str, first: int, places: Places) -> Features:
    """The path is that of a feats.scp, or that of an archive with an offset."""
    written = stored["storage_path"]
    if written.endswith(".scp"):
        written = places.table(path)[str(stored["storage_key"])]
    whole = stored_matrix(written, places.locator("features"))
    return stored_matrix(f"{written}[{first}:{whole.num_frames - 1}]", places.locator("features"))


def _stored_array(stored: Row, shape: tuple[int, int], first: int, places: Places) -> Features:
    kind, key = stored["storage_type"], str(stored["storage_key"])
    path, _ = places.locator("features")(_storage_path(stored))
    if kind == "kaldiio":
        with suppress(AudioError, CorpusError, KeyError, ValueError):  # it is told if the features are asked for
            found = _kaldi_matrix(stored, path, first, places)
            return found._replace(num_frames=shape[0], frame_shift=parse_frame_shift(stored.get("frame_shift")))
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


def with_features(entry: Entry, cut: Row, places: Places) -> Entry:
    stored = cut.get("features")
    if not stored or stored["storage_type"] == "shar":
        return entry
    first = _frames(max(0, cut.get("start", 0) - stored["start"]), stored)
    count = _frames(cut["duration"], stored)
    if not first and abs(cut["duration"] - stored["duration"]) < 1e-6:
        count = stored["num_frames"]
    if count < 1 or int(stored["num_features"]) < 1:
        return entry
    return entry._replace(features=_stored_array(stored, (int(count), int(stored["num_features"])), first, places))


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


def _cut_entry(places: Places, cut: Row, place: str) -> Entry:
    if cut.get("type") in ("MixedCut", "PaddingCut"):
        raise ValueError(f"is a {cut['type']}, a recipe that Lhotse has to carry out; {SAVE}")
    entry = with_features(described(cut, place), cut, places)
    if cut.get("recording"):
        entry = with_recording(entry, cut, places)
        return _with_custom_recordings(entry, cut, places) if entry.left_out else entry
    if entry.features:
        return from_its_start(entry, cut).without_audio(int(cut["features"]["sampling_rate"]))
    if places.source.options.is_parallel:
        return entry
    raise ValueError("has neither a recording nor features")


def from_its_start(entry: Entry, cut: Row) -> Entry:
    """For a cut that is all of what is stored for it."""
    origin = claimed_seconds(cut.get("start"))
    return (
        entry._replace(events=[(a - origin, b - origin, c) for a, b, c in entry.events])
        if origin and entry.events
        else entry
    )


def _converted(source: Source, to_cut: Callable[[Row], Row], what: str) -> Iterator[Entry]:
    def cuts() -> Iterator[Row]:
        for _, row in _rows(source.path):
            with suppress(ValueError, KeyError, TypeError):
                yield from [to_cut(row)] if isinstance(row, dict) else []

    waiting = []  # for the copy, which appears when it is complete
    with Copy(source) as copy:
        places = Places(source, cuts, copy)
        for entry in entries_of(_rows(source.path), lambda row, at: _cut_entry(places, to_cut(row), at), what):
            if copy.size:
                waiting.append(entry)
            else:
                yield entry
    yield from waiting


def _list_cuts(source: Source) -> Iterator[Entry]:
    return _converted(source, lambda cut: cut, "cut")


def _list_recordings(source: Source) -> Iterator[Entry]:
    def to_cut(recording: Row) -> Row:
        span = {"id": recording["id"], "start": 0, "duration": recording["duration"], "channel": _channels(recording)}
        return span | {"recording": recording}

    return _converted(source, to_cut, "recording")


def _list_supervisions(source: Source) -> Iterator[Entry]:
    recordings = ByName({str(row.get("id")): row for _, row in _rows(source.files[1]) if isinstance(row, dict)})

    def to_cut(supervision: Row) -> Row:
        if (recording := recordings.find(name := str(supervision["recording_id"]))) is None:
            raise ValueError(f'has the recording "{name}", which {source.files[1].name} lacks')
        span = {key: supervision[key] for key in ("id", "start", "duration", "channel") if key in supervision}
        return span | {"supervisions": [supervision | {"start": 0}], "recording": recording}

    return _converted(source, to_cut, "supervision")
