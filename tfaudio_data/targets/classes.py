"""One class for each utterance."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..corpus.corpus import Corpus
from .encoder import Encoder, LabelError
from .values import distinct, present


class Classes(Encoder):
    """One label per utterance, counted from 0. Values are compared as text.

    >>> Classes(["no", "yes"]).encode("yes")
    1
    """

    type_name = "Classes"
    is_sequence = False

    def __init__(self, names: Iterable[Any], *, field: str = "text") -> None:
        self.names, self.field = list(map(str, names)), field
        self._labels = {name: label for label, name in enumerate(self.names)}
        if not self.names or len(self._labels) < len(self.names):
            raise ValueError(f"names must hold each class once, but is {self.names!r}.")

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str = "text") -> "Classes":
        """The values that occur in the corpus, sorted; as numbers if they all are."""
        names = distinct(corpus, field, "values", lambda index, rows: set(map(str, present(index, field, rows))))
        return cls(sorted(names, key=int) if all(map(str.isdecimal, names)) else names, field=field)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"names": self.names}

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
