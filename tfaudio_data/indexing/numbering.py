"""Notices the shards that a numbered set lacks."""

import os
import re
from collections.abc import Iterable, Iterator

_NUMBERED = (
    re.compile(r"(.*-)(\d{1,9})(-of-(\d{1,9})[^/]*)"),
    re.compile(r"(.*\D)(\d{1,9})((?:[^\d/]*/)?[^\d/]*)"),
)


def missing_shards(paths: Iterable[str]) -> Iterator[str]:
    """A message for each set with gaps. A shard that is there, but was not named, was left out on purpose."""
    sets: dict[tuple[str, str, int], dict[int, str]] = {}
    for path in paths:
        stem, suffix = re.fullmatch(r"(.*?)(\.h5|\.hdf5|\.bz2|)", path, re.DOTALL).groups()  # type: ignore[union-attr]
        if match := _NUMBERED[0].fullmatch(stem) or _NUMBERED[1].fullmatch(stem):
            total = int(match[4]) if match.re is _NUMBERED[0] else 0
            # Hugging Face may end each name with a hash of its own.
            end = re.sub(r"-[0-9a-f]{16}(?=\.)", "-*", match[3]) + suffix
            sets.setdefault((match[1], end, total), {})[int(match[2])] = match[2]
    for (start, end, total), found in sets.items():
        low, high = min(found), max(found)
        if total and len(found) > 1:
            low, high = (1, total) if high == total else (0, total - 1)
        width = len(found[min(found)])
        is_padded = width > 1 and found[min(found)].startswith("0")
        # Far-apart numbers, such as years or speakers, are no set.
        if high - low >= (100 * len(found) if total or is_padded else 2 * len(found)):
            continue
        names = {n: f"{start}{n:0{width if is_padded else 1}d}{end}" for n in range(low, high + 1) if n not in found}
        missing = [number for number, name in names.items() if not os.path.lexists(name)]
        if missing:
            more = f", and so are {len(missing) - 1} more" * (len(missing) > 1)
            yield f"{names[missing[0]]}: shard {missing[0]} is missing from the numbered set{more}."
