"""A model's output for each utterance."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..corpus.corpus import Corpus
from ..corpus.mixing import Mixture
from ..errors import CorpusError
from ..pipeline.pipeline import Pipeline, Select
from .selection import selector

Predict = Callable[[Any, Any], Any]


def whole(pipeline: Pipeline) -> Pipeline:
    """One whose epoch 0 has each utterance once: of all ranks and sub-epochs, and whatever a mixture's shares."""
    is_mixture = isinstance(pipeline.corpus, Mixture)
    is_undivided = pipeline.num_ranks == pipeline.sub_epochs == pipeline._replicas == 1
    if is_undivided and not (is_mixture or pipeline._parts.origin):
        return pipeline
    corpus = Corpus(pipeline.corpus._index) if is_mixture else pipeline.corpus
    return pipeline._with(corpus=corpus, rank=0, num_ranks=1, input_context=None, sub_epochs=1)


def _takes_lengths(model: Any) -> bool:
    """All but those that are known to have no such input, as a model that was trained on `dataset()`."""
    if isinstance(model, keras.Sequential):
        return False
    if not isinstance(model, keras.Function):
        return True
    return "input_lengths" in model.input if isinstance(model.input, dict) else len(model.inputs) > 1


def outputs_by_row(
    pipeline: Pipeline, model: Any, select: Select | None, predict: Predict | None = None
) -> Iterator[tuple[int, Any]]:
    """Each usable row of the corpus with its output, from a `whole` pipeline."""
    select = selector(pipeline, select, _takes_lengths(model))
    for batch in pipeline.epoch(0):
        inputs = tf.nest.map_structure(np.array, keras.utils.unpack_x_y_sample_weight(select(batch))[0])
        outputs, index = predict(model, inputs) if predict else model.predict_on_batch(inputs), batch["index"].numpy()
        for row in np.flatnonzero(batch["weight"]):
            # The user's function may give a list with an entry for each row.
            by_row = predict and isinstance(outputs, list)
            output = outputs[row] if by_row else tf.nest.map_structure(itemgetter(row), outputs)
            yield index[row], output


def predict(pipeline: Pipeline, model: Any, select: Select | None) -> dict[str, Any]:
    ids, outputs = pipeline.corpus.ids, {}
    for row, output in outputs_by_row(whole(pipeline), model, select):
        if ids[row] in outputs:
            problem = pipeline.corpus._index.problem(row, "has the id of another")
            raise CorpusError(f"{problem} Make the ids unique, or match predictions with batch_indices().")
        outputs[ids[row]] = output
    return {name: outputs[name] for name in ids if name in outputs}
