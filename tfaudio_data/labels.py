"""Encoders from an utterance's text, or another of its fields, to integers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .corpus.corpus import Corpus
from .errors import CorpusError


class LabelError(ValueError):
    """A value has no label."""


def _values(corpus: Corpus, field: str) -> list[Any]:
    values = [value for value in corpus.field(field) if value is not None]
    if not values:
        first = corpus._index.problem(0, f'has no "{field}", and neither has any other')
        raise CorpusError(f"{first} Name a field that the corpus has.")
    return values


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


class Characters:
    """One label per character, counted from 1. Label 0 is the padding, and the blank of CTC.

    >>> Characters("abc ").encode("a cab")
    [1, 4, 3, 1, 2]
    """

    def __init__(self, alphabet: Iterable[str], *, field: str = "text") -> None:
        symbols = list(alphabet)
        if not symbols or len(set(symbols)) < len(symbols) or any(len(str(symbol)) != 1 for symbol in symbols):
            raise ValueError(f"alphabet must be single characters, each once, but is {symbols!r}.")
        self.alphabet, self.field = "".join(symbols), field
        points = _code_points(self.alphabet)
        self._labels = np.zeros(points.max() + 2, np.int32)
        self._labels[points] = np.arange(1, len(points) + 1)

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str = "text") -> "Characters":
        """The characters that occur in the corpus, sorted."""
        return cls(sorted(set().union(*map(str, _values(corpus, field)))), field=field)

    def __len__(self) -> int:
        """The outputs that a model needs: the characters and the blank."""
        return len(self.alphabet) + 1

    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The labels of all values end to end, and how many each has."""
        texts = list(map(str, values))
        points = _code_points("".join(texts))
        labels = self._labels[np.minimum(points, len(self._labels) - 1)]
        if not labels.all():
            raise LabelError(f"has the character {chr(points[labels.argmin()])!r}, which is not in the alphabet")
        return labels, np.array([len(text) for text in texts], np.int32)

    def encode(self, text: str) -> list[int]:
        return self.encode_all([text])[0].tolist()

    def decode(self, labels: Any) -> str:
        """Leaves out padding."""
        return "".join(self.alphabet[label - 1] for label in np.asarray(labels).tolist() if label > 0)

    def decode_ctc(self, logits: Any) -> str:
        """The best path through one utterance's [frames, len(self)] outputs."""
        best = np.asarray(logits).argmax(axis=-1)
        return self.decode(best[np.diff(best, prepend=0) != 0])


class Classes:
    """One label per utterance, counted from 0. Values are compared as text.

    >>> Classes(["no", "yes"]).encode("yes")
    1
    """

    def __init__(self, names: Iterable[Any], *, field: str = "text") -> None:
        self.names, self.field = list(map(str, names)), field
        self._labels = {name: label for label, name in enumerate(self.names)}
        if not self.names or len(self._labels) < len(self.names):
            raise ValueError(f"names must hold each class once, but is {self.names!r}.")

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str = "text") -> "Classes":
        """The values that occur in the corpus, sorted; as numbers if they all are."""
        names = sorted(set(map(str, _values(corpus, field))))
        return cls(sorted(names, key=int) if all(map(str.isdecimal, names)) else names, field=field)

    def __len__(self) -> int:
        return len(self.names)

    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The labels of all values, and a length of 1 for each."""
        return np.array([self.encode(value) for value in values], np.int32), np.ones(len(values), np.int32)

    def encode(self, value: Any) -> int:
        if str(value) not in self._labels:
            raise LabelError(f"has the {self.field} {value!r}, which is not one of the classes")
        return self._labels[str(value)]

    def decode(self, label: Any) -> str:
        return self.names[int(label)]


Encoder = Characters | Classes
