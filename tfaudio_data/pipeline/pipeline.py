"""The Pipeline: a corpus and settings to the datasets of its epochs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import loky
import numpy as np
import tensorflow as tf

from .. import arguments
from ..audio.limits import MAX_RATE
from ..augment.chain import Chain
from ..corpus.corpus import Corpus
from ..frontends.base import FrontEnd
from ..labels import Encoder
from ..mixing import Mixture, Share
from ..ops.library import traced
from ..plan.boundaries import MAX_BUCKETS, WARPS
from ..plan.buckets import plan_buckets
from . import selection, settings
from .datasets import Datasets, job, prefetched, split_rows
from .inputs import AudioInputs, Inputs, StoredInputs
from .loader import Batch, Loader
from .mapped import content_digest
from .order import Order
from .parts import CYCLE_LENGTH, Parts
from .ranks import split_of
from .references import References
from .service import dispatcher_address, served
from .staging import Staging
from .state import describe_corpus, place_of, state_at
from .steps import Function, Step
from .stored_features import StoredFeatures
from .table import Table
from .targets import Targets

Select = Callable[[Batch], Any]


class Pipeline:
    """Padded batches of a corpus, in the same number of steps for every epoch.

    docs/pipeline.md explains the arguments, the batch and the guarantees.

    Attributes:
        steps_per_epoch: The number of batches in each epoch, on each rank.
        num_utterances: How many of the corpus's utterances are in use.
        skipped: The problems that `on_error="skip"` left out at construction.
        boundaries: The buckets' inclusive upper bounds, in seconds.
        decoder: The decoder in use.
    """

    def __init__(
        self,
        corpus: Corpus,
        *,
        sample_rate: int = 16000,
        channel: int | None = None,
        speeds: Sequence[float] = (1.0,),
        augment: Sequence[Any] = (),
        features: FrontEnd | str | None = None,
        labels: Encoder | Mapping[str, Encoder] | None = None,
        batch_seconds: float = 200,
        batch_size: int | None = None,
        min_seconds: float | None = None,
        max_seconds: float | None = None,
        shuffle: bool = True,
        shuffle_shards: int | None = None,
        num_buckets: int = 30,
        warp: str = "auto",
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
        if not isinstance(corpus, Corpus):
            raise TypeError(f"corpus must come from open_corpus(), but is {corpus!r}.")
        sample_rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
        thousandths = settings.speeds_in_thousandths(speeds)
        features = settings.checked_features(features, sample_rate, thousandths, cache)
        self.sample_rate, self.features = sample_rate, features
        encoders = settings.named_encoders(labels)
        batch_samples = int(arguments.number("batch_seconds", batch_seconds, 1e-3, 1e6) * sample_rate + 1e-6)
        for name, value, low in (
            ("channel", channel, 0),
            ("batch_size", batch_size, 1),
            ("shuffle_shards", shuffle_shards, 1),
        ):
            if value is not None:
                arguments.integer(name, value, low)
        for name, limit in (("min_seconds", min_seconds), ("max_seconds", max_seconds), ("cache_bytes", cache_bytes)):
            if limit is not None:
                arguments.number(name, limit, 0)
        if min_seconds is not None and max_seconds is not None and min_seconds > max_seconds:
            raise ValueError(f"min_seconds={min_seconds} must not be above max_seconds={max_seconds}.")
        arguments.integer("num_buckets", num_buckets, 1, MAX_BUCKETS)
        arguments.choice("warp", warp, WARPS)
        arguments.choice("fixed_shapes", fixed_shapes, (False, True))
        arguments.choice("on_error", on_error, ("raise", "skip"))
        arguments.choice("shuffle", shuffle, (True, False))
        seed = arguments.integer("seed", seed, -(2**63), 2**64 - 1)
        self.rank, self.num_ranks, self.sub_epochs = split = split_of(rank, num_ranks, sub_epochs, input_context)
        self._replicas = input_context.num_replicas_in_sync // self.num_ranks if input_context else 1
        self.threads = loky.cpu_count() if threads is None else arguments.integer("threads", threads, 1, 4096)
        self.decoder = settings.choose_decoder(decoder, cache)
        self._chain = Chain(
            thousandths, augment, sample_rate=sample_rate, features=features, decoder=self.decoder, on_error=on_error
        )
        self.augment, self.batch_seconds, self.batch_size = self._chain.augment, batch_seconds, batch_size
        self.corpus, self._encoders, index = corpus, encoders, corpus._index

        selection.refuse_or_report(corpus.problems, on_error)
        keep = selection.within(index, min_seconds, max_seconds)
        selection.check_channel(index, keep, channel)
        self._stored = stored = StoredFeatures(index, self.decoder) if features == "stored" else None
        lacking = stored.failures if stored else selection.without_audio(index)
        self.skipped = [*corpus.problems, *selection.leave_out(keep, lacking, on_error, "Change features")]
        targets = {name: Targets(index, encoder, keep) for name, encoder in encoders.items()}
        unlabelled = {row: problem for target in targets.values() for row, problem in target.failures.items()}
        remedy = "Build the labels from all corpora, repair the entry"
        self.skipped += selection.leave_out(keep, unlabelled, on_error, remedy)
        self.num_utterances = int(keep.sum())
        if self.num_utterances < split.parts:
            raise ValueError(
                f"num_ranks={split.num_ranks} and sub_epochs={sub_epochs} make {split.parts} parts, but there are only "
                f"{self.num_utterances} utterance(s), so a part would be empty. Lower one of them."
            )

        table, repeats = Table(index), corpus.repeats(keep) if isinstance(corpus, Mixture) else None
        references = References(
            index,
            table,
            self._chain,
            sample_rate=sample_rate,
            seed=seed,
            sub_epochs=sub_epochs,
            shuffle=shuffle,
            repeated=repeats is not None,
        )
        lengths, kinds = references.kinds(keep, repeats)
        plan = plan_buckets(
            lengths,
            kinds,
            probabilities=self._chain.probabilities,
            parts=split.parts,
            num_buckets=num_buckets,
            warp=warp,
            batch_samples=batch_samples,
            batch_size=batch_size,
        )
        self.steps_per_epoch, self.boundaries = plan.steps, plan.boundaries / sample_rate
        costs = kinds.by_row(plan.costs, index["num_samples"], index["sample_rate"]) if split.parts > 1 else None
        parts = Parts(references, split, keep, costs, repeats, shuffle_shards)
        self._order = Order(references, parts, plan, fixed_shapes)
        window = parts.window if shuffle else CYCLE_LENGTH
        self._cache = None
        if stored:
            self._staging = Staging(stored.index, file_cache, self._tasks, stored.table.locate, window)
            inputs: Inputs = StoredInputs(references, stored, self._order, self._staging)
        else:
            self._staging = Staging(index, file_cache, self._tasks, table.locate, window)
            if cache and self.decoder == "native":
                from .decoded_cache import DecodedCache  # which needs POSIX locks, as only the native ops do

                self._cache = DecodedCache(index, channel, cache_bytes)
            inputs = AudioInputs(
                references,
                table,
                self._order,
                self._staging,
                decoder=self.decoder,
                cache=self._cache,
                channel=channel,
                features=features,
            )
        self._loader = Loader(references, table, self._order, inputs, targets, on_error)
        self._datasets = Datasets(self._loader, self._staging, self.threads)
        self._keep, self._services = keep, dict[str, Function]()
        self._arguments = {
            "sample_rate": sample_rate,
            "channel": channel,
            "batch_seconds": batch_samples / sample_rate,
            "batch_size": batch_size,
            "min_seconds": min_seconds,
            "max_seconds": max_seconds,
            "shuffle": shuffle,
            "shuffle_shards": shuffle_shards,
            "num_buckets": num_buckets,
            "warp": warp,
            "fixed_shapes": fixed_shapes,
            "seed": seed,
            "num_ranks": self.num_ranks,
            "sub_epochs": self.sub_epochs,
        }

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
        order = self._order.rest if start_step else self._order.whole
        steps = (self.steps_per_epoch - start_step) * self._replicas
        return prefetched(self._dataset(jobs, order, steps, service=service), device)

    def stream(self, start_step: int = 0, device: str | None = None) -> tf.data.Dataset:
        """The epochs one after another without end. Each batch has the further key `epoch`, int64 `[B]`.

        Args:
            start_step: Counted from the start of epoch 0.
        """
        if "epoch" in self._encoders:
            raise ValueError('labels has the name "epoch", which clashes with that key of a stream. Rename it.')
        first, step = divmod(arguments.integer("start_step", start_step, 0), self.steps_per_epoch)
        with tf.device("/CPU:0"):
            rest = np.int64(0), np.int64(self._replicas)
            later = tf.data.Dataset.range(first + 1, 2**62).map(traced(lambda epoch: (epoch, *rest)))
            jobs = job(first, step, self._replicas).concatenate(later)
        order = self._order.either if step else self._order.whole
        return prefetched(self._dataset(jobs, order, tf.data.INFINITE_CARDINALITY, with_epoch=True), device)

    def batch_indices(self, epoch: int = 0) -> list[np.ndarray]:
        """The `index` of each batch of an epoch, without reading any audio."""
        tasks = self._tasks(arguments.integer("epoch", epoch, 0)).as_numpy_iterator()
        return [np.where(references < 0, -1, references % len(self.corpus)) for _, references in tasks]

    def shares(self, epoch: int = 0) -> dict[str, Share]:
        """What each group of a mixture really has in this rank's part of an epoch."""
        if not isinstance(self.corpus, Mixture):
            raise ValueError("shares() needs a corpus that was made by mix() or balance().")
        rows = np.concatenate(self.batch_indices(epoch))
        return self.corpus.shares_of(rows[rows >= 0], self._keep)

    def state(self, epoch: int, step: int = 0) -> dict[str, Any]:
        """What to store, as JSON, with a checkpoint that was made after `step` steps of `epoch`."""
        return state_at(self._settings, epoch, step)

    def resume(self, state: Mapping[str, Any]) -> tuple[int, int]:
        """The epoch and the `start_step` to go on with. A ValueError names what differs, if the data would."""
        return place_of(state, self._settings)

    def fit_args(
        self,
        callbacks: Iterable[Any] = (),
        select: Select | None = None,
        *,
        validation: "Pipeline | None" = None,
        device: str | None = None,
        service: str | None = None,
    ) -> dict[str, Any]:
        """Arguments for `Model.fit` that make each Keras epoch that epoch of this pipeline.

        Args:
            callbacks: Your own, as `fit` takes only one list. With a `BackupAndRestore`, a run resumes at its step.
            select: Maps a batch to what the model takes; by default `({"inputs", "input_lengths"}, labels, weight)`.
            validation: A pipeline whose epoch 0 is evaluated after each epoch.
            device: Where to prefetch to; by default the first GPU, if there is one and no strategy does it.
            service: As in `epoch`.
        """
        from .fit import fit_args

        return fit_args(self, callbacks, select, validation, device, service)

    def keras_dataset(
        self,
        select: Select | None = None,
        *,
        epoch: int = 0,
        device: str | None = None,
        strategy: tf.distribute.Strategy | None = None,
    ) -> tf.data.Dataset:
        """One epoch in the form that `Model.evaluate` and `Model.predict` take.

        Args:
            strategy: The model's; by default the one in scope. The others are as in `fit_args`.
        """
        from .fit import for_keras

        replicas = (strategy or tf.distribute.get_strategy()).num_replicas_in_sync
        return for_keras(self, job(arguments.integer("epoch", epoch, 0), 0, replicas), select, device)

    def predict(self, model: Any, select: Select | None = None) -> dict[str, Any]:
        """The model's output for each utterance, by id. Unlike `Model.predict`, it copes with outputs of any length."""
        from .fit import predict

        return predict(self, model, select)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """All that decides the data, and nothing else."""
        return {
            **describe_corpus(self.corpus._index),
            "the mixture": self.corpus.describe() if isinstance(self.corpus, Mixture) else None,
            **{name: np.asarray(value).item() for name, value in self._arguments.items()},
            **self._chain.describe(),
            "features": self.features.get_config() if isinstance(self.features, FrontEnd) else self.features,
            "labels": {name: encoder.get_config() for name, encoder in self._encoders.items()},
            "the digest of the utterances in use": content_digest(self._keep)[:12],
            "steps_per_epoch": self.steps_per_epoch,
            "boundaries": self._order.plan.boundaries.tolist(),
        }

    def _tasks(self, epoch: int) -> tf.data.Dataset:
        return self._order.whole.flat_map(job(epoch)).with_options(self._datasets.options())

    def _served(self, service: str) -> Function:
        python = [f"the augmentation {name}" for name in self._chain.python_names]
        python += self._chain.remote_readers + ["the file cache"] * self._staging.uses_python
        python += [f'decoder="{self.decoder}"'] * (self.decoder != "native")
        if python:
            raise ValueError(
                "The workers of a tf.data service run graphs without Python, so they cannot run "
                f"{' or '.join(python)}. Leave that out, or load the batches in the trainer."
            )
        address = dispatcher_address(service)
        if address not in self._services:
            self._services[address] = served(self._order, self._loader, self._datasets, address)
        return self._services[address]

    def _dataset(
        self,
        jobs: tf.data.Dataset,
        order: Function,
        steps: int | None,
        *,
        last: Step | None = None,
        service: str | None = None,
        with_epoch: bool = False,
    ) -> tf.data.Dataset:
        (self._stored or self.corpus._index).restore()
        with tf.device("/CPU:0"):
            if service is None:
                batches = self._datasets.loaded(order.flat_map(jobs), with_epoch)
            else:
                batches = self._served(service).flat_map(jobs)
            if self._replicas > 1 and last is None:
                batches = split_rows(batches, self._replicas)
            return self._datasets.finished(batches, steps, last)
