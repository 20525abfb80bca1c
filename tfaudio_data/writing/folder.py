"""The output folder: which shards it has, whose they are, and how a new one appears whole or not at all.

Nothing but shards is kept there, as Lhotse takes every file of a Shar folder for a field. Each shard has a
stamp in it instead.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO

from .. import storage
from ..errors import CorpusError, listing, warn
from ..formats.parsing.source import INDEX_SUFFIX
from ..indexing.pack_stamps import Stamp, read_stamp

_SHARD = re.compile(r"shard-(\d+)\.(?:tar|ogg\.zip|hdf|tfrecord|parquet)")
_SHAR = re.compile(r"([^.]+)((?:\.\d{6,})?)\.(?:tar|jsonl(?:\.gz)?)(?:\.idx)?")
_PARTIAL = re.compile(r"\.(.+)\.[0-9a-f]{32}\.partial")
_REMEDY = "Choose another folder, or replace its shards with overwrite=True (--overwrite)."


def _number(name: str, names: Collection[str]) -> int | None:
    """Of the shard that a file belongs to, in any format that we write; `names` are those of its folder."""
    if match := _SHARD.fullmatch(name):
        return int(match[1])
    if match := _SHAR.fullmatch(name):
        field, number = match.groups()
        own = field in ("cuts", "recording", "features") and (number or "recording.tar" in names)
        if own or (number and f"cuts{number}.jsonl.gz" in names):
            return int(number[1:] or 0)
    return None


class Folder:
    """Refuses a folder that holds anything but shards of `job`, unless `overwrite`.

    Args:
        names: Of a shard's files, with a place for its number. The first has the stamp.
        is_ours: Whether this process writes the shard of a number; other machines write the rest.
        is_source: The first of some files that the source is read from, which not even `overwrite` removes.
    """

    def __init__(
        self,
        path: str,
        names: Sequence[str],
        job: str,
        *,
        is_ours: Callable[[int], bool],
        overwrite: bool,
        is_source: Callable[[list[str]], str | None],
    ) -> None:
        if storage.stamp(path):
            raise CorpusError(f"{path}: it is a file, but shards go into a folder. Choose another name.")
        self._path, self._names, self.found, self._outdated = path, names, dict[int, Stamp](), list[str]()
        is_remote = storage.is_remote(path)
        present = set(storage.names_in(path) if is_remote else os.listdir(path) if os.path.exists(path) else ())
        others, self._present = [], {f"{path}/{name}" for name in present}
        for name in sorted(present):
            file, partial = f"{path}/{name}", _PARTIAL.fullmatch(name)
            if (number := _number(partial[1] if partial else name, present)) is None:
                others += [] if name.startswith(".") or name.endswith((INDEX_SUFFIX, "lost+found")) else [file]
                continue
            if partial or overwrite:
                # Each part clears its own shards, so that none removes what another has just written.
                self._outdated += [file] if is_ours(number) else []
                continue
            stamp = read_stamp(self.files(number)[0]) if file in self.files(number) else None
            if not stamp or stamp.job not in (job, ""):
                raise CorpusError(f"{file}: it exists, and is from another source or other settings. {_REMEDY}")
            self.found[number] = stamp
        if others and not (self.found or overwrite):
            raise CorpusError(
                f"{path}: the folder is not empty: it holds {os.path.basename(others[0])}. "
                "Choose another, or write beside what it holds with overwrite=True (--overwrite)."
            )
        if used := is_source(self._outdated):
            raise CorpusError(f"{used}: it is part of the source, so it cannot be replaced. Choose another folder.")
        if others and overwrite:
            warn(f"{path}: these files are not shards, and stay beside the new ones:{listing(others)}")

    def files(self, number: int) -> list[str]:
        return [f"{self._path}/{name.format(number)}" for name in self._names]

    def has(self, number: int, stamp: Stamp) -> bool:
        """Whether the shard is there, whole, and known to be up to date. Raises if it holds other utterances."""
        if stamp.ending == "last":
            self.check_end(number + 1)
        if not (found := self.found.get(number)) or not found.content:
            return False
        if found.content != stamp.content or found.audio not in (stamp.audio, ""):
            what = "other utterances" if found.content != stamp.content else "other audio than the source has now"
            raise CorpusError(f"{self.files(number)[0]}: it exists, and holds {what}. {_REMEDY}")
        return found == stamp and self._present.issuperset(self.files(number))

    def check_end(self, num_shards: int) -> None:
        if extra := [number for number in self.found if number >= num_shards]:
            raise CorpusError(f"{self.files(extra[0])[0]}: it exists, but the source ends before it. {_REMEDY}")

    def remove_outdated(self) -> None:
        while self._outdated:
            storage.remove(self._outdated.pop())

    @contextmanager
    def new_shard(self, number: int) -> Iterator[list[IO[bytes]]]:
        """The shard's files, which appear when the block ends without an error."""
        with ExitStack() as stack:
            drafts = [stack.enter_context(storage.Draft(target)) for target in self.files(number)]
            yield [draft.file for draft in drafts]
            for draft in drafts:  # all are on the disk before the first appears
                draft.file.flush()
                os.fsync(draft.file.fileno())
            if number in self.found:  # blank, of format 1, at another end, or killed between its files
                self._outdated += self.files(number)
            self.remove_outdated()
            for draft in drafts:
                draft.publish()
