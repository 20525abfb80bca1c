"""How many rows of a length a batch may hold."""

from typing import NamedTuple

import numpy as np


class Budget(NamedTuple):
    samples: int  # of padded audio
    rows: int | tuple[int, ...] | None = None  # the most in any batch, or in each bucket's
    binds: bool = True  # whether `samples` limits the rows, or only guides the boundaries
    padded_samples: int = 0  # what the front end fills a shorter row up to
    quadratic_samples: float | None = None
    multiple: int = 1  # of a batch's rows

    def cost(self, lengths: np.ndarray) -> np.ndarray:
        """What a row of each length takes of `samples`.

        >>> Budget(1000, padded_samples=20, quadratic_samples=100).cost(np.array([5, 50])).tolist()
        [24.0, 75.0]
        """
        lengths = np.maximum(lengths, self.padded_samples)
        return lengths if self.quadratic_samples is None else lengths + lengths * (lengths / self.quadratic_samples)

    def capacities(self, boundaries: np.ndarray) -> np.ndarray:
        """The rows of a full batch of each bucket. They never rise with the length."""
        if isinstance(self.rows, tuple) and len(self.rows) != len(boundaries):
            raise ValueError(
                f"batch_size has {len(self.rows)} entries, but there are {len(boundaries)} buckets. "
                "Pass the boundaries that the sizes belong to."
            )
        rows = np.full(len(boundaries), 2**62) if self.rows is None else np.broadcast_to(self.rows, len(boundaries))
        if self.binds:
            rows = np.minimum(rows, (self.samples // self.cost(boundaries)).astype(np.int64).clip(min=1))
        rows = np.minimum.accumulate(rows)
        return np.where(rows < self.multiple, rows, rows - rows % self.multiple)
