"""`write_shards`: cuts the source into shards."""

import errno
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from functools import partial
from itertools import chain, count, islice, repeat
from typing import Any

import numpy as np

from .. import storage
from ..corpus.corpus import Corpus
from ..corpus.opening import open_unchecked
from ..errors import CorpusError, listing
from ..indexing.paths import PathLike
from .from_arrays import items_of_arrays
from .from_corpus import CorpusItems
from .item import digest
from .job import Job
from .packed import is_free
from .spool import Spool
from .writer import REMEDY, Writer, Written


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _shuffled(size: int, seed: int) -> np.ndarray:
    # RandomState's stream is the same in every NumPy release, so all machines agree on it.
    return np.random.RandomState(divmod(seed % 2**64, 2**32)).permutation(size)


def _write_corpus(writer: Writer, source: CorpusItems, size: int, seed: int | None) -> None:
    order = source.order if seed is None else source.order[_shuffled(len(source.order), seed)]
    runs = [order[start : start + size] for start in range(0, len(order), size)]
    writer.open(digest(source.take(source.order), None), len(runs), source.first_in_use)
    if seed is not None:
        source.spool = Spool(writer.scratch)
    ours = [number for number in range(len(runs)) if writer.is_ours(number)]
    writer.expect(sum(len(runs[number]) for number in ours))
    writer.write((number, list(source.take(runs[number], writer.scratch)), number == len(runs) - 1) for number in ours)
    writer.finish(len(runs))


def _write_arrays(writer: Writer, source: Iterable[Any], job: Job) -> None:
    """Their number is not known ahead, so each shard is finished once the source has given one more, or has ended."""
    size, seed = job.shard_size, job.order_seed
    items_in = partial(items_of_arrays, source, job.sample_rate, job.features == "stored")
    writer.open("arrays")
    writer.expect(None)
    if seed is None:
        items = items_in(chain.from_iterable(repeat(Spool(writer.scratch), size) for _ in count()))
    else:
        spooled = list(items_in(repeat(Spool(writer.scratch))))
        items = (spooled[place] for place in _shuffled(len(spooled), seed))
    num_shards, following = 0, list(islice(items, 1))
    while following:
        run, is_last = [*following, *islice(items, size - 1)], False
        try:
            is_last = not (following := list(islice(items, 1)))
        finally:  # a source that fails there does not cost the shard before
            if writer.is_ours(num_shards):
                writer.write([(num_shards, run, is_last)])
            else:
                writer.check(num_shards, run, is_last)
        num_shards += 1
    if not num_shards:
        raise CorpusError("The source is empty: it yields no utterances.")
    writer.finish(num_shards)


def _corpus_items(corpus: Corpus, job: Job) -> CorpusItems:
    allow_commands, on_error = job.allow_commands, job.on_error
    items = CorpusItems(corpus, allow_commands, _audio_fields(corpus, job.format, job.drop))
    if items.commands and not allow_commands and (on_error == "raise" or not len(items.order)):
        first = items.commands[0]
        raise CorpusError(
            f'{first.place}: utterance "{first.id}" comes from a shell command, as {len(items.commands)} do in all. '
            "Read the commands, and if you trust them, run them with allow_commands=True (--allow-commands)."
        )
    if items.problems and on_error == "raise":
        raise CorpusError(f"{len(items.problems)} utterance(s) cannot be read:{listing(items.problems)}\n{REMEDY}")
    if not len(items.order):
        raise CorpusError(f"The source is empty: it has no utterance that can be read.{listing(items.problems)}")
    return items


def _audio_fields(corpus: Corpus, format: str, drop: Collection[str]) -> list[str]:
    """Those to write. Refuses what the shards would lack, unless it is in `drop`."""
    names = [name for name in corpus._index.audio_fields if name not in drop]
    held = format in ("shar", "webdataset", "parquet")
    if unfit := [name for name in names if not (held and is_free(name) and name != "cuts")]:
        remedy = "Join it under a plain name in lower case" if held else "Take shar, webdataset or parquet"
        raise CorpusError(
            f'The format {format} has no place for the audio field "{unfit[0]}". {remedy}, or leave it out with '
            f"drop={unfit!r} (--drop)."
        )
    if lost := [name for name in corpus._index.left_out if name not in drop]:
        raise CorpusError(
            f"The source holds {', '.join(lost[:10])}, which is not read, so the shards would lack it. To go on "
            f"without, pass drop={lost!r} (--drop)."
        )
    return names


def _opened(source: Any, sample_rate: int | None, storage_options: Any) -> Corpus | Iterable[Any]:
    if _is_path(source) or (isinstance(source, list | tuple) and source and all(map(_is_path, source))):
        return open_unchecked(source, sample_rate=sample_rate, storage_options=storage_options)
    if isinstance(source, Mapping) or not isinstance(source, Corpus | Iterable):
        raise TypeError(f"source must be a Corpus, a path or an iterable of arrays, but is {type(source).__name__}.")
    return source


def _write(source: Corpus | Iterable[Any], out: PathLike, job: Job) -> Written:
    items = _corpus_items(source, job) if isinstance(source, Corpus) else None
    with closing(Writer(out, job, items.audio_fields if items else ())) as writer:
        try:
            if items:
                writer.written.skipped += items.problems
                _write_corpus(writer, items, job.shard_size, job.order_seed)
            else:
                _write_arrays(writer, source, job)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or error.filename:
                raise
            raise OSError(error.errno, os.strerror(error.errno), str(writer.scratch)) from None
    return writer.written


def write_shards(
    source: Any,
    out: PathLike,
    format: str = "shar",
    codec: str | None = None,
    *,
    shard_size: int = 1000,
    sample_rate: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    features: Any = None,
    part: str | tuple[int, int] | None = None,
    drop: Collection[str] = (),
    overwrite: bool = False,
    allow_commands: bool = False,
    on_error: str = "raise",
    threads: int | None = None,
    progress: bool = True,
    storage_options: Mapping[str, Any] | None = None,
) -> Written:
    """Writes a corpus as shards into the folder or to the URL `out`, or goes on where the same call stopped.

    Args:
        source: A Corpus, what `open_corpus` takes, or an iterable of arrays, of dicts such as
            `{"waveform": array, "sample_rate": 16000, "id": "a", "text": "hello", "speaker": "s"}`
            or of tuples `([id,] array[, rate][, text[, speaker]])`.
        format: "shar", "webdataset", "oggzip", "hdf", "tfrecord" or "parquet".
        codec: "wav", "flac", "ogg", "opus" or "copy". By default "ogg" in OggZip, "wav" in HDF and else "flac".
        shard_size: Utterances in each shard.
        sample_rate: Resamples to it. It is also the rate of audio that states none.
        shuffle: Over the whole source, by `seed`.
        features: A front end or its name, to store beside the audio; "stored" for the source's own.
        part: Such as "3/16": writes only that share of the shards.
        drop: The names of fields and audio fields to leave out.
        overwrite: Replaces the shards that `out` holds.
        allow_commands: Runs the shell commands of a Kaldi `wav.scp` or of Lhotse sources.
        on_error: "skip" leaves out what cannot be read, and warns of it.
        storage_options: The arguments of the fsspec driver, for `out` and for a source that is given by URL.

    Returns:
        The paths of this part's shards, a list that `open_corpus` takes. Its `skipped` has the problems.
    """
    job = Job(**{name: value for name, value in locals().items() if name in Job.__annotations__})
    with storage.using(storage_options, [storage.public(os.fspath(out))]):
        return _write(_opened(source, job.sample_rate, storage_options), out, job)
