"""Entries to rows of the index: each utterance's audio is looked at for its exact length."""

import hashlib
import json
import math
import os
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..audio.limits import AudioError, check_length
from ..audio.probe import Probe, probe
from ..audio.stored import read_stored
from ..errors import Problem
from ..formats.source import Entry
from .cache import stamp
from .index import COLUMNS, SHARD_COLUMNS, Index, encode, pack_strings

TOLERANCE_SECONDS = 0.5  # as in Lhotse and Kaldi
ROUNDING_SECONDS = 0.011  # of an offset and a duration with two decimals


def probe_entries(entries: Sequence[Entry]) -> list[Probe | str]:
    """For each entry, what its audio is or why it cannot be used."""

    @lru_cache(64)  # spans share their recording
    def probe_stored(path: str, offset: int, size: int, inflated_size: int, crc: int) -> Probe | str:
        try:
            return probe(read_stored(path, offset, size, inflated_size, crc))
        except AudioError as error:
            return str(error)

    return [e.problem or probe_stored(e.path, e.offset, e.size, e.inflated_size, e.crc) for e in entries]


def _samples(seconds: float, rate: int) -> int:
    """Rounds as Lhotse does. Truncating would often be a sample short."""
    return math.floor(round(seconds * rate, 8) + 0.5)


def _extent(entry: Entry, audio: Probe) -> tuple[int, int, str]:
    """The start and the number of samples, and a remark if the entry is not quite right."""
    seconds = audio.num_samples / audio.sample_rate
    if entry.channel >= audio.channels:
        raise AudioError(f"names channel {entry.channel}, but has only {audio.channels}, counted from 0")
    if entry.start_seconds is None:
        wrong = entry.seconds is not None and abs(entry.seconds - seconds) > TOLERANCE_SECONDS
        return -1, audio.num_samples, f"lasts {seconds:.2f} s, not {entry.seconds} s; all of it is used" * wrong
    start = _samples(entry.start_seconds, audio.sample_rate)
    wanted = audio.num_samples - start if entry.seconds is None else _samples(entry.seconds, audio.sample_rate)
    excess = (start + wanted - audio.num_samples) / audio.sample_rate
    if start >= audio.num_samples or excess > TOLERANCE_SECONDS:
        raise AudioError(
            f"has a span from {entry.start_seconds} s that runs past the recording's end at {seconds:.2f} s"
        )
    if not wanted:
        raise AudioError("has a span that holds no samples")
    remark = f"has a span that ends {excess:.2f} s after its recording; what there is, is used"
    return start, min(wanted, audio.num_samples - start), remark * (excess > ROUNDING_SECONDS)


def _told(entry: Entry, cause: str) -> Problem:
    return Problem(entry.id, ": ".join(filter(None, (entry.place, entry.path))), cause)


def shard_index(entries: Sequence[Entry], probes: Sequence[Probe | str], archive_stamp: list[int] | None) -> Index:
    """The index of one shard. `archive_stamp` is None for loose files."""
    index = Index({}, [], [], {})
    good, rows = [], []
    for position, (entry, audio) in enumerate(zip(entries, probes, strict=True)):
        try:
            if isinstance(audio, str):
                raise AudioError(audio)
            start, num_samples, remark = _extent(entry, audio)
            check_length(num_samples * audio.channels)
        except AudioError as error:
            index.problems.append(_told(entry, str(error)))
            if entry.path and not archive_stamp:
                index.watched[entry.path] = stamp(entry.path)  # it may get repaired
            continue
        if remark:
            index.notes.append(str(_told(entry, remark)))
        stored = (entry.offset, entry.size, entry.inflated_size, entry.crc)
        layout = (audio.sample_rate, audio.channels, entry.channel, audio.codec)
        rows.append((position, *stored, start, num_samples, *layout, entry.text is not None))
        good.append(entry)

    table = np.array(rows, np.int64).reshape(-1, len(COLUMNS))
    index.arrays = {name: table[:, i].astype(dtype) for i, (name, dtype) in enumerate(COLUMNS.items())}
    paths = [os.fsencode(entry.path) for entry in good]
    root = os.path.commonprefix(paths) or b""
    for name, values in {
        "id": [encode(entry.id) for entry in good],
        "text": [encode(entry.text or "") for entry in good],
        "fields": [json.dumps(e.fields, default=str, skipkeys=True).encode() if e.fields else b"" for e in good],
        "name": [path[len(root) :] for path in paths],
        "root": [root],
    }.items():
        index.arrays |= pack_strings(name, values)

    content = b"".join(index[name].tobytes() for name in ("id", "id_sizes", "num_samples"))
    fingerprint = int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")
    values_of_shard = (len(good), fingerprint, *(archive_stamp or [-1, -1])[:2])
    for (name, dtype), value in zip(SHARD_COLUMNS.items(), values_of_shard, strict=True):
        index.arrays[name] = np.array([value], dtype)
    return index
