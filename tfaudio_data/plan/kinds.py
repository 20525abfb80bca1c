"""The planner's view of a corpus: how many utterances there are of each length and rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

REPEAT_BITS = 20  # how often an utterance of a mixture comes in a pass is a fixed-point number
ONCE = 1 << REPEAT_BITS
_CHUNK = 1 << 20


def _codes(num_samples: np.ndarray, rates: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """In chunks, so that a large corpus needs little memory. They sort by rate, then by length."""
    for start in range(0, len(num_samples), _CHUNK):
        rows = slice(start, start + _CHUNK)
        yield rows, rates[rows].astype(np.int64) << 32 | num_samples[rows]


class Kinds(NamedTuple):
    """A kind stands for the utterances of its rate that are longer than the kind before it, and no longer than it."""

    codes: np.ndarray
    counts: np.ndarray  # expected in a pass
    most: np.ndarray  # that a pass can hold
    variances: np.ndarray  # of the counts
    exact: bool  # whether each kind is one length, and its count certain

    @property
    def num_samples(self) -> np.ndarray:
        return self.codes & 0xFFFFFFFF

    @property
    def rates(self) -> np.ndarray:
        return self.codes >> 32

    @staticmethod
    def counted(counts: np.ndarray) -> "Kinds":
        """For lengths that are known without a corpus."""
        return Kinds(np.arange(len(counts)), counts, counts, np.zeros(len(counts)), True)

    @staticmethod
    def of(
        num_samples: np.ndarray, rates: np.ndarray, keep: np.ndarray, repeats: np.ndarray | None, limit: int
    ) -> "Kinds":
        """Beyond `limit` kinds, neighbours are merged into the longest of them."""
        found, sums = [], []
        for rows, codes in _codes(num_samples, rates):
            if repeats is None:
                codes, counts = np.unique(codes[keep[rows]], return_counts=True)
                sums.append([counts])
            else:
                codes, places = np.unique(codes[keep[rows]], return_inverse=True)
                times = repeats[rows][keep[rows]] / ONCE
                sums.append([np.bincount(places, x) for x in (times, np.ceil(times), times % 1 * (-times % 1))])
            found.append(codes)
        codes = np.concatenate(found)
        order = np.argsort(codes, kind="stable")
        codes, totals = codes[order], np.concatenate(sums, axis=1)[:, order]

        last, step = np.append(np.diff(codes) != 0, True), 0.0
        while last.sum() > limit and step < 1:
            step = 2 * step or 1e-5
            classes = np.floor(np.log(np.maximum(codes & 0xFFFFFFFF, 1)) / step)
            last = np.append((np.diff(classes) != 0) | (np.diff(codes >> 32) != 0), True)
        totals = np.add.reduceat(totals, np.append(0, np.flatnonzero(last)[:-1] + 1), axis=1)
        if repeats is None:
            return Kinds(codes[last], totals[0], totals[0], np.zeros(last.sum()), not step)
        return Kinds(codes[last], totals[0], totals[1], totals[2], False)

    def by_row(self, values: np.ndarray, num_samples: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Each utterance's entry of `values`, which has one for each kind."""
        # The values change seldom, and a short table is searched in the CPU's cache.
        last = np.append(np.diff(values) != 0, True)
        ends, values = self.codes[last][:-1], values[last]
        return np.concatenate([values[np.searchsorted(ends, codes)] for _, codes in _codes(num_samples, rates)])
