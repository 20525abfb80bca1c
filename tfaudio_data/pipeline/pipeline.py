"""The Pipeline: a corpus and settings to the datasets of its epochs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import loky
import numpy as np
import tensorflow as tf

from .. import arguments
from ..audio.limits import MAX_RATE
from ..augment.chain import Chain
from ..corpus.corpus import Corpus
from ..errors import CorpusError
from ..frontends.base import FrontEnd
from ..labels import Encoder
from ..ops.keys import Purpose, epoch_keys
from ..plan.boundaries import MAX_BUCKETS, WARPS
from ..plan.buckets import plan_buckets
from . import selection, settings
from .batching import batches
from .loader import Batch, Loader
from .references import CYCLE_LENGTH, References
from .staging import Staging
from .steps import Function, Step
from .table import Table
from .targets import Targets

Select = Callable[[Batch], Any]
PREFETCH = 2
LOOKAHEAD = 2  # batches leave in order, so without spare calls a thread idles behind a slower one


class Pipeline:
    """Padded batches of a corpus, in the same number of steps for every epoch.

    docs/pipeline.md explains the arguments, the batch and the guarantees.

    Attributes:
        steps_per_epoch: The number of batches in each epoch.
        num_utterances: How many utterances each epoch holds.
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
        features: FrontEnd | None = None,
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
        settings.check_features(features, sample_rate)
        self.sample_rate, self.features, self.augment = sample_rate, features, tuple(augment)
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
        self._shuffle = arguments.choice("shuffle", shuffle, (True, False))
        self._seed = arguments.integer("seed", seed, -(2**63), 2**64 - 1)
        self.threads = loky.cpu_count() if threads is None else arguments.integer("threads", threads, 1, 4096)
        self.decoder = settings.choose_decoder(decoder, cache)
        self._chain = Chain(
            thousandths, augment, sample_rate=sample_rate, features=features, decoder=self.decoder, on_error=on_error
        )
        self.batch_seconds, self.batch_size, self.sub_epochs = batch_seconds, batch_size, 1
        self.corpus, self._label_names, index = corpus, list(encoders), corpus._index

        selection.refuse_or_report(corpus.problems, on_error)
        keep = selection.within(index, min_seconds, max_seconds)
        selection.check_channel(index, keep, channel)
        targets = {name: Targets(index, encoder, keep) for name, encoder in encoders.items()}
        unlabelled = {row: problem for target in targets.values() for row, problem in target.failures.items()}
        remedy = 'Build the labels from all corpora, repair the entry, or pass on_error="skip".'
        selection.refuse_or_report(list(unlabelled.values()), on_error, remedy)
        keep[list(unlabelled)] = False
        self.skipped = [*corpus.problems, *unlabelled.values()]
        self.num_utterances = int(keep.sum())
        if not self.num_utterances:
            raise CorpusError(f"{self.skipped[-1]} No utterance has labels, so none is left.")

        table = Table(index)
        self._references = References(
            index,
            table,
            keep,
            self._chain,
            sample_rate=sample_rate,
            shuffle=shuffle,
            shuffle_shards=shuffle_shards,
        )
        self._staging = Staging(
            index, file_cache, self._order_of, table.locate, self._references.window if shuffle else CYCLE_LENGTH
        )
        self._plan = plan_buckets(
            *self._references.length_counts(),
            num_buckets=num_buckets,
            warp=warp,
            batch_samples=batch_samples,
            batch_size=batch_size,
        )
        self.steps_per_epoch = self._plan.steps
        self.boundaries = self._plan.boundaries / sample_rate
        self._cache = None
        if cache and self.decoder == "native":
            from .decoded_cache import DecodedCache  # which needs POSIX locks, as only the native ops do

            self._cache = DecodedCache(index, channel, cache_bytes)
        self._loader = Loader(
            index,
            table,
            self._references,
            self._plan,
            targets,
            decoder=self.decoder,
            cache=self._cache,
            channel=channel,
            staging=self._staging,
            seed=self._seed,
            features=features,
            fixed_shapes=fixed_shapes,
            on_error=on_error,
        )
        self._order = Function(self._epoch_order, tf.TensorSpec([], tf.int64))
        self._load = Function(self._loader, *self._order.spec.element_spec)

    def epoch(self, epoch: int, start_step: int = 0, device: str | None = None) -> tf.data.Dataset:
        """The batches of an epoch, counted from 0.

        Args:
            start_step: Leaves out so many batches, and reads none of their audio.
            device: Ends the dataset with a prefetch to this device, after which no step may follow.
        """
        start_step = arguments.integer("start_step", start_step, 0, self.steps_per_epoch)
        return self._dataset(self._number(epoch), start_step=start_step, device=device)

    def batch_indices(self, epoch: int = 0) -> list[np.ndarray]:
        """The `index` of each batch of an epoch, without reading any audio."""
        return [references for _, references in self._order_of(epoch).as_numpy_iterator()]

    def fit_args(
        self,
        callbacks: Iterable[Any] = (),
        select: Select | None = None,
        *,
        validation: "Pipeline | None" = None,
        device: str | None = None,
    ) -> dict[str, Any]:
        """Arguments for `Model.fit` that make each Keras epoch that epoch of this pipeline.

        Args:
            callbacks: Your own, as `fit` takes only one list.
            select: Maps a batch to what the model takes; by default `({"inputs", "input_lengths"}, labels, weight)`.
            validation: A pipeline whose epoch 0 is evaluated after each epoch.
            device: Where to prefetch to; by default the first GPU, if there is one and no strategy is in scope.
        """
        from .fit import fit_args

        return fit_args(self, callbacks, select, validation, device)

    def keras_dataset(
        self, select: Select | None = None, *, epoch: int = 0, device: str | None = None
    ) -> tf.data.Dataset:
        """One epoch in the form that `Model.evaluate` and `Model.predict` take. The arguments are as in `fit_args`."""
        from .fit import default_device, selecting

        return self._dataset(self._number(epoch), last=selecting(self, select), device=device or default_device())

    def predict(self, model: Any, select: Select | None = None) -> dict[str, Any]:
        """The model's output for each utterance, by id. Unlike `Model.predict`, it copes with outputs of any length."""
        from .fit import predict

        return predict(self, model, select)

    @staticmethod
    def _number(epoch: int) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensors(np.int64(arguments.integer("epoch", epoch, 0)))

    def _epoch_order(self, epoch: tf.Tensor) -> tf.data.Dataset:
        keys = epoch_keys(self._seed, epoch)
        key = keys[Purpose.BATCH_ORDER] if self._shuffle else None
        lengths_of = partial(self._references.bucket_lengths, keys=keys)
        order = batches(self._references.stream(keys), self._plan, self.num_utterances, lengths_of, key)
        return Function(lambda batch: (epoch, self._loader.rows_of(batch, keys)), order.element_spec).map(order)

    def _order_of(self, epoch: int) -> tf.data.Dataset:
        return self._order.flat_map(self._number(epoch)).with_options(self._options())

    def _options(self) -> tf.data.Options:
        options = tf.data.Options()
        options.deterministic = True
        # With autotuning, an iterator often idles for most of a second after its last element.
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        options.experimental_optimization.inject_prefetch = False
        options.threading.private_threadpool_size = self.threads
        options.threading.max_intra_op_parallelism = 1
        return options

    def _dataset(
        self, number: tf.data.Dataset, *, start_step: int = 0, last: Step | None = None, device: str | None = None
    ) -> tf.data.Dataset:
        """`number` holds the epoch as its one element. `last` is applied to the batches, ahead of the prefetch."""
        target = None if device is None else settings.existing_device(device)
        steps = self.steps_per_epoch - start_step
        with tf.device("/CPU:0"):
            order = self._staging.ahead(self._order.flat_map(number).skip(start_step)).prefetch(4 * self.threads)
            dataset = self._load.parallel_map(order, self.threads + LOOKAHEAD)
            dataset = (last(dataset) if last else dataset).apply(tf.data.experimental.assert_cardinality(steps))
            dataset = dataset.prefetch(PREFETCH).with_options(self._options())
        if target:
            dataset = dataset.apply(tf.data.experimental.prefetch_to_device(target, PREFETCH))
            # The prefetch hides the length, and no op may follow it to state it again.
            dataset.cardinality = lambda: tf.constant(steps, tf.int64)
        dataset._tfaudio_pipeline = self  # keeps the decoded cache marked as in use
        return dataset
