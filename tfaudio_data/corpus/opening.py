"""From the user's paths and patterns to a Corpus."""

import errno
import os
from collections.abc import Iterator, Mapping
from typing import Any

from .. import storage
from ..errors import CorpusError, listing, warn
from ..formats import memory
from ..formats.parsing.scales import refuse_two_scales
from ..indexing.building import build_index
from ..indexing.events import with_events
from ..indexing.paths import PathLike, Paths, patterns_of
from ..indexing.sources import Joined, Table, found_sources
from .corpus import Corpus


def open_unchecked(
    paths: Paths | Table, *, events: Paths | None = None, reindex: bool = False, **options: Any
) -> Corpus:
    """`open_corpus` for callers that report the problems themselves. The corpus may be empty."""
    with found_sources(paths, **options) as (sources, names):
        index = build_index(sources, reindex, names)
    if options.get("sample_bits") is None:
        refuse_two_scales(index)
    if events is not None and len(index):
        with storage.using(options.get("storage_options"), patterns_of(events)):
            index = with_events(index, events, reindex)
    return Corpus(index)


def report(corpus: Corpus, paths: Paths | Table) -> Corpus:
    """Refuses an empty corpus, and warns of what is wrong with any other."""
    index = corpus._index
    if not len(index):
        cause = f"none of its entries can be read:{listing(index.problems)}" if index.problems else "it lists nothing."
        if index.problems and all(os.strerror(errno.ENOENT) in problem.cause for problem in index.problems):
            cause += "\nIf the audio is elsewhere, pass data_root= to open_corpus, or --data-root."
        raise CorpusError(
            f"{memory.NAME if memory.is_table(paths) else patterns_of(paths)[0]}: the corpus is empty: {cause}"
        )
    if index.notes:
        warn(f"The corpus differs from its metadata:{listing(index.notes)}")
    if index.problems:
        warn(f"{len(index.problems)} utterance(s) cannot be read; see corpus.problems:{listing(index.problems)}")
    return corpus


def open_corpus(
    paths: Paths | Table,
    *,
    sample_rate: int | None = None,
    data_root: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    join: Joined = None,
    events: Paths | None = None,
    time_unit: str | None = None,
    sample_bits: int | None = None,
    allow_missing: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    reindex: bool = False,
) -> Corpus:
    """Opens a corpus in any of the formats of docs/formats.md, and indexes it the first time.

    Args:
        paths: A file, a folder, a glob, a brace pattern such as `part-{00..15}.zip`, or a list of them.
            Files with text or targets but no audio are joined to the others by id.
            Or a table: a DataFrame, a dict of columns or a list of dicts, with the columns of a CSV file.
        sample_rate: For formats that store none. Audio that states its own rate is read at that rate.
        data_root: What a manifest's relative paths count from, and the value of a leading `$data_root`.
        columns: Which column or key holds what, where its name does not tell: `{"audio": "clip", "text": "norm"}`.
        join: Parallel files, whose text and fields are added by id; or a dict from field names to such files, or to
            audio, which becomes an audio field: `{"clean": "clean_speech/"}`.
        events: Files or folders of timed events: RTTM, CTM, DCASE, AudioSet, Audacity, Raven or TextGrid.
        time_unit: "seconds", "ms" or "samples", for columns of times whose names do not tell.
        sample_bits: 16, 24 or 32: the scale of samples that are stored in integers of 32 bits or more.
        allow_missing: Opens a set of shards that has gaps, or a pack that did not finish.
        storage_options: For URLs: the arguments of their fsspec driver, such as keys or an endpoint, or a dict of
            those for each scheme. They stay in the memory of this process.
        reindex: Scans again, whatever is cached. Needed after whole audio files of a manifest changed their lengths.
    """
    paths = list(paths) if isinstance(paths, Iterator) else paths
    corpus = open_unchecked(
        paths,
        sample_rate=sample_rate,
        data_root=data_root,
        columns=columns,
        join=join,
        events=events,
        time_unit=time_unit,
        sample_bits=sample_bits,
        allow_missing=allow_missing,
        storage_options=storage_options,
        reindex=reindex,
    )
    return report(corpus, paths)
