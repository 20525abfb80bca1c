"""A run's buckets, and the bucket of each reference."""

import numpy as np
import tensorflow as tf

from ..errors import warn
from ..ops.keys import places_in
from ..plan.buckets import choose_boundaries, divide_by_labels, plan_buckets
from ..plan.budget import Budget
from ..plan.kinds import Kinds
from ..reader.table import Column
from .material import CHUNK, Material
from .references import References
from .settings import Batching


def _budget_of(material: Material, batching: Batching) -> Budget:
    rate = material.lengths.sample_rate
    return Budget(
        samples=int(batching.batch_seconds * rate + 1e-6),
        rows=batching.batch_size,
        binds=not batching.sizes_alone,
        padded_samples=0 if batching.as_stored else material.padded_samples,
        quadratic_samples=batching.quadratic_seconds and batching.quadratic_seconds * rate,
        multiple=batching.rows_multiple_of,
    )


def _given_boundaries(seconds: tuple[float, ...], rate: int, longest: int) -> np.ndarray:
    boundaries = (np.array(seconds) * rate + 1e-6).astype(np.int64).clip(min=1)
    if longest > boundaries[-1]:
        raise ValueError(
            f"boundaries ends at {seconds[-1]:g} s, but the slowest draw gives a row of {longest / rate:.4f} s. "
            "Add a boundary above that, or leave the long ones out with max_input_length."
        )
    return boundaries


class Bucketing:
    """Called with references and their lengths for bucketing, it gives their buckets as int32.

    Attributes:
        plan: With the number of steps.
    """

    def __init__(
        self, material: Material, references: References, batching: Batching, repeats: np.ndarray | None
    ) -> None:
        self._references, self._keep, self.budget = references, material.keep, _budget_of(material, batching)
        (possible, kinds), chances = references.kinds(material.keep, repeats), material.lengths.probabilities
        if batching.boundaries:
            boundaries = _given_boundaries(batching.boundaries, material.lengths.sample_rate, possible.max())
        else:
            weights = np.outer(chances / chances.max(), kinds.counts)
            boundaries = choose_boundaries(possible, weights, self.budget, batching.num_buckets, batching.warp)
        if material.is_limited:
            boundaries = boundaries.clip(max=max(possible.max(), self.budget.padded_samples))
        shares = None
        if batching.label_buckets > 1:
            shares = self._divide(material.label_lengths, kinds, possible, boundaries, batching.label_buckets)
        self.plan = plan_buckets(
            possible,
            kinds,
            boundaries,
            self.budget,
            probabilities=chances,
            parts=batching.parts,
            lanes=batching.lanes,
            shares=shares,
        )
        self._kinds = kinds if batching.parts > 1 else None

    def _by_row(self, kinds: Kinds, values: np.ndarray) -> np.ndarray:
        return kinds.by_row(values, self._references.index["num_samples"], self._references.index["sample_rate"])

    def _divide(
        self, labels: np.ndarray | None, kinds: Kinds, possible: np.ndarray, boundaries: np.ndarray, divisions: int
    ) -> np.ndarray:
        """Sets the bounds of the divisions, and gives their shares. One outcome for each row stands for the draws."""
        if labels is None:
            raise ValueError(
                "label_buckets needs labels that are sequences, such as Characters. Pass those, or leave it out."
            )
        rows, self._labels, self._label_lengths = np.flatnonzero(self._keep), labels, Column(labels)
        lengths = possible[rows % len(possible), self._by_row(kinds, np.arange(len(kinds.codes)))[rows]]
        buckets = np.searchsorted(boundaries, lengths)
        self._label_bounds, shares = divide_by_labels(buckets, labels[rows], len(boundaries), divisions)
        return shares

    def row_costs(self) -> np.ndarray | None:
        """If a pass has several parts."""
        return self._kinds and self._by_row(self._kinds, self.plan.costs)

    def tell_of_cuts(self, batching: Batching) -> None:
        """Warns where batches are smaller than `batch_size` for a reason that its caller may not know."""
        sizes, rate = batching.batch_size, self.budget.samples / batching.batch_seconds
        if isinstance(sizes, tuple) and (np.diff(sizes) > 0).any():
            warn(f"batch_size rises with the length, so it is lowered to {np.minimum.accumulate(sizes).tolist()}.")
        if isinstance(sizes, int) and batching.default_budget:
            rows = self.budget.capacities(self.boundaries)
            wanted = self.budget._replace(binds=False).capacities(self.boundaries).clip(max=self._keep.sum())
            if (rows < wanted).any():
                seconds = np.ceil(sizes * self.budget.cost(self.boundaries[-1]) / rate)
                warn(
                    f"batch_size is {sizes}, but the default of batch_seconds cuts batches of long utterances to as "
                    f"few as {rows[-1]} rows. Pass batch_seconds={seconds:g} for full batches, or "
                    f"batch_seconds={batching.batch_seconds:g} to keep these."
                )

    @property
    def boundaries(self) -> np.ndarray:
        """Each once, however the labels divide its bucket."""
        return self.plan.boundaries[:: self.plan.divisions]

    def __call__(self, references: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        buckets = places_in(self.boundaries, lengths)
        if self.plan.divisions == 1:
            return buckets
        beyond = self._label_lengths(self._references.rows(references))[:, None] > tf.gather(
            self._label_bounds, buckets
        )
        return buckets * self.plan.divisions + tf.reduce_sum(tf.cast(beyond, tf.int32), axis=1)

    def widest(self, widths: np.ndarray) -> np.ndarray:
        """For each bucket, the largest of the rows' `widths` that can land in it or move up to it."""
        index, widest = self._references.index, np.zeros((len(self.boundaries), self.plan.divisions), np.int64)
        for start in range(0, len(index), CHUNK):
            rows = start + np.flatnonzero(self._keep[start : start + CHUNK])
            lengths = self._references.possible_lengths(index["num_samples"][rows], index["sample_rate"][rows])
            lowest, highest = (np.searchsorted(self.boundaries, ends) for ends in (lengths.min(0), lengths.max(0)))
            if self.plan.divisions == 1:
                np.maximum.at(widest[:, 0], lowest, widths[rows])
                continue
            for more in range((highest - lowest).max(initial=0) + 1):
                buckets = np.minimum(lowest + more, highest)
                divisions = (self._labels[rows, None] > self._label_bounds[buckets]).sum(axis=1)
                np.maximum.at(widest, (buckets, divisions), widths[rows])
        return np.maximum.accumulate(widest, axis=int(self.plan.divisions > 1)).ravel()
