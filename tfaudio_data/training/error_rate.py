"""The word or character error rate, after each epoch."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .. import arguments
from ..errors import CorpusError
from ..pipeline.pipeline import Pipeline, Select
from ..targets.encoder import TextEncoder, joined
from ..targets.values import values_of
from .caller import running_callbacks
from .predict import Predict, outputs_by_row, whole


def _units(text: str, unit: str) -> list[str]:
    """As jiwer counts them."""
    if unit == "character":
        return list(text.strip())
    return [word for word in re.sub(r"\s\s+", " ", text).strip().split(" ") if word]


def error_rate(references: Sequence[str], hypotheses: Sequence[str], unit: str) -> float:
    """All edits over all units of the references."""
    numbers: dict[str, int] = {}

    def sparse(texts: Sequence[str]) -> tf.SparseTensor:
        # Each starts with the same mark, which costs no edit, so that none is empty.
        rows = [[-1, *(numbers.setdefault(each, len(numbers)) for each in _units(text, unit))] for text in texts]
        return tf.RaggedTensor.from_row_lengths(*joined(rows)).to_sparse()

    with tf.device("/CPU:0"):
        truth = sparse(references)
        edits = tf.edit_distance(sparse(hypotheses), truth, normalize=False).numpy().sum(dtype=np.float64)
    return float(edits / max(len(truth.values) - len(references), 1))


class ErrorRate(keras.callbacks.Callback):
    """Logs `val_wer` or `val_cer` over all of `pipeline`, each utterance once. Other callbacks can monitor it.

    The references are the texts of the pipeline's first text encoder, as that normalises them, or else the corpus's.

    Args:
        decode: From the model's output for one utterance to its text, such as `characters.decode_ctc`.
        unit: "word" or "character".
        predict: Takes the model and a batch's inputs, and gives an output for each row. An attention decoder needs
            its search here, as `predict_on_batch` shows it the right labels so far.
        select: As in `Pipeline.predict`; by default that of `fit_args`.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        decode: Callable[[Any], str],
        unit: str = "word",
        *,
        predict: Predict | None = None,
        select: Select | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(pipeline, Pipeline):
            raise ValueError(f"pipeline must be a Pipeline, but is {pipeline!r}.")
        if not callable(decode):
            raise ValueError(f"decode must be a function such as characters.decode_ctc, but is {decode!r}.")
        self.unit, self.select = arguments.choice("unit", unit, ("word", "character")), select
        self.key = "val_wer" if unit == "word" else "val_cer"
        self._pipeline, self._decode, self._predict = whole(pipeline), decode, predict
        encoders = (getattr(each, "encoder", each) for each in pipeline._settings.content.labels.values())
        self._encoder = next((encoder for encoder in encoders if isinstance(encoder, TextEncoder)), None)
        if self._encoder is None:
            self._references(np.flatnonzero(self._pipeline._schedule.keep))

    def _references(self, rows: np.ndarray) -> list[str]:
        index = self._pipeline.corpus._index
        texts = values_of(index, self._encoder.field if self._encoder is not None else "text", rows)
        if None in texts:
            problem = index.problem(rows[texts.index(None)], "has no text to score against")
            raise CorpusError(f"{problem} Filter the corpus, or give the pipeline an encoder with the texts' field.")
        return texts if self._encoder is None else [self._encoder.normalize(str(text)) for text in texts]

    def score(self, model: Any) -> float:
        """The rate, also outside `fit`."""
        outputs = outputs_by_row(self._pipeline, model, self.select, self._predict)
        texts = {row: self._decode(output) for row, output in outputs}
        if wrong := [text for text in texts.values() if not isinstance(text, str)]:
            raise ValueError(f"decode must give the text of one utterance, but gave {wrong[0]!r:.80}.")
        if not texts:
            raise CorpusError("No utterance of ErrorRate's pipeline could be read, so there is no rate.")
        return error_rate(self._references(np.array([*texts])), [*texts.values()], self.unit)

    def on_train_begin(self, logs: Any = None) -> None:
        """Goes ahead of the callbacks that monitor it, and tells them that lower is better, which Keras cannot know."""
        callbacks = running_callbacks()
        monitoring = [callback for callback in callbacks if getattr(callback, "monitor", None) == self.key]
        for callback in monitoring:
            if getattr(callback, "mode", None) == "auto":
                callback.mode = "min"
        if monitoring and self in callbacks and (first := callbacks.index(monitoring[0])) < callbacks.index(self):
            callbacks.remove(self)
            callbacks.insert(first, self)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs[self.key] = self.score(self.model)
