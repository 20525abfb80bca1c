"""A label for each character."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import arguments
from ..corpus.corpus import Corpus
from ..index.columns import code_points
from .encoder import LabelError, TextEncoder
from .values import characters_in


class Characters(TextEncoder):
    """One label per character, counted from 1. Label 0 is the padding, and the blank of CTC.

    Args:
        lower: Puts each text in lower case first.
        unknown: "drop" leaves out the characters that the alphabet lacks; a pipeline says which and how many.

    >>> Characters("abc ").encode("a cab")
    [1, 4, 3, 1, 2]
    """

    type_name = "Characters"

    def __init__(
        self, alphabet: Iterable[str], lower: bool = False, unknown: str = "raise", *, field: str = "text"
    ) -> None:
        symbols = list(alphabet)
        if not symbols or len(set(symbols)) < len(symbols) or any(len(str(symbol)) != 1 for symbol in symbols):
            raise ValueError(f"alphabet must be single characters, each once, but is {symbols!r}.")
        self.alphabet, self.field = "".join(symbols), field
        self.lower = arguments.flag("lower", lower)
        self.unknown = arguments.choice("unknown", unknown, ("raise", "drop"))
        if lower and (capitals := [symbol for symbol in symbols if symbol != symbol.lower()]):
            raise ValueError(f"With lower=True no text holds {capitals!r} of the alphabet. Give it in lower case.")
        points = code_points(self.alphabet)
        self._labels = np.zeros(points.max() + 2, np.int32)
        self._labels[points] = np.arange(1, len(points) + 1)

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str = "text", **options: Any) -> "Characters":
        """The characters that occur in the corpus, sorted. `options` are `lower` and `unknown`."""
        return cls(characters_in(corpus, field, options.get("lower", False)), field=field, **options)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"alphabet": self.alphabet, "lower": self.lower, "unknown": self.unknown}

    def __len__(self) -> int:
        """The outputs that a model needs: the characters and the blank."""
        return len(self.alphabet) + 1

    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        points, lengths = self._points(values)
        if self.unknown == "drop":
            known = self._labels.take(points, mode="clip") > 0
            points, lengths = points[known], np.diff(np.append(0, np.cumsum(known))[np.cumsum(lengths)], prepend=0)
        return self.encode_points(points), lengths

    def _points(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        texts = [str(value).lower() if self.lower else str(value) for value in values]
        return code_points("".join(texts)), np.array([*map(len, texts)], np.int32)

    def dropped(self, values: Sequence[Any]) -> Mapping[str, int]:
        if self.unknown != "drop":
            return {}
        points, _ = self._points(values)
        lacking, counts = np.unique(points[self._labels.take(points, mode="clip") == 0], return_counts=True)
        return dict(zip(map(chr, lacking.tolist()), counts.tolist(), strict=True))

    def normalize(self, text: str) -> str:
        text = super().normalize(text).lower() if self.lower else super().normalize(text)
        return self.decode(self.encode(text)) if self.unknown == "drop" else text

    def encode_points(self, points: np.ndarray) -> np.ndarray:
        labels = self._labels.take(points, mode="clip")
        if not labels.all():
            raise LabelError(f"has the character {chr(points[labels.argmin()])!r}, which is not in the alphabet")
        return labels

    def decode(self, labels: Any) -> str:
        """Leaves out padding."""
        return "".join(self.alphabet[label - 1] for label in np.asarray(labels).tolist() if label > 0)
