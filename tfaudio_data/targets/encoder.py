"""What all encoders share. An encoder turns an utterance's text, or another of its fields, into integers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Named


class LabelError(ValueError):
    """A value has no label."""


class Encoded(NamedTuple):
    """The label sequences that each of some values may get."""

    labels: np.ndarray  # of all sequences, end to end
    lengths: np.ndarray  # [values, nbest]
    probabilities: np.ndarray  # [values, nbest]


class Encoder(Named, ABC):
    """What a pipeline takes as `labels`."""

    field: str
    nbest = 1  # label sequences for each value, of which the pipeline draws one
    is_sequence = True
    always_cached = False

    @abstractmethod
    def __len__(self) -> int:
        """One more than the highest label."""

    @abstractmethod
    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The labels of all values end to end, and how many each has. Raises LabelError."""

    def alternatives(self, values: Sequence[Any]) -> Encoded:
        labels, lengths = self.encode_all(values)
        return Encoded(labels, lengths[:, None], np.ones((len(values), 1)))

    def get_config(self) -> dict[str, Any]:
        """All that the labels depend on, as JSON can hold it."""
        return {"type": self.type_name, "field": self.field}


class TextEncoder(Encoder):
    """Its labels count from 1, as 0 is the padding and the blank of CTC."""

    def encode(self, text: str) -> list[int]:
        return self.encode_all([text])[0].tolist()

    @abstractmethod
    def decode(self, labels: Any) -> str:
        """Leaves out padding."""

    def decode_ctc(self, logits: Any) -> str:
        """The best path through one utterance's [frames, len(self)] outputs."""
        best = np.asarray(logits).argmax(axis=-1)
        return self.decode(best[np.diff(best, prepend=0) != 0])
