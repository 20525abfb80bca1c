"""One class for each utterance."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..corpus.corpus import Corpus
from ..index.fields import value_key
from ..index.index import Index
from .encoder import Encoder, LabelError
from .values import distinct, present


class Classes(Encoder):
    """One label per utterance, counted from 0. Values are compared as text, but 7.0 is 7.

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
        self._labels = {value_key(name): label for name, label in self._labels.items()} | self._labels

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str = "text") -> "Classes":
        """The values that occur in the corpus, sorted; as numbers if they all are whole. An empty one is no class."""

        def spellings(index: Index, rows: np.ndarray) -> set[str]:
            return set(map(str, present(index, field, rows)))

        found = filter(str.strip, distinct(corpus, field, "spellings", spellings))
        # Of several spellings of one value, the shortest stays.
        names = sorted({value_key(name): name for name in sorted(found, key=len, reverse=True)}.values())
        return cls(sorted(names, key=int) if all(map(str.isdecimal, names)) else names, field=field)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"names": self.names}

    def __len__(self) -> int:
        return len(self.names)

    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The labels of all values, and a length of 1 for each."""
        return np.array([self.encode(value) for value in values], np.int32), np.ones(len(values), np.int32)

    def encode(self, value: Any) -> int:
        if (label := self._labels.get(str(value))) is None and (label := self._labels.get(value_key(value))) is None:
            raise LabelError(f"has the {self.field} {value!r}, which is not one of the classes")
        return label

    def decode(self, label: Any) -> str:
        return self.names[int(label)]
