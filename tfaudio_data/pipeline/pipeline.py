"""The Pipeline: a corpus and settings to the datasets of its epochs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..corpus.corpus import Corpus
from ..corpus.mixing import Share
from ..frontends.base import FrontEnd
from ..ops.library import traced
from ..order.settings import DEFAULT_BATCH_SECONDS
from ..order.tasks import job
from ..targets.encoder import Encoder
from ..targets.target import Target
from . import planning
from .assembly import Assembly
from .datasets import split_rows
from .devices import prefetched
from .extremes import Extremes
from .loader import Batch

Select = Callable[[Batch], Any]


class Pipeline:
    """Padded batches of a corpus, in the same number of steps for every epoch.

    docs/pipeline.md explains the arguments, the batch and the guarantees.

    Attributes:
        steps_per_epoch: The number of batches in each epoch, on each rank.
        num_utterances: How many of the corpus's utterances are in use.
        skipped: The problems that `on_error="skip"` and the limits left out at construction.
        boundaries: The buckets' inclusive upper bounds, in seconds.
        decoder: The decoder in use.
    """

    def __init__(
        self,
        corpus: Corpus,
        *,
        sample_rate: int = 16000,
        channel: int | str | Sequence[int] | None = None,
        speeds: Sequence[float] = (1.0,),
        augment: Sequence[Any] = (),
        features: FrontEnd | Callable[..., Any] | str | None = None,
        labels: Encoder | Target | Mapping[str, Encoder | Target] | None = None,
        batch_seconds: float = DEFAULT_BATCH_SECONDS,
        batch_size: int | Sequence[int] | None = None,
        quadratic_seconds: float | None = None,
        rows_multiple_of: int = 1,
        min_seconds: float | None = None,
        max_seconds: float | None = None,
        max_input_length: int | None = None,
        max_label_length: int | None = None,
        min_inputs_per_label: float | None = None,
        exclude: Iterable[str] | None = None,
        shuffle: bool = True,
        shuffle_shards: int | None = None,
        num_buckets: int = 30,
        warp: str = "auto",
        boundaries: Sequence[float] | None = None,
        label_buckets: int = 1,
        sync_buckets: bool = False,
        fixed_shapes: bool = False,
        seed: int = 0,
        rank: int | None = None,
        num_ranks: int | None = None,
        sub_epochs: int = 1,
        input_context: tf.distribute.InputContext | None = None,
        threads: int | None = None,
        decoder: str = "auto",
        cache: str | None = None,
        cache_bytes: int | None = None,
        file_cache: Any = None,
        on_error: str = "raise",
    ) -> None:
        self._adopt(Assembly({name: value for name, value in locals().items() if name != "self"}))

    def _adopt(self, parts: Assembly) -> "Pipeline":
        self._parts, self._schedule, self._datasets, self._steps = parts, parts.schedule, parts.datasets, parts.steps
        self._settings = _, batching, content, runtime = parts.settings
        self.corpus: Corpus = parts.given["corpus"]
        self.skipped, self.num_utterances = parts.skipped, parts.schedule.num_utterances
        self.sample_rate, self.features, self.augment = content.sample_rate, content.features, content.augment
        self.batch_seconds, self.batch_size = batching.batch_seconds, batching.batch_size
        self.rank, self.num_ranks, self.sub_epochs = batching.rank, batching.num_ranks, batching.sub_epochs
        self.threads, self.decoder = runtime.threads, runtime.decoder
        self.steps_per_epoch = self._schedule.buckets.steps
        self.boundaries = self._schedule.bucketing.boundaries / self.sample_rate
        context = parts.given["input_context"]
        self._replicas = context.num_replicas_in_sync // self.num_ranks if context else 1
        self._for_replicas = partial(split_rows, replicas=self._replicas) if self._replicas > 1 else None
        return self

    def _with(self, **changes: Any) -> "Pipeline":
        """From the same arguments but these."""
        return object.__new__(type(self))._adopt(Assembly.again(self._parts.given | changes))

    def __getstate__(self) -> tuple[dict[str, Any], Any]:
        """The ranks are settled here, as the other process may be under a launcher."""
        origin = self._parts.origin
        return self._parts.given | {"rank": self.rank, "num_ranks": self.num_ranks}, origin and origin.state

    def __setstate__(self, pickled: tuple[dict[str, Any], Any]) -> None:
        parts, state = Assembly.again(pickled[0]), pickled[1]
        self._adopt(parts if state is None else parts.continued(state))

    def epoch(
        self, epoch: int, start_step: int = 0, device: str | None = None, *, service: str | None = None
    ) -> tf.data.Dataset:
        """This rank's batches of an epoch, counted from 0.

        Args:
            start_step: Leaves out so many batches, and reads none of their audio.
            device: Ends the dataset with a prefetch to this device, after which no step may follow.
            service: The address of a tf.data dispatcher, whose workers then make the batches.
        """
        start_step = arguments.integer("start_step", start_step, 0, self.steps_per_epoch)
        jobs = job(arguments.integer("epoch", epoch, 0), start_step, self._replicas)
        steps = (self.steps_per_epoch - start_step) * self._replicas
        return prefetched(self._datasets.of_jobs(jobs, steps, last=self._for_replicas, service=service), device)

    def stream(self, start_step: int = 0, device: str | None = None) -> tf.data.Dataset:
        """The epochs one after another without end. Each batch has the further key `epoch`, int64 `[B]`.

        Args:
            start_step: Counted from the start of epoch 0.
        """
        if "epoch" in self._settings.content.labels:
            raise ValueError('labels has the name "epoch", which clashes with that key of a stream. Rename it.')
        first, step = divmod(arguments.integer("start_step", start_step, 0), self.steps_per_epoch)
        with tf.device("/CPU:0"):
            rest = np.int64(0), np.int64(self._replicas)
            later = tf.data.Dataset.range(first + 1, 2**62).map(traced(lambda epoch: (epoch, *rest)))
            jobs = job(first, step, self._replicas).concatenate(later)
        batches = self._datasets.of_jobs(jobs, tf.data.INFINITE_CARDINALITY, last=self._for_replicas, with_epoch=True)
        return prefetched(batches, device)

    def batches(self, epoch: int, start_step: int = 0, as_type: str = "numpy") -> Any:
        """`epoch` for a JAX or torch loop: an iterable with a length, of dicts of "numpy", "torch" or "jax" arrays."""
        from ..training.batches import Batches

        return Batches(self.epoch(epoch, start_step), as_type)

    def batch_indices(self, epoch: int = 0) -> list[np.ndarray]:
        """The `index` of each batch of an epoch, without reading any audio."""
        return self._schedule.batch_indices(arguments.integer("epoch", epoch, 0))

    def plan(self, epoch: int = 0) -> dict[str, np.ndarray]:
        """An entry for each row of this rank's epoch, filler included, without reading any audio.

        It has the row's `step` and `bucket`, and the batch's `index`, `speed`, `weight` and all of its lengths.
        """
        return planning.plan(self._parts, arguments.integer("epoch", epoch, 0), self._replicas)

    def explain(self, epoch: int, step: int) -> list[dict[str, Any]]:
        """For each utterance of a step: its `id`, `file`, `span` in seconds, lengths, and what `augment` drew."""
        step = arguments.integer("step", step, 0, self.steps_per_epoch - 1)
        return planning.explain(self._parts, arguments.integer("epoch", epoch, 0), step)

    def largest_batches(self) -> tf.data.Dataset:
        """Batches that bound every epoch's: the most rows, the longest input, the longest labels, the most input."""
        extremes = Extremes(self._parts)
        tasks = [extremes.task(each, replicas=self._replicas) for each in extremes.largest()]
        return self._datasets.of_tasks(tasks, last=self._for_replicas)

    def shares(self, epoch: int = 0) -> dict[str, Share]:
        """What each group of a mixture really has in this rank's part of an epoch."""
        return self._schedule.shares(arguments.integer("epoch", epoch, 0))

    def state(self, epoch: int, step: int = 0) -> dict[str, Any]:
        """What to store, as JSON, with a checkpoint that was made after `step` steps of `epoch`."""
        return self._parts.state(epoch, step)

    def resume(self, state: Mapping[str, Any]) -> tuple[int, int]:
        """The epoch and the `start_step` to go on with. A ValueError names what differs, if the data would."""
        parts, place = self._parts.resumed(self._parts.read(state))
        self._adopt(parts)
        return place

    def continued_from(self, state: Mapping[str, Any]) -> "Pipeline":
        """A Pipeline like this one, whose `resume` accepts this state from other ranks or other batching.

        The last steps of its pass hold the utterances that no rank had yet, with the draws that they would have had.
        At the start of a pass, any change is accepted.
        """
        return object.__new__(type(self))._adopt(self._parts.continued(self._parts.read(state)))

    def fit_args(
        self,
        callbacks: Iterable[Any] = (),
        select: Select | None = None,
        *,
        validation: "Pipeline | None" = None,
        device: str | None = None,
        service: str | None = None,
        allow_changes: bool = False,
    ) -> dict[str, Any]:
        """Arguments for `Model.fit` that make each Keras epoch that epoch of this pipeline.

        Args:
            callbacks: Your own, as `fit` takes only one list. With a `BackupAndRestore`, a run resumes at its step.
            select: Maps a batch to what the model takes; by default `({"inputs", "input_lengths"}, labels, weight)`.
            validation: A pipeline whose epoch 0 is evaluated after each epoch.
            device: Where to prefetch to; by default the first GPU, if there is one and no strategy does it.
            service: As in `epoch`.
            allow_changes: Goes on from a backup that was made with other ranks or batching, as `continued_from` does.
        """
        from ..training.fit import fit_args

        return fit_args(self, callbacks, select, validation, device, service, allow_changes)

    def dataset(self, select: Select | None = None, start_epoch: int = 0) -> tf.data.Dataset:
        """`(inputs, labels, weight)` for `Model.fit`. After an epoch's last batch, a new iterator gives the next."""
        from ..training.datasets import successive_epochs

        return successive_epochs(self, select, start_epoch)

    def keras_dataset(
        self,
        select: Select | None = None,
        *,
        epoch: int | None = None,
        device: str | None = None,
        strategy: tf.distribute.Strategy | None = None,
    ) -> tf.data.Dataset:
        """One epoch in the form that `Model.evaluate` and `Model.predict` take.

        Args:
            epoch: By default 0. It has to be named if epochs differ in more than their order.
            strategy: The model's; by default the one in scope. The others are as in `fit_args`.
        """
        from ..training.datasets import one_epoch

        return one_epoch(self, select, epoch, device, strategy)

    def predict(self, model: Any, select: Select | None = None) -> dict[str, Any]:
        """The model's output for each utterance, by id. Unlike `Model.predict`, it copes with outputs of any length."""
        from ..training.predict import predict

        return predict(self, model, select)

    def plot_batch(self, epoch: int = 0, step: int = 0, max_rows: int = 4) -> Any:
        """A Matplotlib figure of a batch's first rows with their targets. It needs the extra [plot]."""
        from ..notebook.pipeline import plot_batch

        return plot_batch(self, epoch, step, max_rows)

    def _repr_html_(self) -> str:
        from ..notebook.pipeline import pipeline_html

        return pipeline_html(self)
