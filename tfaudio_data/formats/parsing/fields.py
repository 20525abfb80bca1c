"""Which of a row's columns or keys holds what, in formats that leave their names to the user."""

import operator
import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from ...errors import CorpusError
from .json_rows import parse_object
from .source import Entry
from .times import TIME_ROLES, time_roles
from .values import parse_text

# The usual names for each role, best first.
NAMES = {
    "audio": (
        *("audio_filepath", "audio_filename", "audio", "audio_path", "audio_file", "wav", "wav_path", "wav_filename"),
        *("wav_file", "speech", "waveform", "path", "file_path", "filepath", "file", "file_name", "filename"),
    ),
    "id": ("id", "utt_id", "utterance_id", "uttid", "utt", "segment_id", "seq_name", "seq_tag", "audio_id", "key"),
    "text": (
        *("text", "txt", "sentence", "transcript", "transcription", "wrd", "words", "orth", "normalized_text"),
        *("raw_text", "raw_transcription"),
    ),
    "speaker": ("speaker", "speaker_id", "spk_id", "spk", "speaker_name", "client_id"),
    "channel": ("channel",),
    "features": ("features", "feats", "fbank"),
    "sample_rate": ("sample_rate", "sampling_rate", "samplerate", "sr", "rate"),
}
ROLES = (*NAMES, *TIME_ROLES)
EXTRAS = "tfaudio_extras"  # a JSON object, in which `pack` keeps what a format has no place for
EVENTS = "tfaudio_events"  # a key of that


def plain_name(name: str) -> str:
    """
    >>> plain_name(" Audio File"), plain_name("duration[ms]")
    ('audio_file', 'duration_ms')
    """
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def find_roles(names: Iterable[str], columns: Mapping[str, str] | None) -> dict[str, str]:
    """The name that has each role. In `columns`, the user's choice, an empty name means none."""
    return dict(_roles(tuple(names), tuple((columns or {}).items())))


@lru_cache(256)  # the rows of a corpus mostly have the same names
def _roles(names: tuple[str, ...], columns: tuple[tuple[str, str], ...]) -> dict[str, str]:
    plain = {plain_name(name): name for name in reversed(names)}
    chosen = {role: plain_name(name) for role, name in columns}
    free = [name for name in plain if name not in chosen.values()]
    found = {role: next((name for name in usual if name in free), "") for role, usual in NAMES.items()}
    found |= time_roles(list(plain), chosen)
    return {role: plain[name] for role, name in (found | chosen).items() if name and name in plain}


def check_columns(names: Collection[str], columns: Mapping[str, str] | None) -> None:
    for role, name in (columns or {}).items():
        if name and plain_name(name) not in map(plain_name, names):
            raise ValueError(f'has no "{name}" to take the {role} from (it has {", ".join(names)})')


def described(entry: Entry, values: Mapping[str, Any], roles: Mapping[str, str]) -> Entry:
    """With the id and the text that `values` hold, and the rest of them as fields."""
    fields = {name: value for name, value in values.items() if value is not None and value == value}
    name, text = fields.pop(roles.get("id", ""), ""), fields.pop(roles.get("text", ""), None)
    if roles.get("speaker") in fields:
        fields["speaker"] = fields[roles["speaker"]]
    return entry._replace(
        id=str(name) or entry.id, text=entry.text if text is None else parse_text(text), fields=fields
    )


def finished(entry: Entry) -> Entry:
    """What holds in all formats: the extras that `pack` wrote, and one name for the speaker."""
    fields = entry.fields
    if not fields:
        return entry
    if any(map(operator.ne, fields.values(), fields.values())):  # NaN
        entry = entry._replace(fields=(fields := {name: value for name, value in fields.items() if value == value}))
    if EXTRAS in fields:
        fields = dict(fields)
        try:
            fields |= parse_object(str(fields.pop(EXTRAS) or "{}"))
            name, text = str(fields.pop("id", entry.id)), parse_text(fields.pop("text", entry.text))
        except ValueError as error:
            return entry._replace(problem=f'has a "{EXTRAS}" that {error}')
        return entry._replace(id=name, text=text, events=fields.pop(EVENTS, entry.events), fields=fields)
    if "speaker" not in fields and not fields.keys().isdisjoint(NAMES["speaker"]):
        speaker = next(fields[name] for name in NAMES["speaker"] if name in fields)
        return entry._replace(fields=fields | {"speaker": speaker})
    return entry


def audio_column(candidates: list[str], path: object, verb: str = "may hold") -> str:
    """The best of the columns that may hold audio."""
    best = find_roles(candidates, None).get("audio")
    if best is None and len(candidates) > 1:
        advice = f'Choose one, as in columns={{"audio": "{candidates[0]}"}}.'
        raise CorpusError(f"{path}: several columns {verb} audio: {', '.join(candidates)}. {advice}")
    return best or candidates[0]
