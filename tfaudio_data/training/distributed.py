"""A Pipeline for each worker of a tf.distribute strategy."""

from typing import Any

import tensorflow as tf

from ..corpus.corpus import Corpus
from ..pipeline.pipeline import Pipeline


class DistributedPipeline:
    """For a custom training loop, such as `MultiWorkerMirroredStrategy` needs. `options` are the Pipeline's.

    Attributes:
        pipeline: This worker's, with the rank that the strategy gives it.
        steps_per_epoch: The same on all workers.
    """

    def __init__(self, strategy: tf.distribute.Strategy, corpus: Corpus, **options: Any) -> None:
        contexts: list[tf.distribute.InputContext] = []

        def note(context: tf.distribute.InputContext) -> tf.data.Dataset:
            contexts.append(context)
            return tf.data.Dataset.range(0)

        strategy.distribute_datasets_from_function(note)
        if len(contexts) != 1:
            raise ValueError(
                f"strategy must run one input pipeline in this process, but {strategy!r} runs {len(contexts)}. "
                "Build a Pipeline with input_context in the function for distribute_datasets_from_function."
            )
        self._strategy = strategy
        self.pipeline = Pipeline(corpus, input_context=contexts[0], **options)
        self.steps_per_epoch = self.pipeline.steps_per_epoch

    def epoch(self, epoch: int, start_step: int = 0, *, service: str | None = None) -> tf.distribute.DistributedDataset:
        """As `Pipeline.epoch`. Each step's batch is divided among this worker's replicas."""
        dataset = self.pipeline.epoch(epoch, start_step, service=service)
        return self._strategy.distribute_datasets_from_function(lambda _: dataset)
