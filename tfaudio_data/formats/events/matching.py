"""Which utterances the events are about."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from ...errors import CorpusError
from ...index.names import name_key
from ..parsing.names import without_audio_suffix
from .audioset import CLIP_SECONDS, videos_of
from .event import Event

# What tools add to a recording's name to name its annotations.
_ADDED = re.compile(r"(\.Table\.\d+)?\.selections?$|\.BirdNET\.selection\.table$|[._ -]labels?$", re.IGNORECASE)


@dataclass
class _Recording:
    name: str  # without a suffix
    is_by_file: bool  # named by the path of its annotations, whose folders need not be the audio's
    clip_start: float | None
    events: list[Event] = field(default_factory=list)
    places: dict[str, tuple[Path, int]] = field(default_factory=dict)  # the file and line of each label's first event
    path: str | None = None  # of the audio that it was matched with


def _key(name: str) -> str:
    return without_audio_suffix(name_key(name))


def _shared_tail(first: str, second: str) -> int:
    """How many folders above their files two paths have in common."""
    return len(os.path.commonprefix([first.split("/")[-2::-1], second.split("/")[-2::-1]]))


class Events:
    """The events of some files. A recording is known by its name in Kaldi's sense, by its path or by an id."""

    def __init__(self, by_file: Iterable[tuple[Path, list[Event]]]) -> None:
        self.files: list[Path] = []
        self._all: dict[tuple[str, float | None], _Recording] = {}
        self._by_stem: dict[str, list[_Recording]] = defaultdict(list)
        self._clips: dict[str, list[_Recording]] = defaultdict(list)
        self._audio_in = lru_cache(64)(self._audio_in_folder)
        for file, events in by_file:
            self.files.append(file)
            own = os.path.splitext(os.path.abspath(file).removesuffix(".gz"))[0]
            for event in events or [Event("")]:
                recording = self._recording(event.recording or own, not event.recording, event.clip_start)
                if event.label is not None:
                    recording.events.append(event)
                    recording.places.setdefault(event.label, (file, event.line))

    def _recording(self, written: str, is_by_file: bool, clip_start: float | None) -> _Recording:
        if (key := (_key(written), clip_start)) not in self._all:
            self._all[key] = recording = _Recording(key[0], is_by_file, clip_start)
            stem = key[0].rpartition("/")[2]
            for name in {stem, _key(_ADDED.sub("", stem))} if is_by_file else [stem]:
                (self._by_stem if clip_start is None else self._clips)[name].append(recording)
        return self._all[key]

    @staticmethod
    def _audio_in_folder(folder: str) -> set[str]:
        names = os.listdir(folder) if os.path.isdir(folder) else []
        return {_key(name) for name in names if without_audio_suffix(name) != name}

    def _fits(self, recording: _Recording, name: str) -> bool:
        if not recording.is_by_file:
            return f"/{name}".endswith(f"/{recording.name.lstrip('/')}") or recording.name.endswith(f"/{name}")
        # Annotations that lie beside audio of their name are about that alone.
        folder, (own_folder, _, stem) = os.path.dirname(recording.name), name.rpartition("/")
        if not name.startswith("/") or folder == own_folder or stem not in self._audio_in(folder):
            return True
        return os.path.realpath(folder) == os.path.realpath(own_folder)

    def _named(self, written: str) -> list[_Recording]:
        name = _key(written)
        stem = name.rpartition("/")[2]
        found = [each for each in self._by_stem.get(stem, ()) if self._fits(each, name)]
        best = max((_shared_tail(each.name, name) for each in found if each.is_by_file), default=0)
        found = [each for each in found if not each.is_by_file or _shared_tail(each.name, name) == best]
        for video, start in videos_of(stem) if self._clips and not found else ():
            clips = self._clips.get(video, ())
            if found := [each for each in clips if start is None or each.clip_start in (start, start / 1000)]:
                break
        return found

    def of(
        self, id: str, path: str, recording: str | None = None, channel: int = -1, span: tuple[float, float] = (0, 0)
    ) -> list[tuple[float, float, str]] | None:
        """Those of an utterance's recording, in its seconds and in order; None if no file names it.

        `path` is empty for a member of an archive. `span` is where the utterance lies in the recording.
        """
        found, origin = self._named(str(recording)) if recording is not None else [], 0.0
        if not found and path:
            found = self._named(path)
            for each in found:
                if each.path not in (None, path, ""):
                    raise CorpusError(
                        f'The events of "{each.name}" fit both {each.path} and {path}. Give the folders with the '
                        "names, or open each folder with its own events and add the corpora."
                    )
                each.path = path
        if not found and not _key(f"/{path}").endswith(f"/{_key(id)}"):
            found, origin = self._named(id), span[0]  # times then count from the utterance's start
        events = []
        for each in found:
            each.path = each.path or ""
            # Audio that is longer than a clip is the whole video.
            shift = origin + (each.clip_start or 0.0) * (span[1] - origin > CLIP_SECONDS + 1)
            kept = (event for event in each.events if channel < 0 or event.channel in (-1, channel))
            events += [(event.start + shift, event.end + shift, event.label or "") for event in kept]
        return sorted(events) if found else None

    def places(self) -> dict[str, str]:
        """Where each label is first written, among the recordings that were matched."""
        used = [each for each in self._all.values() if each.path is not None]
        firsts = {label: place for each in reversed(used) for label, place in each.places.items()}
        return {label: f"{file}, line {line}" for label, (file, line) in firsts.items()}

    def unused(self) -> list[str]:
        """The recordings that no utterance has matched so far."""
        return [each.name for each in self._all.values() if each.path is None]
