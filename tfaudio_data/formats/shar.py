"""Lhotse Shar: a folder with cuts.000000.jsonl.gz and recording.000000.tar for each shard.

The tar has two members per cut, in the order of the cuts: the audio `<id>.<suffix>`, then `<id>.json`.
The audio is the cut's own span and channels. Its rate is taken from the audio, as the cuts file keeps
the old one when Lhotse writes Opus.
"""

import re
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import CorpusError, warn
from .source import Entry, Source
from .text import claimed_seconds, parse_object, read_lines

_FILE = re.compile(r"([^.]+)((?:\.\d+)?)\.(?:tar|jsonl|jsonl\.gz)(?:\.idx)?")


def _cuts_file(folder: Path, number: str) -> Path | None:
    return next(filter(Path.is_file, (folder / f"cuts{number}.jsonl{end}" for end in (".gz", ""))), None)


def _shard_of(file: Path) -> str | None:
    """The number, as ".000003", of the shard that `file` belongs to; "" in a set without numbers."""
    if not (match := _FILE.fullmatch(file.name)):
        return None
    field, number = match.groups()
    if number:
        return number if field in ("cuts", "recording") or _cuts_file(file.parent, number) else None
    return "" if field in ("cuts", "recording") and (file.parent / "recording.tar").is_file() else None


def find_sources(paths: list[Path]) -> Iterator[Source]:
    shards: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        found = {(file.parent, number): None for file in files if (number := _shard_of(file)) is not None}
        for shard in found:
            shards.setdefault(shard, []).append(path)
        numbers = {int(number[1:]) for _, number in found if number}
        if path.is_dir() and numbers and max(numbers) - min(numbers) >= len(numbers):
            gap = min(number + 1 for number in numbers if number + 1 not in numbers)
            warn(f"{path}: shard {gap} is missing from the numbered set.")
    for (folder, number), named in shards.items():
        cuts, tar = _cuts_file(folder, number), folder / f"recording{number}.tar"
        if cuts is None or not tar.is_file():
            missing = tar if cuts else folder / f"cuts{number}.jsonl.gz"
            raise CorpusError(f"{missing}: the file is missing. A Shar shard needs its cuts and its recordings.")
        yield Source(tar, (tar, cuts), tuple(named), list_entries, is_archive=True)


def _entry(cut: dict[str, Any], member: tarfile.TarInfo, path: Path) -> Entry:
    supervisions = sorted(cut.get("supervisions") or [], key=lambda supervision: supervision.get("start", 0))
    texts = [supervision["text"] for supervision in supervisions if supervision.get("text") is not None]
    fields = {}
    for name in ("speaker", "language", "gender"):
        if len(values := {supervision.get(name) for supervision in supervisions} - {None}) == 1:
            fields[name] = values.pop()
    return Entry(
        str(cut["id"]),
        str(path),
        " ".join(texts) if texts else None,
        fields,
        offset=member.offset_data,
        size=member.size,
        seconds=claimed_seconds(cut.get("duration")),
        problem="has no audio in this shard" if member.name.endswith(".nodata") else "",
    )


def list_entries(source: Source) -> list[Entry]:
    path, cuts = source.files
    try:
        with tarfile.open(path, "r:") as tar:
            members = [member for member in tar if member.isfile() and not Path(member.name).name.startswith("._")]
    except (tarfile.TarError, OSError) as error:
        raise CorpusError(f"{path}: the tar is cut short or damaged ({error}). Copy the file again.") from None
    lines = list(read_lines(cuts))
    if len(members) != 2 * len(lines):
        for number, line in lines:
            try:
                parse_object(line)
            except ValueError as error:
                raise CorpusError(f"{cuts}, line {number}: it {error}. Keep one cut on each line.") from None
        raise CorpusError(
            f"{path}: it has {len(members)} members, but the {len(lines)} cuts of {cuts.name} need two each. "
            "One of them is cut short or from another set; copy both again."
        )
    entries = []
    for (number, line), member in zip(lines, members[::2], strict=True):
        place = f"{cuts}, line {number}"
        try:
            entry = _entry(parse_object(line), member, path)
            if member.name.rpartition(".")[0] != entry.id:
                entry = entry._replace(place=place, problem=f"is not what the tar holds at its place ({member.name})")
        except ValueError as error:
            entry = Entry("", "", place=place, problem=str(error))
        except (KeyError, TypeError, AttributeError) as error:
            entry = Entry("", "", place=place, problem=f"is not a Lhotse cut ({error!r})")
        entries.append(entry)
    return entries
