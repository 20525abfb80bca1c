"""What a format hands to the index."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...audio.codecs import Codec
from ...audio.limits import Passing

ROWS_PER_SHARD = 1000  # for manifests and folders; random keys depend on it
INDEX_SUFFIX = ".tfaudio-index"  # of the folders that the `index` command writes
TIME_UNITS = ("seconds", "ms", "samples")
SAMPLE_BITS = (16, 24, 32)
NEEDS_RATE = "is raw samples, and no sample rate is stored. Pass sample_rate= to open_corpus, or --sample-rate"


class Raw(NamedTuple):
    """The layout of samples that have no header."""

    codec: Codec
    sample_rate: int
    channels: int = 1


class Features(NamedTuple):
    """Stored features: float32 [frames, bins] in a byte range, or what `recipe` says (see arrays.py)."""

    path: str
    num_frames: int
    num_bins: int
    frame_shift: float = 0.01
    offset: int = 0
    size: int = -1
    pieces: bytes = b""
    recipe: dict[str, Any] | None = None


class Entry(NamedTuple):
    """An utterance as its corpus describes it. index/columns.py explains the byte range.

    One with neither a path nor a problem is a row of a parallel file: text or fields for audio that is elsewhere.
    """

    id: str
    path: str
    text: str | None = None
    fields: dict[str, Any] | None = None
    offset: int = 0
    size: int = -1
    inflated_size: int = 0
    crc: int = -1
    start_seconds: float | None = None  # makes it a span
    seconds: float | None = None  # the length of a span; otherwise only checked
    channel: int = -1
    from_cwd: bool = False  # whether `path` was found through the working directory
    place: str = ""  # for messages, where `path` does not tell enough
    problem: str = ""  # why it cannot be used
    pieces: bytes = b""
    raw: Raw | None = None
    sample_span: tuple[int, int] | None = None  # a span as first sample and count; a count of 0 runs to the end
    speed: float = 1.0  # at which the audio is to be played; the span's seconds are those of the result
    features: Features | None = None
    command: str = ""  # a shell command that prints the audio when run in the folder `path`
    # What follows if a whole file does not last `seconds`. "cut" keeps the start of a longer one, else refuses.
    other_length: Literal["note", "refuse", "cut"] = "note"
    # (start, end, label) in seconds of the recording, which is the file or byte range as played; None if unknown.
    events: list[tuple[float, float, str]] | None = None
    # Further audio of the utterance by name, each with its own path, byte range, span, channel and problem.
    audio_fields: "dict[str, Entry] | None" = None
    rests_on: tuple[str, ...] = ()  # files that it was read from, besides its source's and its `path`
    left_out: tuple[str, ...] = ()  # the names of what the corpus holds for it, and is not read
    origins: tuple[
        tuple[str, str], ...
    ] = ()  # the fields that are not written at `place`, each with its own; "" is all
    is_passing: bool = False  # whether a failure that may pass had a say in it, so that it must not be remembered

    def failed(self, error: Exception) -> "Entry":
        return self._replace(problem=str(error), is_passing=isinstance(error, Passing))

    def elsewhere(self, path: str, offset: int = 0, size: int = -1) -> "Entry":
        """The same span and channel of other audio, as an audio field."""
        is_span = self.start_seconds is not None or self.other_length == "cut"
        return Entry(
            *(self.id, path, None, None, offset, size),
            start_seconds=self.start_seconds,
            seconds=self.seconds if is_span else None,
            sample_span=self.sample_span,
            channel=self.channel,
            place=self.place,
            other_length="cut" if self.other_length == "cut" else "note",
        )

    def without_audio(self, sample_rate: int | None = None) -> "Entry":
        """As an utterance of stored features alone, whose duration is that of its frames unless it has one."""
        assert self.features is not None
        seconds = self.seconds or self.features.num_frames * self.features.frame_shift
        raw = Raw(Codec.NONE, sample_rate or 16000)
        return self._replace(path=self.features.path, size=0, raw=raw, start_seconds=None, seconds=seconds, channel=-1)


def _replaced(entry: Entry, **changes: Any) -> Entry:
    values = list(entry)
    for name, value in changes.items():
        values[_POSITIONS[name]] = value
    return tuple.__new__(Entry, values)


# That of a named tuple looks up each of its members, which for so many takes a tenth of the time of indexing.
_POSITIONS = {name: position for position, name in enumerate(Entry._fields)}
Entry._replace = _replaced  # type: ignore[method-assign,assignment]


class Options(NamedTuple):
    """The arguments of `open_corpus` that formats go by."""

    sample_rate: int | None = None
    data_root: str | None = None
    columns: dict[str, str] | None = None
    is_parallel: bool = False  # whether the source was named as `join`
    time_unit: str | None = None  # one of TIME_UNITS, for the times whose names give none
    sample_bits: int | None = None  # one of SAMPLE_BITS, for samples in integers of 32 bits or more

    @property
    def other_length(self) -> Literal["note", "refuse"]:
        """For a format whose durations are not in columns, and are to be right unless the user waives them."""
        return "note" if (self.columns or {}).get("duration") == "" else "refuse"


class Source(NamedTuple):
    """The files that are indexed and cached together: one archive, or a list of loose files."""

    path: Path
    files: tuple[Path, ...]  # its index is valid while these are unchanged
    named: tuple[Path, ...]  # the user's paths that led here
    list_entries: Callable[["Source"], Iterable[Entry]]
    is_archive: bool
    format: str = ""
    options: Options = Options()
    copy: Path = Path()  # where in the cache it may put what has no byte ranges
    home: Path | None = None  # a folder that must hold nothing but the corpus
    context: str = ""  # what its entries depend on besides its files


def short_names(paths: Sequence[str]) -> list[str]:
    """Ids for files: the stem where that tells them apart, else the path below their common folder."""
    distinct = list(dict.fromkeys(paths))
    root = len(os.path.commonprefix(distinct).rpartition(os.sep)[0]) + 1
    names = {path: os.path.splitext(path.rpartition(os.sep)[2])[0] for path in distinct}
    if len(set(names.values())) < len(names):
        names = {path: os.path.splitext(path)[0][root:] for path in distinct}
        counts = Counter(names.values())
        names = {path: name if counts[name] == 1 else path[root:] for path, name in names.items()}
    return [names[path] for path in paths]


def suffix_of(path: Path) -> str:
    """
    >>> suffix_of(Path("cuts.JSONL.gz"))
    '.jsonl'
    """
    stem, dot, suffix = path.name.lower().removesuffix(".gz").rpartition(".")
    return dot + suffix if stem.strip(".") else ""
