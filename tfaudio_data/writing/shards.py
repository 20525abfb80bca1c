"""`write_shards`: checks the arguments, and cuts the source into shards."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import Any

import loky
import numpy as np

from .. import arguments
from ..audio.limits import MAX_RATE
from ..corpus.corpus import Corpus
from ..corpus.opening import open_unchecked
from ..errors import CorpusError, listing
from ..frontends.names import front_end
from ..indexing.paths import PathLike
from . import FORMATS
from .codecs import CODECS, OPUS_RATES
from .from_arrays import items_of_arrays
from .from_corpus import CorpusItems
from .item import digest
from .packer import Packer
from .spool import Spool
from .writer import REMEDY, Writer, Written


def _parse_part(part: Any) -> tuple[int, int]:
    """Counted from 0. Part 0 is part n, so that job arrays from 0 and from 1 both cover the corpus."""
    text = "1/1" if part is None else "/".join(map(str, part)) if isinstance(part, tuple | list) else str(part)
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or int(match[2]) < max(1, int(match[1])):
        raise ValueError(f'part must be such as "3/16" or (3, 16), for the third of 16 parts, but is {part!r}.')
    return (int(match[1]) - 1) % int(match[2]), int(match[2])


def _front_end(features: Any, sample_rate: int | None) -> Any:
    if features is None or features == "stored":
        return features
    return front_end(features, **({"sample_rate": sample_rate} if sample_rate and isinstance(features, str) else {}))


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
        source.spool = Spool(writer.out)
    ours = [number for number in range(len(runs)) if writer.is_ours(number)]
    writer.expect(sum(len(runs[number]) for number in ours))
    writer.write((number, list(source.take(runs[number])), number == len(runs) - 1) for number in ours)
    writer.finish(len(runs))


def _write_arrays(writer: Writer, source: Iterable[Any], size: int, seed: int | None, **options: Any) -> None:
    """Their number is not known ahead, so each shard is finished once the source has given one more, or has ended."""
    writer.open("arrays")
    writer.expect(None)
    if seed is None:
        items = items_of_arrays(
            source, spools=chain.from_iterable(repeat(Spool(writer.out), size) for _ in count()), **options
        )
    else:
        spooled = list(items_of_arrays(source, spools=repeat(Spool(writer.out)), **options))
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


def _corpus_items(corpus: Corpus, allow_commands: bool, on_error: str) -> CorpusItems:
    items = CorpusItems(corpus, allow_commands)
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


def _opened(source: Any, sample_rate: int | None) -> Corpus | Iterable[Any]:
    if _is_path(source) or (isinstance(source, list | tuple) and source and all(map(_is_path, source))):
        return open_unchecked(source, sample_rate=sample_rate)
    if isinstance(source, Mapping) or not isinstance(source, Corpus | Iterable):
        raise TypeError(f"source must be a Corpus, a path or an iterable of arrays, but is {type(source).__name__}.")
    return source


def _encoding(format: str, codec: str | None, sample_rate: int | None) -> tuple[str, int | None]:
    """The codec and the rate, checked."""
    arguments.choice("format", format, FORMATS)
    codec = arguments.choice("codec", FORMATS[format].CODEC if codec is None else codec, CODECS)
    if sample_rate is not None:
        sample_rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
        if codec == "opus":
            arguments.choice("With Opus, sample_rate", sample_rate, OPUS_RATES)
    return codec, sample_rate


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
    overwrite: bool = False,
    allow_commands: bool = False,
    on_error: str = "raise",
    threads: int | None = None,
    progress: bool = True,
) -> Written:
    """Writes a corpus as shards into the folder `out`, or goes on where the same call stopped.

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
        overwrite: Replaces the shards that `out` holds.
        allow_commands: Runs the shell commands of a Kaldi `wav.scp` or of Lhotse sources.
        on_error: "skip" leaves out what cannot be read, and warns of it.

    Returns:
        The paths of this part's shards, a list that `open_corpus` takes. Its `skipped` has the problems.
    """
    codec, sample_rate = _encoding(format, codec, sample_rate)
    shard_size = arguments.integer("shard_size", shard_size, 1)
    for name, flag in (("shuffle", shuffle), ("overwrite", overwrite), ("allow_commands", allow_commands)):
        arguments.flag(name, flag)
    order_seed = arguments.integer("seed", seed, -(2**63), 2**64 - 1) if shuffle else None
    arguments.choice("on_error", on_error, ("raise", "skip"))
    threads = loky.cpu_count() if threads is None else arguments.integer("threads", threads, 1, 4096)
    if "://" in os.fspath(out):
        raise ValueError(f"out must be a local folder, but is {out!r}. Write there, then copy the shards.")
    share, features = _parse_part(part), _front_end(features, sample_rate)
    source = _opened(source, sample_rate)
    items = _corpus_items(source, allow_commands, on_error) if isinstance(source, Corpus) else None
    config = features if features in (None, "stored") else features.get_config()
    writer = Writer(
        Path(out).expanduser(),
        format,
        Packer(codec, (format, codec) != ("hdf", "wav"), sample_rate, features),
        settings=[format, codec, shard_size, sample_rate, order_seed, config],
        part=share,
        overwrite=overwrite,
        on_error=on_error,
        threads=threads,
        progress=progress,
    )
    with closing(writer):
        if items:
            writer.written.skipped += items.problems
            _write_corpus(writer, items, shard_size, order_seed)
        else:
            stored = features == "stored"
            _write_arrays(writer, source, shard_size, order_seed, default_rate=sample_rate, has_features=stored)
    return writer.written
