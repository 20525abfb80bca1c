"""A label for each character."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..corpus.corpus import Corpus
from ..index.columns import code_points
from .encoder import LabelError, TextEncoder
from .values import characters_in


class Characters(TextEncoder):
    """One label per character, counted from 1. Label 0 is the padding, and the blank of CTC.

    >>> Characters("abc ").encode("a cab")
    [1, 4, 3, 1, 2]
    """

    type_name = "Characters"

    def __init__(self, alphabet: Iterable[str], *, field: str = "text") -> None:
        symbols = list(alphabet)
        if not symbols or len(set(symbols)) < len(symbols) or any(len(str(symbol)) != 1 for symbol in symbols):
            raise ValueError(f"alphabet must be single characters, each once, but is {symbols!r}.")
        self.alphabet, self.field = "".join(symbols), field
        points = code_points(self.alphabet)
        self._labels = np.zeros(points.max() + 2, np.int32)
        self._labels[points] = np.arange(1, len(points) + 1)

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str = "text") -> "Characters":
        """The characters that occur in the corpus, sorted."""
        return cls(characters_in(corpus, field), field=field)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"alphabet": self.alphabet}

    def __len__(self) -> int:
        """The outputs that a model needs: the characters and the blank."""
        return len(self.alphabet) + 1

    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        texts = list(map(str, values))
        return self.encode_points(code_points("".join(texts))), np.array([len(text) for text in texts], np.int32)

    def encode_points(self, points: np.ndarray) -> np.ndarray:
        labels = self._labels.take(points, mode="clip")
        if not labels.all():
            raise LabelError(f"has the character {chr(points[labels.argmin()])!r}, which is not in the alphabet")
        return labels

    def decode(self, labels: Any) -> str:
        """Leaves out padding."""
        return "".join(self.alphabet[label - 1] for label in np.asarray(labels).tolist() if label > 0)
