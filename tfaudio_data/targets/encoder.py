"""What all encoders share. An encoder turns an utterance's text, or another of its fields, into integers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import chain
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


class Unpadded(list[int]):
    """Labels that are known to hold no padding, which matters where the padding is a label too."""


def joined(sequences: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """The labels end to end, and how many each sequence has."""
    lengths = np.fromiter(map(len, sequences), np.int32, len(sequences))
    return np.fromiter(chain.from_iterable(sequences), np.int32), lengths


def is_defined_in(packages: Sequence[str], thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] in packages


def _is_ours(thing: Any) -> bool:
    return is_defined_in([__name__.partition(".")[0]], thing)


class Encoder(Named, ABC):
    """What a pipeline takes as `labels`. A subclass may override `encode`, or `encode_all` for speed."""

    field: str
    nbest = 1  # label sequences for each value, of which the pipeline draws one
    is_sequence = True
    always_cached = False
    pad = 0

    @abstractmethod
    def __len__(self) -> int:
        """One more than the highest label."""

    @abstractmethod
    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The labels of all values end to end, and how many each has. Raises LabelError."""

    @property
    def limit(self) -> int:
        """No label reaches it."""
        return len(self)

    @property
    def can_be_cached(self) -> bool:
        """Code from elsewhere may depend on more than the config."""
        return _is_ours(type(self)) and not self.overrides("encode", "encode_all")

    def overrides(self, *methods: str) -> bool:
        """Whether any of them is the user's own."""
        return any(hasattr(self, name) and not _is_ours(getattr(self, name)) for name in methods)

    def in_bulk(self) -> "Encoder":
        """The one to encode a corpus with, which may remember things meanwhile."""
        return self

    def alternatives(self, values: Sequence[Any]) -> Encoded:
        if self.overrides("encode"):
            labels, lengths = joined([np.ravel(self.encode(value)) for value in values])  # type: ignore[attr-defined,misc]
        else:
            labels, lengths = map(np.asarray, self.encode_all(values))
        return Encoded(labels, lengths[:, None], np.ones((len(values), 1)))

    def dropped(self, values: Sequence[Any]) -> Mapping[str, int]:
        """How often it leaves each character out of these values."""
        return {}

    def get_config(self) -> dict[str, Any]:
        """All that the labels depend on, as JSON can hold it."""
        return {"type": self.type_name, "field": self.field}


class TextEncoder(Encoder):
    """A text to a sequence of labels, and back."""

    @property
    def blank(self) -> int:
        """Of CTC."""
        return 0

    def normalize(self, text: str) -> str:
        """The text that a perfect model would give, and `ErrorRate` compares with."""
        return self.decode(self.encode(text)) if self.overrides("encode", "encode_all", "decode") else text

    def encode(self, text: str) -> list[int]:
        return self.encode_all([text])[0].tolist()

    @abstractmethod
    def decode(self, labels: Any) -> str:
        """Leaves out padding."""

    def decode_ctc(self, logits: Any) -> str:
        """The best path through one utterance's [frames, len(self)] outputs."""
        best = np.asarray(logits).argmax(axis=-1)
        return self.decode(Unpadded(best[(np.diff(best, prepend=-1) != 0) & (best != self.blank)].tolist()))
