"""An index cut into windows. No audio is read, and the work for each window is done by NumPy or by `bytes.join`."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ..cache.store import digest
from . import partners
from .array_files import Arrays, is_repeated
from .columns import AUDIO_FIELD, COLUMNS, FEATURES, STREAM_STRINGS, column_of, encode, key_of, pack_strings
from .events import EVENT, Timelines
from .index import Index

MAX_WINDOWS = 200_000_000
_START_SHIFT = 31  # a window's position is its utterance's, with its first sample in the bits above


def _rounded(samples: np.ndarray) -> np.ndarray:
    return np.floor(samples + 0.5).astype(np.int64)


def _counts(index: Index, seconds: float, hop_seconds: float) -> np.ndarray:
    """Of each row's windows: those that start inside it, up to the first that reaches its end."""
    lengths, rates = index["num_samples"].astype(np.int64), index["sample_rate"]
    if min(seconds, hop_seconds) * rates.min() < 1:
        raise ValueError(f"seconds and hop_seconds must last a sample or more, but are {seconds} and {hop_seconds}.")
    hops = hop_seconds * rates

    def first_from(samples: np.ndarray) -> np.ndarray:
        """The number of the first window that starts there or later."""
        number = np.floor((samples - 0.5) / hops).clip(0).astype(np.int64)
        return number + (_rounded(number * hops) < samples)

    counts = np.minimum(first_from(lengths), first_from(lengths - _rounded(seconds * rates)) + 1)
    if (total := counts.sum()) > MAX_WINDOWS:
        raise ValueError(f"That would be {total} windows, over the limit of {MAX_WINDOWS}. Raise hop_seconds.")
    return counts


class _Cutter:
    def __init__(self, index: Index, seconds: float, hop_seconds: float) -> None:
        self._index, self._hop_seconds = index, hop_seconds
        self._counts = counts = _counts(index, seconds, hop_seconds)
        self._borders = np.append(0, np.cumsum(counts))
        self._size = int(self._borders[-1])
        self._rates, whole = self._each(index["sample_rate"]), self._each(index["num_samples"])
        self._starts = _rounded(self._numbers() * (hop_seconds * self._rates))
        self._lengths = np.minimum(whole - self._starts, _rounded(seconds * self._rates)).astype(np.int32)
        self._is_whole = self._lengths == whole

    def _numbers(self) -> np.ndarray:
        """Of each window within its utterance."""
        return np.arange(self._size) - self._each(self._borders[:-1])

    def _each(self, column: np.ndarray) -> np.ndarray:
        """For each window, its utterance's entry."""
        return np.broadcast_to(column[:1], self._size) if is_repeated(column) else np.repeat(column, self._counts)

    def _strings(self, key: str, values: Iterator[bytes], sizes: np.ndarray) -> Arrays:
        data = bytearray()
        for value in values:
            data += value
        return {key: np.frombuffer(data, np.uint8), f"{key}_sizes": sizes}

    def _repeated(self, key: str) -> Arrays:
        rows = zip(self._index.raw_strings(key), self._counts.tolist(), strict=True) if len(self._index[key]) else ()
        return self._strings(key, (value * count for value, count in rows), self._each(self._index[f"{key}_sizes"]))

    def _ids(self) -> Arrays:
        """ID@START, as the spans of a manifest are named."""
        index, endings, numbers = self._index, {}, self._numbers()
        sizes = np.array(self._each(index["id_sizes"]))
        for rate in np.unique(index["sample_rate"]).tolist():
            starts = _rounded(np.arange(self._counts[index["sample_rate"] == rate].max()) * (self._hop_seconds * rate))
            endings[rate] = [f"@{round(start / rate, 6)}".encode() for start in starts.tolist()]
            chosen = self._rates == rate
            sizes[chosen] += np.array([*map(len, endings[rate])], np.int32)[numbers[chosen]]
        rows = zip(index.raw_strings("id"), index["sample_rate"].tolist(), self._counts.tolist(), strict=True)
        return self._strings("id", (name + name.join(endings[rate][:count]) for name, rate, count in rows), sizes)

    def _texts(self) -> Arrays:
        sizes, stays = self._index["text_sizes"], self._is_whole[self._borders[:-1]]
        return {
            "text": self._index["text"][np.repeat(stays, sizes)],
            "text_sizes": self._each(sizes * stays),
            "has_text": self._each(self._index["has_text"] & stays),
        }

    def _fields(self) -> Arrays:
        """An utterance's windows share one string."""
        rows = zip(self._index.fields(), self._index.strings("id"), strict=True)
        own = pack_strings("fields", [f.stored_with({"window_of": name, "window_start": None}) for f, name in rows])
        return {
            "fields": own["fields"],
            "fields_sizes": self._each(own["fields_sizes"]),
            "fields_ends": self._each(np.cumsum(own["fields_sizes"], dtype=np.int64)),
            "window_start": self._starts / self._rates,
        }

    def _events(self) -> Arrays:
        index = self._index
        if not index.has_events:
            return self._repeated("events")
        timelines = Timelines(
            np.ascontiguousarray(index["events"]).view(EVENT), index["events_sizes"] // EVENT.itemsize
        )
        rows = self._each(np.where(index["has_events"], np.arange(len(index)), -1))
        return timelines.arrays(rows, self._starts / self._rates, (self._starts + self._lengths) / self._rates)

    def _span(self, stream: str, starts: np.ndarray, lengths: np.ndarray) -> Arrays:
        before = self._each(self._index.stream(stream)["start"])
        return {
            key_of(stream, "start"): np.where(self._is_whole, before, before.clip(0) + starts),
            key_of(stream, "num_samples"): lengths.astype(np.int32),
        }

    def _partner(self, name: str) -> Arrays:
        """Of the same seconds. One that does not fit its utterance fits none of the windows."""
        stream, failures = self._index.audio_stream(name), partners.failures(self._index, name)
        whole, ratios = self._each(stream["num_samples"]), self._each(stream["sample_rate"]) / self._rates
        starts = np.minimum(_rounded(self._starts * ratios), whole - 1).clip(0)
        lengths = np.where(self._is_whole, whole, np.minimum(_rounded(self._lengths * ratios).clip(1), whole - starts))
        causes = [b""] * len(self._index)
        for row, problem in failures.items():
            causes[row] = encode(problem.cause)
            lengths[self._borders[row] : self._borders[row + 1]] = 0
        repeated = (cause * count for cause, count in zip(causes, self._counts.tolist(), strict=True))
        sizes = self._each(np.array([*map(len, causes)], np.int32))
        stream_name = AUDIO_FIELD + name
        return self._span(stream_name, starts, lengths) | self._strings(key_of(stream_name, "cause"), repeated, sizes)

    def _features(self) -> Arrays:
        """Plain float32 is cut at the nearest frames. What is stored otherwise cannot be, and stays only whole."""
        stream = self._index.stream(FEATURES)
        offsets, sizes, values, bins = (self._each(stream[n]) for n in ("offset", "size", "num_samples", "num_bins"))
        shifts = self._rates * (self._each(stream["frame_shift_ns"]).clip(1) / 1e9)
        frames = values // bins.clip(1)
        first = np.minimum(_rounded(self._starts / shifts), frames - 1).clip(0)
        counts = np.minimum(_rounded(self._lengths / shifts).clip(1), frames - first)
        counts *= self._each((stream["recipe_sizes"] == 0) & (stream["pieces_sizes"] == 0))
        columns = {
            "offset": np.where(self._is_whole, offsets, offsets + 4 * first * bins),
            "size": np.where(self._is_whole, sizes, 4 * counts * bins),
            "num_samples": np.where(self._is_whole, values, counts * bins).astype(np.int32),
            "num_bins": bins * (self._is_whole | (counts > 0)),
        }
        return {key_of(FEATURES, name): column for name, column in columns.items()}

    def arrays(self) -> Arrays:
        index = self._index
        arrays = self._ids() | self._texts() | self._fields() | self._events()
        arrays |= self._span("", self._starts, self._lengths)
        arrays["position"] = self._each(index["position"]) + (self._starts << _START_SHIFT)
        arrays["shard_size"] = np.diff(self._borders[index.ends("shard_size")], prepend=0)
        for name in index.audio_fields:
            arrays |= self._partner(name)
        if FEATURES in index.streams:
            arrays |= self._features()
        for key, array in index.arrays.items():
            if key not in arrays and column_of(key) in (*STREAM_STRINGS, "origins"):
                arrays |= self._repeated(key)
            elif key not in arrays and column_of(key) in COLUMNS:
                arrays[key] = self._each(array)
        return index.arrays | arrays


def windows(index: Index, seconds: float, hop_seconds: float) -> Index:
    """Each stays in its utterance's shard. Its position, and so its draws, follow from that utterance and its start."""
    arrays = _Cutter(index, seconds, hop_seconds).arrays()
    version = digest([index.version, "windows", seconds, hop_seconds])
    return dataclasses.replace(index, arrays=arrays, version=version, deferred=[]).compact()
