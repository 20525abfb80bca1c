"""Writes the shards that are not there yet, with their utterances encoded on all cores."""

import os
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice, tee
from pathlib import Path

from .. import storage
from ..audio.limits import AudioError
from ..errors import CorpusError, Problem, listing, warn
from ..indexing.numbering import PartOfSet
from ..indexing.pack_stamps import Stamp
from . import FORMATS, shar
from .folder import Folder
from .item import Item, digest
from .job import Job
from .packed import Packed, Shard
from .packer import Packer
from .workers import in_order, progress_bar

REMEDY = 'Repair the source, or pass on_error="skip".'


Run = tuple[int, list[Item], bool]  # a shard's number, its utterances, and whether it is the last


class Written(PartOfSet):
    """The paths or URLs of a part's shards, and what one call did.

    Attributes:
        kept: How many of the shards were there already.
        num_utterances, seconds: Of the other shards.
        skipped: The problems of the utterances that were left out.
    """

    def __init__(self) -> None:
        super().__init__()
        self.kept, self.num_utterances, self.seconds = 0, 0, 0.0
        self.skipped: list[Problem] = []


class Writer:
    """Call `open`, then `write` for the shards that are ours, `finish` and `close`."""

    def __init__(self, out: "str | os.PathLike[str]", job: Job, audio_fields: Sequence[str]) -> None:
        self._is_remote = storage.is_remote(out)
        self.out = storage.public(os.fspath(out)).rstrip("/") if self._is_remote else str(Path(out).expanduser())
        self.scratch = Path(tempfile.gettempdir() if self._is_remote else self.out)  # for files without a name
        self.written, self._job, self._format = Written(), job, FORMATS[job.format]
        self._packer = Packer(job.codec, (job.format, job.codec) != ("hdf", "wav"), job.sample_rate, job.features)
        self._audio_fields = audio_fields
        self._num_shards, self._bins, self._progress = 0, 0, progress_bar("", None, show=False)

    def is_ours(self, number: int) -> bool:
        """A part is a run of shards or, where their number is not known, every n-th."""
        part, num_parts = self._job.part
        return part == (number * num_parts // self._num_shards if number < self._num_shards else number % num_parts)

    def open(
        self, source: str, num_shards: int = 0, is_source: Callable[[list[str]], str | None] = lambda files: None
    ) -> None:
        """`source` is a digest of what is known of the source ahead."""
        self._digest, self._num_shards = digest([], [source, self._job.settings]), num_shards
        names = (
            shar.files(self._packer.has_features, self._audio_fields) if self._format is shar else self._format.FILES
        )
        self._folder = Folder(
            self.out, names, self._digest, is_ours=self.is_ours, overwrite=self._job.overwrite, is_source=is_source
        )
        self.scratch.mkdir(parents=True, exist_ok=True)

    def expect(self, num_utterances: int | None) -> None:
        """Starts the progress bar."""
        self._progress = progress_bar("Packing", num_utterances, self._job.progress)

    def _stamp(self, items: list[Item], is_last: bool) -> Stamp:
        first = None
        with suppress(AudioError):
            first = zlib.crc32(items[0].encoded() or b"")
        audio = digest([], [item.checksum() for item in items])
        return Stamp(self._digest, digest(items, first), audio, "last" if is_last else "more")

    def check(self, number: int, items: list[Item], is_last: bool) -> None:
        """Raises if another part has written this shard from other utterances."""
        self._folder.has(number, self._stamp(items, is_last))

    def write(self, shards: Iterable[Run]) -> None:
        """The threads work on the next shard while one is finished."""
        ahead, behind = tee(self._missing(shards))
        wanted = (item for _, items, _ in ahead for item in items)
        with closing(in_order(self._packer, wanted, self._job.threads)) as results:
            for number, items, stamp in behind:
                with self._folder.new_shard(number) as files:
                    name = os.path.basename(self._folder.files(number)[0])
                    holds = self._packer.codec, self._packer.has_features, self._audio_fields
                    shard = Shard(files, name, self.scratch, str(stamp), *holds)
                    self._format.write(shard, self._good(islice(results, len(items))))

    def finish(self, num_shards: int) -> None:
        self._folder.check_end(num_shards)
        self._folder.remove_outdated()
        if self.written and not (self.written.kept or self.written.num_utterances):
            raise CorpusError(f"{self.out}: its shards are empty: nothing can be read.{listing(self.written.skipped)}")

    def close(self) -> None:
        """Warns after an error too, as a later run does not look into the shards that are done."""
        self._progress.close()
        self._packer.report()
        if skipped := self.written.skipped:
            warn(f"{len(skipped)} utterance(s) cannot be read, and were left out:{listing(skipped)}")

    def _missing(self, shards: Iterable[Run]) -> Iterator[tuple[int, list[Item], Stamp]]:
        for number, items, is_last in shards:
            path = self._folder.files(number)[0]
            self.written.append(path if self._is_remote else Path(path))
            if self._folder.has(number, stamp := self._stamp(items, is_last)):
                self.written.kept += 1
                self._progress.update(len(items))
            else:
                yield number, items, stamp

    def _good(self, results: Iterable[Packed | Problem]) -> Iterator[Packed]:
        for result in results:
            self._progress.update()
            if isinstance(result, Packed) and result.features:
                bins = result.features.values.shape[1]
                self._bins = self._bins or bins
                if bins != self._bins:
                    result = Problem(result.id, self.out, f"has features of {bins} bins, not {self._bins}")
            if isinstance(result, Packed):
                self.written.num_utterances += 1
                self.written.seconds += result.duration
                yield result._replace(fields={k: v for k, v in result.fields.items() if k not in self._job.drop})
            elif self._job.on_error == "skip":
                self.written.skipped.append(result)
            else:
                raise CorpusError(f"{result} {REMEDY}")
