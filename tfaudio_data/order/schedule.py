"""All that is known of a run without its audio."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..corpus.mixing import Mixture, Share
from ..index.pages import content_digest
from ..ops.keys import Purpose
from ..ops.steps import Function, exact_options
from ..plan.workload import Workload
from ..reader.table import Column
from .bucketing import Bucketing
from .layout import Layout
from .material import Material
from .parts import CYCLE_LENGTH, Parts
from .references import References
from .settings import Batching
from .tasks import TASK, GivenPass, Tasks, job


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

    def __init__(self, material: Material, batching: Batching) -> None:
        self.material, self.batching, self.keep, self.lengths = material, batching, material.keep, material.lengths
        self.num_utterances, corpus = int(self.keep.sum()), material.corpus
        if self.num_utterances < (count := batching.num_ranks * batching.sub_epochs):
            raise ValueError(
                f"num_ranks={batching.num_ranks} and sub_epochs={batching.sub_epochs} make {count} parts, but "
                f"there are only {self.num_utterances} utterance(s), so a part would be empty. Lower one of them."
            )
        self.references = References(material.table, self.lengths, batching, repeated=isinstance(corpus, Mixture))
        self._delivered = self._delivered_seconds() if material.shares_crops and not batching.as_stored else None
        repeats = corpus.repeats(self.keep, self._delivered) if isinstance(corpus, Mixture) else None
        self.bucketing = Bucketing(material, self.references, batching, repeats)
        self.buckets = self.bucketing.plan
        self.parts = Parts(self.references, batching, self.keep, self.bucketing.row_costs(), repeats)
        self.tasks = Tasks(self.references, self.parts, self.bucketing, batching)
        self.window = self.parts.window if batching.shuffle else CYCLE_LENGTH
        self._excluded = None if material.excluded is None else Column(material.excluded.view(np.int8))
        self._has_given_pass = False

    def _delivered_seconds(self) -> np.ndarray:
        """What each row has on average."""
        index, kinds = self.references.index, self.references.kinds(self.keep, None)[1]
        samples = self.lengths.probabilities @ self.lengths.possible(kinds.num_samples, kinds.rates)
        return kinds.by_row(samples / self.lengths.sample_rate, index["num_samples"], index["sample_rate"])

    def give_pass(self, given: GivenPass) -> None:
        self.tasks, self._has_given_pass = (
            Tasks(self.references, self.parts, self.bucketing, self.batching, given),
            True,
        )

    @property
    def may_have_filler(self) -> bool:
        """Whether any row can be planned with weight 0."""
        batching = self.batching
        shaped = batching.fixed_shapes or batching.rows_multiple_of > 1 or batching.lanes > 1
        return shaped or self._excluded is not None or self._has_given_pass or self.parts.least < self.buckets.steps

    def is_excluded(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(rows, tf.bool) if self._excluded is None else self._excluded(rows) > 0

    def rows_of(self, epoch: Any, references: tf.Tensor, bucket: tf.Tensor | None = None) -> Rows:
        """From a task. Each reference may also have an epoch of its own."""
        keys = tf.unstack(self.references.keys(tf.expand_dims(epoch, -1)), axis=-1)
        real, filled = references >= 0, tf.maximum(references, 0)
        rows = self.references.rows(filled)
        wanted = real if self._excluded is None else real & ~self.is_excluded(rows)
        own, for_labels = (self.references.draw(filled, keys[purpose]) for purpose in (Purpose.SPEED, Purpose.LABELS))
        lengths = tf.where(wanted, self.references.lengths(rows, own), 0)
        return Rows(rows, real, wanted, own, for_labels, lengths, bucket if self.batching.fixed_shapes else None)

    def tasks_of(self, epoch: int) -> tf.data.Dataset:
        """Without their buckets."""
        pairs = Function(lambda *task: task[:2], *TASK).map(self.tasks.whole.flat_map(job(epoch)))
        return pairs.with_options(exact_options(0))

    def batch_indices(self, epoch: int) -> list[np.ndarray]:
        references, sizes, _ = self.tasks.of_epoch(epoch)
        rows, ends = np.where(references < 0, -1, references % len(self.keep)), np.cumsum(sizes).tolist()
        return [rows[end - size : end] for end, size in zip(ends, sizes.tolist(), strict=True)]

    def workload(self, epoch: int) -> Workload:
        """Of all ranks, were no pass continued."""
        plan, rate = self.buckets, self.lengths.sample_rate
        with tf.device("/CPU:0"):
            layout = self.tasks.with_filler(Layout(*map(tf.constant, self.tasks.of_all_ranks(epoch))), 1)
            lengths = self.rows_of(np.int64(epoch), layout.references).lengths.numpy()
        sizes, buckets = layout.sizes.numpy(), layout.buckets.numpy()
        firsts = np.cumsum(sizes) - sizes
        widths = plan.boundaries[buckets] if self.batching.fixed_shapes else np.maximum.reduceat(lengths, firsts)
        widths = np.maximum(widths, max(self.material.padded_samples, 1)) / rate
        utterances, samples = (np.add.reduceat(values, firsts, dtype=np.int64) for values in (lengths > 0, lengths))
        columns = (buckets // plan.divisions, sizes, utterances, widths, samples / rate)
        return Workload(*(values.reshape(-1, plan.steps) for values in columns))

    def shares(self, epoch: int) -> dict[str, Share]:
        corpus, excluded = self.material.corpus, self.material.excluded
        if not isinstance(corpus, Mixture):
            raise ValueError("shares() needs a corpus that was made by mix() or balance().")
        references = self.tasks.of_epoch(epoch).references
        rows = references[references >= 0] % len(corpus)
        return corpus.shares_of(rows if excluded is None else rows[~excluded[rows]], self.keep, self._delivered)

    def get_config(self) -> dict[str, Any]:
        """What it adds to the settings in a resume state."""
        corpus = self.material.corpus
        return {
            "mixture": corpus if isinstance(corpus, Mixture) else None,
            "in_use": content_digest(self.keep)[:12],
            "batch_seconds": self.bucketing.budget.samples / self.lengths.sample_rate,
            "steps_per_epoch": self.buckets.steps,
            "boundary_samples": self.bucketing.boundaries.tolist(),
        }
