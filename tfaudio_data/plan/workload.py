"""The work that an epoch gives each rank at each step."""

from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    """Each is `[ranks, steps]`. Lengths are in seconds."""

    buckets: np.ndarray
    rows: np.ndarray  # filler included
    utterances: np.ndarray
    widths: np.ndarray  # what the rows are padded to
    audio: np.ndarray  # without padding

    @property
    def padded(self) -> np.ndarray:
        return self.rows * self.widths

    def times(self, quadratic_seconds: float | None) -> np.ndarray:
        """What each batch costs, as the budget counts it."""
        return self.padded * (1 + self.widths / (quadratic_seconds or np.inf))

    def waiting(self, quadratic_seconds: float | None) -> float:
        """The share of their time that ranks wait for the slowest at each step."""
        times = self.times(quadratic_seconds)
        return float(1 - times.mean() / times.max(axis=0).mean())
