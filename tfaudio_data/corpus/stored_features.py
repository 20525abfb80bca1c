"""The stored features of a corpus as an index of their own, whose "audio" is their float32 values in one row.

So the reader of audio reads them too. Those that are stored in another way, such as lilcom, are converted into the
cache first, one file for each shard. That happens only here, so it costs nothing to those who want the audio.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import loky
import numpy as np
from tqdm import tqdm

from ..audio.codecs import Codec
from ..audio.limits import AudioError
from ..errors import CorpusError, Problem
from ..formats.copies import Copy
from .cache import converted_folder, digest, stamp
from .index import Index, pack_strings
from .scan import path_columns
from .utterances import rows_of

_MTIME_NS = 10**18  # of each converted file, so that one which is made again is the same


def _convert(index: Index, rows: np.ndarray, path: Path) -> None:
    """The rows' features end to end; then JSON with the causes of those that failed, and its size."""
    causes = {}
    with Copy(path, index.place(index.paths(rows[:1], "features_")[0]), _MTIME_NS) as copy:
        for number, (row, utterance) in enumerate(zip(rows, rows_of(index, rows), strict=True)):
            try:
                features = utterance.features()
                assert features is not None
                copy.add(features.tobytes())
            except AudioError as error:
                if "needs the extra" in str(error):
                    raise CorpusError(str(index.problem(row, str(error)))) from None
                causes[number] = str(error)
                copy.add(bytes(4 * int(index["num_frames"][row]) * int(index["num_bins"][row])))
        told = json.dumps(causes).encode()
        copy.add(told + len(told).to_bytes(8, "little"))


def _converted(index: Index, rows: np.ndarray) -> tuple[Path, dict[int, str]]:
    """The file with the features of some rows of a shard, and the causes of the rows that failed."""
    paths = index.paths(rows, "features_")
    numbers = [index[name][rows].tolist() for name in ("features_offset", "features_size", "num_frames", "num_bins")]
    stamps = [stamp(path) for path in dict.fromkeys(paths)]
    key = digest([paths, stamps, numbers, index.strings("features_recipe", rows)])
    path = converted_folder() / "features" / key / os.path.basename(paths[0])
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(path.parent.with_suffix(".lock")):
                if not path.exists():
                    _convert(index, rows, path)
        except OSError as error:
            raise CorpusError(
                f"{paths[0]}: it has to be converted into {path.parent} ({error.strerror}). Set TFAUDIO_DATA_CACHE."
            ) from None
    with open(path, "rb") as file:
        file.seek(-8, os.SEEK_END)
        file.seek(-8 - int.from_bytes(file.read(8), "little"), os.SEEK_END)
        return path, {int(rows[int(number)]): cause for number, cause in json.loads(file.read()[:-8]).items()}


def features_index(index: Index) -> tuple[Index, int, dict[int, Problem]]:
    """The index, the number of bins, and the rows that have no usable features."""
    index.restore()
    bins, counts = np.unique(index["num_bins"][index["num_bins"] > 0], return_counts=True)
    if not len(bins):
        first = index.problem(0, "has no stored features, and neither has any other")
        raise CorpusError(f"{first} Pass a front end such as LogMel(80), or store features with `tfaudio-data pack`.")
    num_bins = int(bins[counts.argmax()])
    usable = index["num_bins"] == num_bins
    causes = {
        row: f"has features of {found} bins, but the others have {num_bins}" if found else "has no stored features"
        for row, found in zip(np.flatnonzero(~usable).tolist(), index["num_bins"][~usable].tolist(), strict=True)
    }

    def constant(value: int) -> np.ndarray:
        return np.broadcast_to(np.int64(value), len(index))

    arrays = dict(index.arrays)
    arrays |= {name.removeprefix("features_"): array for name, array in arrays.items() if name.startswith("features_")}
    arrays |= {
        name: constant(value) for name, value in (("inflated_size", 0), ("crc", -1), ("start", -1), ("channel", -1))
    }
    arrays |= {name: constant(value) for name, value in (("sample_rate", 1), ("stored_rate", 0), ("channels", 1))}
    arrays |= {"codec": constant(Codec.PCM_FLOAT32), "num_samples": index["num_frames"] * usable * np.int32(num_bins)}
    features = Index(arrays, [], [], {}, version=digest([index.version, "features"]), copies=dict(index.copies))
    if index["features_recipe"].size:
        causes |= _use_copies(index, features, usable)
    failures = {row: index.problem(row, cause) for row, cause in sorted(causes.items())}
    return features, num_bins, failures


def _use_copies(index: Index, features: Index, usable: np.ndarray) -> dict[int, str]:
    """Points the rows of the shards that have recipes at converted files. Returns the causes of those that failed."""
    arrays, ends = features.arrays, index.ends("shard_size").tolist()
    shards = [np.arange(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    has_recipes = [bool(index["features_recipe_sizes"][rows][usable[rows]].any()) for rows in shards]
    offsets, sizes, columns = index["features_offset"].copy(), 4 * arrays["num_samples"].astype(np.int64), []
    causes: dict[int, str] = {}
    pieces = list(index.raw_strings("features_pieces"))
    with ThreadPoolExecutor(loky.cpu_count()) as workers:
        wanted = [rows[usable[rows]] for rows, has in zip(shards, has_recipes, strict=True) if has]
        results = workers.map(lambda rows: _converted(index, rows), wanted)
        copies = iter(tqdm(results, "Converting features", len(wanted), unit=" shards", delay=0.5))
        for shard, rows in enumerate(shards):
            if has_recipes[shard]:
                path, failed = next(copies)
                paths, stamps = [str(path)] * len(rows), {str(path): stamp(path)}
                features.copies[str(path)] = [index.paths(rows[usable[rows]][:1], "features_")[0], None, None]
                offsets[rows] = np.cumsum(sizes[rows]) - sizes[rows]
                causes |= failed
                pieces[rows[0] : rows[-1] + 1] = [b""] * len(rows)
            else:
                paths = index.paths(rows, "features_")
                known = [int(index[f"features_file_{name}"][shard]) for name in ("size", "mtime_ns")]
                stamps = dict.fromkeys(paths[:1], known)
            columns.append(path_columns("", paths, stamps))
        list(copies)
    arrays |= {name: np.concatenate([shard[name] for shard in columns]) for name in columns[0]}
    arrays |= {"offset": offsets, "size": sizes} | pack_strings("pieces", pieces)
    return causes
