"""Keeps filler rows and padding out of a model's losses and metrics.

Keras divides a loss by all entries, those of weight 0 too, gives `metrics=` no weights, and averages the logged loss by
the batches' rows. Cutting filler off would change the shapes that it is there for. So the objects that `compile` made
are wrapped, and give what Keras gives for the real entries alone. The next `compile` replaces them, and so undoes it.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras import ops

_SUMS = ("sum", "none", None)


class _Counts(NamedTuple):
    """Of the real entries in a step."""

    own: Any
    mean: Any  # over the replicas


class _Step(threading.local):
    """Each replica traces its step in a thread of its own."""

    counts: _Counts | None = None


_step = _Step()


def _real(weight: Any) -> Any:
    return ops.cast(ops.not_equal(weight, 0), "float32")


def _mean_of_replicas(strategy: tf.distribute.Strategy, values: Any) -> tf.Tensor:
    """No `all_reduce`: two strategies in one process number their collectives alike, and abort if the shapes differ."""
    return tf.reduce_mean(strategy.experimental_local_results(values))


def _counts(weights: Any) -> _Counts:
    """One output counts entries, so that its loss does not depend on the batching. Several have only rows in common."""
    first, *others = map(_real, keras.tree.flatten(weights))
    if others:
        rows = (ops.max(ops.reshape(real, (ops.shape(real)[0], -1)), axis=1) for real in (first, *others))
        first = _real(sum(rows))
    own = ops.sum(first)
    if keras.backend.backend() == "tensorflow" and tf.distribute.has_strategy():
        return _Counts(own, tf.distribute.get_replica_context().merge_call(_mean_of_replicas, (own,)))
    return _Counts(own, own)


def _counting_step(step: Callable[..., Any], *arguments: Any) -> Any:
    """The data come last on each back end."""
    data = arguments[-1]
    _step.counts = _counts(data[2]) if isinstance(data, tuple | list) and len(data) == 3 else None
    try:
        return step(*arguments)
    finally:
        _step.counts = None


def _track(tracker: keras.Metric, count: Callable[[_Counts], Any]) -> None:
    update = tracker.update_state

    def update_state(values: Any, sample_weight: Any = None) -> Any:
        return update(values, sample_weight=sample_weight if _step.counts is None else count(_step.counts))

    tracker.update_state = update_state


def _for_mean(weight: Any, loss: Any) -> Any:
    """So that a sum, divided by all entries, is divided by the real ones."""
    if all(getattr(each, "reduction", "mean") in _SUMS for each in keras.tree.flatten(loss)):
        return weight
    return ops.cast(weight, "float32") * ops.divide_no_nan(1.0, ops.mean(_real(weight)))


def _weights_for(losses: Any, weights: Any) -> Any:
    if isinstance(losses, dict):
        by_name = weights if isinstance(weights, dict) else dict.fromkeys(losses, weights)
        if isinstance(weights, dict) or len({getattr(loss, "reduction", "") in _SUMS for loss in losses.values()}) > 1:
            return {name: _for_mean(weight, losses.get(name)) for name, weight in by_name.items()}
    return keras.tree.map_structure(partial(_for_mean, loss=losses), weights)


def _wrap_loss(compiled: Any, losses: Any) -> None:
    call, build = compiled.call, compiled.build
    is_sum = all(getattr(loss, "reduction", "mean") in _SUMS for loss in keras.tree.flatten(losses))

    def track_outputs() -> None:
        for tracker in getattr(compiled, "metrics", ()):
            _track(tracker, lambda counts: counts.own)

    def build_and_track(*arguments: Any) -> None:
        build(*arguments)
        track_outputs()

    def call_on_real(labels: Any, outputs: Any, sample_weight: Any = None) -> Any:
        if _step.counts is None or sample_weight is None:
            return call(labels, outputs, sample_weight)
        loss = call(labels, outputs, _weights_for(losses, sample_weight))
        # Replicas count equally, so one with fewer real entries has to count for less.
        return loss if is_sum else loss * ops.cast(ops.divide_no_nan(*_step.counts), loss.dtype)

    track_outputs()
    compiled.call, compiled.build = call_on_real, build_and_track


def _for_metric(weight: Any, metric: keras.Metric, outputs: Any) -> Any:
    if isinstance(metric, keras.metrics.Mean):  # it averages over a row's places, so those of a wide batch count less
        return weight * ops.cast(ops.size(weight) // ops.shape(weight)[0], weight.dtype)
    if hasattr(metric, "thresholds") and len(weight.shape) < len(outputs.shape):  # it counts each class's decision
        return ops.expand_dims(weight, -1)
    return weight


def _wrap_metrics(compiled: Any) -> None:
    update = compiled.update_state

    def update_state(labels: Any, outputs: Any, sample_weight: Any = None) -> None:
        if _step.counts is None or sample_weight is None:
            return update(labels, outputs, sample_weight)
        if not compiled.built:
            compiled.build(labels, outputs)
        labels, outputs, weights = map(compiled._flatten_y, (labels, outputs, sample_weight))
        weights = weights if len(weights) == len(labels) else weights[:1] * len(labels)
        plain, weighted = compiled._flat_metrics, compiled._flat_weighted_metrics
        for by_output, own in ((plain, map(_real, weights)), (weighted, weights)):
            # Older versions leave a list empty where it has no metric.
            for metrics, truth, output, weight in zip(by_output, labels, outputs, own, strict=False):
                for metric in metrics.metrics if metrics else ():
                    metric.update_state(truth, output, sample_weight=_for_metric(weight, metric, output))

    compiled.update_state = update_state


def leave_out_filler(model: keras.Model) -> None:
    """Until the model is compiled again, what has the weight 0 counts in no mean of its losses and metrics."""
    if hasattr(model._loss_tracker, "leaves_out_filler"):
        return
    _track(model._loss_tracker, lambda counts: counts.mean)
    model._loss_tracker.leaves_out_filler = True
    if model._compile_loss is not None:
        _wrap_loss(model._compile_loss, model.loss)
    if model._compile_metrics is not None:
        _wrap_metrics(model._compile_metrics)
    for phase in ("train", "test"):
        if getattr(step := getattr(model, f"{phase}_step"), "func", None) is not _counting_step:
            setattr(model, f"{phase}_step", partial(_counting_step, step))
        if getattr(model, f"{phase}_function") is not None:
            getattr(model, f"make_{phase}_function")(force=True)
