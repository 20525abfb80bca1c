"""A Pipeline's epochs as datasets that Keras takes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from .. import arguments
from ..ops.library import traced
from ..ops.steps import Function, Step
from ..order.tasks import JOB, SCALAR
from ..pipeline.devices import prefetched
from ..pipeline.pipeline import Pipeline, Select
from .caller import replicas_of, scoring_model
from .checks import check_ctc_labels, check_epochs_are_alike, check_weight_is_used
from .filler import leave_out_filler
from .job import Job
from .selection import selector

Prepare = Callable[[keras.Model, Any], None]


def _default_device() -> str | None:
    """JAX and torch move batches themselves."""
    gpus = tf.config.list_logical_devices("GPU") if keras.backend.backend() == "tensorflow" else []
    return gpus[0].name if gpus else None


def _with_class_weights(weigh: Callable[..., Any], inputs: Any, labels: Any, weight: Any) -> Any:
    """Keras's own function refuses data that has weights. It would take a row of labels for a one-hot vector."""
    by_place = tf.is_tensor(labels) and labels.dtype.is_integer and labels.shape.rank == weight.shape.rank
    of_class = weigh(inputs, tf.reshape(labels, [-1]) if by_place else labels)[2]
    return inputs, labels, weight * tf.cast(tf.reshape(of_class, tf.shape(weight)), weight.dtype)


class KerasDataset(tf.data.Dataset):
    """`dataset`, said to have `steps` elements, and prefetched to `device` when it is iterated as it is.

    A strategy builds on the dataset instead, and so gets it without that prefetch, which it could not take.
    `fit` and `evaluate` ask for the cardinality before all else, and `prepare` then gets their model and the spec.
    """

    def __init__(self, dataset: tf.data.Dataset, steps: int, device: str | None, prepare: Prepare) -> None:
        self._dataset, self._steps, self._device, self.prepare = dataset, steps, device, prepare
        self._on_device, self._is_prefetched = prefetched(dataset, device), True
        super().__init__(tf.data.experimental.to_variant(dataset))

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._dataset]

    @property
    def element_spec(self) -> Any:
        return self._dataset.element_spec

    def cardinality(self) -> tf.Tensor:
        if (model := scoring_model()) is not None:
            self.prepare(model, self.element_spec)
        return tf.constant(self._steps, tf.int64)

    def __iter__(self) -> Any:
        return iter(self._on_device)

    def _as(self, dataset: tf.data.Dataset) -> "KerasDataset":
        return KerasDataset(dataset, self._steps, self._device, self.prepare)

    def map(self, map_func: Callable[..., Any], *options: Any, **named: Any) -> "KerasDataset":
        if getattr(map_func, "__name__", "") == "class_weights_map_fn" and len(self.element_spec) == 3:
            return self._as(self._dataset.map(traced(lambda *element: _with_class_weights(map_func, *element))))
        mapped = self._as(self._dataset.map(map_func, *options, **named))
        mapped._is_prefetched = False
        return mapped

    def prefetch(self, buffer_size: Any, name: str | None = None) -> "KerasDataset":
        """A second prefetch could hand out an epoch's last batch to one who only looks at its first."""
        return self if self._is_prefetched else self._as(self._dataset.prefetch(buffer_size, name))


def _prepare(pipeline: Pipeline, select: Select, job: Job, model: keras.Model, element: Any) -> None:
    job.divide_among(replicas_of(model))
    check_ctc_labels(pipeline, select, model)
    skips = pipeline._settings.selection.on_error == "skip"
    has_filler = job.replicas > 1 or skips or pipeline._schedule.may_have_filler
    if has_filler:
        check_weight_is_used(model, element)
    if isinstance(element, tuple) and len(element) == 3:
        has_padding = any(weight.shape.rank != 1 for weight in tf.nest.flatten(element[2]))
        if has_filler or has_padding:
            leave_out_filler(model)


def for_keras(
    pipeline: Pipeline, job: Job, select: Select, dataset: tf.data.Dataset, device: str | None
) -> KerasDataset:
    """`dataset` holds what `select` makes of the batches of `job`."""
    prepare = partial(_prepare, pipeline, select, job)
    return KerasDataset(dataset, pipeline.steps_per_epoch, device or _default_device(), prepare)


def selecting(select: Select) -> Step:
    return lambda batches: batches.map(select)


def one_epoch(
    pipeline: Pipeline,
    select: Select | None,
    epoch: int | None,
    device: str | None,
    strategy: tf.distribute.Strategy | None = None,
) -> KerasDataset:
    if epoch is None:
        check_epochs_are_alike(pipeline)
    job, select = (
        Job(arguments.integer("epoch", 0 if epoch is None else epoch, 0), strategy),
        selector(pipeline, select),
    )
    dataset = pipeline._datasets.of_jobs(job.dataset(), pipeline.steps_per_epoch, last=selecting(select))
    return for_keras(pipeline, job, select, dataset, device)


def advancing(pipeline: Pipeline, job: Job, last: Step) -> tf.data.Dataset:
    """It moves `job` to the next epoch as its last element leaves. So that comes after the prefetch."""
    steps = pipeline.steps_per_epoch
    elements = pipeline._datasets.of_jobs(job.dataset(), steps, last=last)

    def places(epoch: tf.Tensor, *_: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.zip(tf.data.Dataset.from_tensors(epoch).repeat(), tf.data.Dataset.range(steps))

    def leave(place: tuple[tf.Tensor, tf.Tensor], element: Any) -> Any:
        def advance() -> bool:
            job.start_at(place[0] + 1)
            return True

        with tf.control_dependencies([tf.cond(place[1] == steps - 1, advance, lambda: False)]):
            return tf.nest.map_structure(tf.identity, element, expand_composites=True)

    with tf.device("/CPU:0"):
        numbered = tf.data.Dataset.zip(Function(places, *JOB).flat_map(job.dataset()), elements)
        left = Function(leave, (SCALAR, SCALAR), elements.element_spec).map(numbered)
        return left.apply(tf.data.experimental.assert_cardinality(steps))


def successive_epochs(pipeline: Pipeline, select: Select | None, start_epoch: int) -> KerasDataset:
    job, select = Job(arguments.integer("start_epoch", start_epoch, 0)), selector(pipeline, select, with_lengths=False)
    # A prefetch to a device would look ahead.
    prepare = partial(_prepare, pipeline, select, job)
    return KerasDataset(advancing(pipeline, job, selecting(select)), pipeline.steps_per_epoch, None, prepare)
