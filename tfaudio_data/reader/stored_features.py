"""A corpus's stream of features, made ready for a Reader.

Features that are not plain float32, such as lilcom, are converted into the cache first, one file for each shard.
That happens only here, so it costs nothing to those who want the audio.
"""

import dataclasses
import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

import loky
import numpy as np
from tqdm import tqdm

from ..audio.limits import AudioError
from ..cache.converted import CONVERTED, ConvertedCopy, make_room, unwritable
from ..cache.store import stamp
from ..corpus.utterances import utterances
from ..errors import CorpusError
from ..index.columns import FEATURES, pack_strings
from ..index.index import Index
from ..index.streams import path_columns
from .restoring import Copies

Causes = dict[int, str]


def _convert(index: Index, rows: np.ndarray, causes: Causes, file: IO[bytes]) -> None:
    """The rows' features end to end; then JSON with the causes of those that failed."""
    sizes = index.stream(FEATURES)["num_samples"]
    make_room(4 * int(sizes[rows].sum()))
    for number, (row, utterance) in enumerate(zip(rows, utterances(index, rows), strict=True)):
        try:
            features = utterance.features()
            assert features is not None
            file.write(features.tobytes())
        except AudioError as error:
            if "needs the extra" in str(error):
                raise CorpusError(str(index.problem(row, str(error)))) from None
            causes[number] = str(error)
            file.write(bytes(4 * int(sizes[row])))
    file.write(json.dumps(list(causes.items())).encode())


def _causes(size: int, path: Path) -> Causes:
    with open(path, "rb") as file:
        file.seek(size)
        return dict(json.loads(file.read()))


def _converted(index: Index, rows: np.ndarray) -> tuple[ConvertedCopy, Causes]:
    """The file with the features of some rows of a shard, and the causes of the rows that failed."""
    stream = index.stream(FEATURES)
    paths = stream.paths(rows)
    numbers = [stream[name][rows].tolist() for name in ("offset", "size", "num_samples", "num_bins")]
    identity = [
        paths,
        [stamp(index.place(path)) for path in dict.fromkeys(paths)],
        numbers,
        stream.strings("recipe", rows),
    ]
    entry = CONVERTED.entry(identity, os.path.basename(paths[0]))

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):  # the cache was deleted just now, and reading asks again
            raise unwritable(index.place(paths[0]), entry.path, error) from None

    size = 4 * sum(numbers[2])
    make = partial(entry.get, partial(_causes, size), dict, partial(_convert, index, rows), unwritable=refuse)
    causes = make()
    copy = ConvertedCopy(str(entry.path), [size + len(json.dumps(list(causes.items())))], make)
    return copy, {int(rows[number]): cause for number, cause in causes.items()}


def _with_copies(index: Index, usable: np.ndarray) -> tuple[Index, Causes, Copies]:
    """The stream, with the shards that have recipes in converted files."""
    stream, ends = index.stream(FEATURES), index.ends("shard_size").tolist()
    shards = [np.arange(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    wanted = {shard: rows[usable[rows]] for shard, rows in enumerate(shards) if stream["recipe_sizes"][rows].any()}
    wanted = {shard: rows for shard, rows in wanted.items() if len(rows)}
    with ThreadPoolExecutor(loky.cpu_count()) as workers:
        results = workers.map(partial(_converted, index), wanted.values())
        progress = tqdm(results, "Converting features", len(wanted), unit=" shards", delay=0.5)
        converted = dict(zip(wanted, progress, strict=True))
    offsets, sizes = stream["offset"].copy(), 4 * stream["num_samples"].astype(np.int64) * usable
    whole_sizes = stream["whole_size"].copy()
    pieces, copies, columns, causes = list(stream.raw_strings("pieces")), dict(stream.copies), [], Causes()
    for shard, rows in enumerate(shards):
        if shard in converted:
            # Its name tells its content, so it needs no stamp, and one that is made again serves as well.
            paths, stamps = [converted[shard][0].path] * len(rows), {}
            copies[paths[0]] = [stream.paths(wanted[shard][:1])[0], None, None]
            offsets[rows], whole_sizes[rows] = np.cumsum(sizes[rows]) - sizes[rows], -1
            causes |= converted[shard][1]
            pieces[rows[0] : rows[-1] + 1] = [b""] * len(rows)
        else:
            paths = stream.paths(rows)
            stamps = {paths[0]: [int(stream[name][shard]) for name in ("file_size", "file_mtime_ns")]}
        columns.append(path_columns("", paths, stamps))
    arrays = {name: np.concatenate([shard[name] for shard in columns]) for name in columns[0]}
    arrays |= {"offset": offsets, "size": sizes, "whole_size": whole_sizes} | pack_strings("pieces", pieces)
    return (
        dataclasses.replace(stream, arrays=stream.arrays | arrays, copies=copies),
        causes,
        Copies(copy for copy, _ in converted.values()),
    )


class StoredFeatures:
    """What `Pipeline(features="stored")` reads.

    Attributes:
        index: Has the features as the raw samples of its rows.
        failures: The rows without usable features. Their `num_frames` is 0.
    """

    def __init__(self, index: Index) -> None:
        self.index = index.stream(FEATURES)
        found = self.index["num_bins"]
        bins, counts = np.unique(found[found > 0], return_counts=True)
        if not len(bins):
            first = index.problem(0, "has no stored features, and neither has any other")
            raise CorpusError(
                f"{first} Pass a front end such as LogMel(80), or store features with `tfaudio-data pack`."
            )
        self.num_bins = int(bins[counts.argmax()])
        usable, causes = found == self.num_bins, Causes()
        for row in np.flatnonzero(~usable).tolist():
            other = f"has features of {found[row]} bins, but the others have {self.num_bins}"
            causes[row] = other if found[row] else "has no stored features"
        if self.index["recipe"].size:
            self.index, failed, self._copies = _with_copies(index, usable)
            causes |= failed
        self.failures = {row: index.problem(row, cause) for row, cause in sorted(causes.items())}
        self.num_frames = self.index["num_samples"] // self.num_bins
        self.num_frames[list(self.failures)] = 0
