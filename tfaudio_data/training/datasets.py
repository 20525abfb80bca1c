"""A Pipeline's epochs as datasets that Keras takes."""

import tensorflow as tf

from .. import arguments
from ..order.tasks import job
from ..pipeline.pipeline import Pipeline, Select
from .fit import KerasDataset, for_keras


def one_epoch(
    pipeline: Pipeline,
    select: Select | None,
    epoch: int | None,
    device: str | None,
    strategy: tf.distribute.Strategy | None,
) -> KerasDataset:
    replicas = (strategy or tf.distribute.get_strategy()).num_replicas_in_sync
    return for_keras(pipeline, job(arguments.integer("epoch", epoch or 0, 0), 0, replicas), select, device)
