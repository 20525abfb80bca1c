"""All that is known of a run without its audio."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..augment.lengths import Lengths
from ..corpus.corpus import Corpus
from ..corpus.mixing import Mixture, Share
from ..index.pages import content_digest
from ..ops.keys import Purpose
from ..ops.steps import exact_options
from ..plan.buckets import plan_buckets
from ..reader.table import Table
from .parts import CYCLE_LENGTH, Parts
from .references import References
from .settings import Batching
from .tasks import Tasks, job


class Rows(NamedTuple):
    """What a step holds. Filler stands for row 0."""

    rows: tf.Tensor  # of the index
    real: tf.Tensor  # false in filler
    wanted: tf.Tensor  # the real ones that are to be read
    keys: tf.Tensor  # for the speed and the augmentations
    label_keys: tf.Tensor
    lengths: tf.Tensor  # final samples; 0 unless wanted
    bucket: tf.Tensor | None  # with fixed shapes


class Schedule:
    """Which rows of `keep` each step of this rank holds, with their keys and their lengths.

    Attributes:
        buckets: With the number of steps.
        window: The shards that are read from at a time.
    """

    def __init__(self, corpus: Corpus, table: Table, keep: np.ndarray, lengths: Lengths, batching: Batching) -> None:
        self._corpus, self._keep, self.lengths, index = corpus, keep, lengths, table.index
        self.num_utterances = int(keep.sum())
        if self.num_utterances < batching.parts:
            raise ValueError(
                f"num_ranks={batching.num_ranks} and sub_epochs={batching.sub_epochs} make {batching.parts} parts, but "
                f"there are only {self.num_utterances} utterance(s), so a part would be empty. Lower one of them."
            )
        repeats = corpus.repeats(keep) if isinstance(corpus, Mixture) else None
        self.references = References(table, lengths, batching, repeated=repeats is not None)
        self._batch_samples = int(batching.batch_seconds * lengths.sample_rate + 1e-6)
        possible, kinds = self.references.kinds(keep, repeats)
        self.buckets = plan_buckets(
            possible,
            kinds,
            probabilities=lengths.probabilities,
            parts=batching.parts,
            num_buckets=batching.num_buckets,
            warp=batching.warp,
            batch_samples=self._batch_samples,
            batch_size=batching.batch_size,
        )
        costs = None
        if batching.parts > 1:
            costs = kinds.by_row(self.buckets.costs, index["num_samples"], index["sample_rate"])
        parts = Parts(self.references, batching, keep, costs, repeats)
        self.tasks = Tasks(self.references, parts, self.buckets, batching.fixed_shapes)
        self.window = parts.window if batching.shuffle else CYCLE_LENGTH

    def rows_of(self, epoch: tf.Tensor, references: tf.Tensor) -> Rows:
        """From a task."""
        keys, real, filled = self.references.keys(epoch), references >= 0, tf.maximum(references, 0)
        rows = self.references.rows(filled)
        own, for_labels = (self.references.draw(filled, keys[purpose]) for purpose in (Purpose.SPEED, Purpose.LABELS))
        bucket = self.tasks.bucket(references, keys) if self.tasks.fixed_shapes else None
        return Rows(rows, real, real, own, for_labels, tf.where(real, self.references.lengths(rows, own), 0), bucket)

    def tasks_of(self, epoch: int) -> tf.data.Dataset:
        return self.tasks.whole.flat_map(job(epoch)).with_options(exact_options(0))

    def batch_indices(self, epoch: int) -> list[np.ndarray]:
        tasks = self.tasks_of(epoch).as_numpy_iterator()
        return [np.where(references < 0, -1, references % len(self._corpus)) for _, references in tasks]

    def shares(self, epoch: int) -> dict[str, Share]:
        if not isinstance(self._corpus, Mixture):
            raise ValueError("shares() needs a corpus that was made by mix() or balance().")
        rows = np.concatenate(self.batch_indices(epoch))
        return self._corpus.shares_of(rows[rows >= 0], self._keep)

    def get_config(self) -> dict[str, Any]:
        """What it adds to the settings in a resume state."""
        return {
            "mixture": self._corpus if isinstance(self._corpus, Mixture) else None,
            "in_use": content_digest(self._keep)[:12],
            "batch_seconds": self._batch_samples / self.lengths.sample_rate,
            "steps_per_epoch": self.buckets.steps,
            "boundaries": self.buckets.boundaries.tolist(),
        }
