"""Refuses a set of shards that is not whole: one with a gap in its numbers, or a pack that did not finish."""

import glob
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from ..cache.mirror import is_mirrored, with_urls
from ..cache.store import Store
from ..cache.store import stamp as stamp_of
from ..errors import CorpusError
from ..formats.parsing.source import Source
from .pack_stamps import read_stamp

PACKS = Store("packs", 1)
_PACKED = re.compile(r"(.*/(?:shard-|recording\.))(\d{6,})(\.(?:tar|ogg\.zip|hdf|tfrecord|parquet))", re.DOTALL)
_HASH = re.compile(r"-[0-9a-f]{16}(?=\.)")
_NUMBERED = (
    re.compile(r"(.*-)(\d{1,9})(-of-(\d{1,9})[^/]*)"),
    re.compile(r"(.*\D)(\d{1,9})((?:[^\d/]*/)?[^\d/]*)"),
)


def _gaps(paths: Iterable[str]) -> Iterator[str]:
    """A message for each set with gaps. A shard that is there, but was not named, was left out on purpose."""
    sets: dict[tuple[str, str, int], dict[int, str]] = {}
    for path in paths:
        stem, suffix = os.path.splitext(path) if path.endswith((".h5", ".hdf5", ".bz2")) else (path, "")
        if match := ("-of-" in stem and _NUMBERED[0].fullmatch(stem)) or _NUMBERED[1].fullmatch(stem):
            total = int(match[4]) if match.re is _NUMBERED[0] else 0
            # Hugging Face may end each name with a hash of its own.
            end = _HASH.sub("-*", match[3]) + suffix
            sets.setdefault((match[1], end, total), {})[int(match[2])] = match[2]
    for (start, end, total), found in sets.items():
        low, high = min(found), max(found)
        if total:
            low, high = (1, total) if high == total else (0, total - 1)
        width = len(found[min(found)])
        is_padded = width > 1 and found[min(found)].startswith("0")
        # Far-apart numbers, such as years or speakers, are no set.
        if high - low >= (100 * len(found) if total or is_padded else 2 * len(found)):
            continue
        names = {n: f"{start}{n:0{width if is_padded else 1}d}{end}" for n in range(low, high + 1) if n not in found}
        missing = [
            number for number, name in names.items() if not (os.path.lexists(name) or ("*" in end and glob.glob(name)))
        ]
        if missing:
            more = f", and so are {len(missing) - 1} more" * (len(missing) > 1)
            yield f"{names[missing[0]]}: shard {missing[0]} is missing from the numbered set{more}."


def _fault_of_pack(shards: dict[int, str]) -> str:
    """Of files that have the names of one. Empty if they are a whole pack, or none."""
    last = shards[max(shards)]
    if not (stamp := read_stamp(with_urls(last))):
        return ""
    if stamp.ending == "more":
        return f"{last}: the pack goes on after this shard, but there is no further one. Run it again to finish it."
    if missing := [number for number in range(len(shards)) if number not in shards]:
        return f"{last}: shard {missing[0]} of this pack is missing. Run the pack, or its missing parts, again."
    # Each look at a remote shard would be a request.
    for path in [shards[0]] if is_mirrored(last) else shards.values():
        if (other := read_stamp(with_urls(path))) and other.job and stamp.job and other.job != stamp.job:
            return f"{path}: it is from another pack than {os.path.basename(last)}. Run the pack, or its parts, again."
    return ""


def _unfinished(paths: Iterable[str]) -> Iterator[str]:
    for start, end in sorted({(match[1], match[3]) for match in map(_PACKED.fullmatch, paths) if match}):
        folder = os.path.join(os.path.dirname(start), "")
        beside = filter(None, (_PACKED.fullmatch(folder + name) for name in os.listdir(folder)))
        shards = dict(sorted((int(match[2]), match[0]) for match in beside if match.group(1, 3) == (start, end)))
        yield PACKS.entry([(path, stamp_of(path)) for path in shards.values()]).get(
            lambda path: json.loads(path.read_bytes()),
            partial(_fault_of_pack, shards),
            lambda fault, file: file.write(json.dumps(fault).encode()),
            unwritable=lambda _: None,
        )


class PartOfSet(list[Path | str]):
    """Shards that are meant to be opened without the rest of their set."""


def refuse_missing_shards(named: object, sources: Sequence[Source]) -> None:
    """`named` is what the user gave. A single shard may be opened by its own name."""
    archives = [source for source in sources if source.is_archive]
    only = named[0] if isinstance(named, list | tuple) and len(named) == 1 else named
    name = os.path.basename(only) if isinstance(only, str | os.PathLike) else None
    if isinstance(named, PartOfSet) or (len(archives) == 1 and name in [path.name for path in archives[0].files]):
        return
    paths = [str(source.path) for source in archives]
    for fault in filter(None, chain(_gaps(paths), _unfinished(paths))):
        raise CorpusError(f"{with_urls(fault)} To use what is there, pass allow_missing=True (--allow-missing).")
