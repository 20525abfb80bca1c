"""Encoders from an utterance's text, or another of its fields, to integers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from . import arguments
from .corpus.corpus import Corpus
from .corpus.derived import Arrays, as_array, as_value, derived
from .corpus.index import Index, code_points
from .corpus.pages import let_go
from .errors import CorpusError

CACHED_FROM_ROWS = 20_000  # smaller corpora are encoded in a moment
CHUNK_ROWS = 4096


class LabelError(ValueError):
    """A value has no label."""


class Encoded(NamedTuple):
    """The label sequences that each of some values may get."""

    labels: np.ndarray  # of all sequences, end to end
    lengths: np.ndarray  # [values, nbest]
    probabilities: np.ndarray  # [values, nbest]


def row_chunks(index: Index) -> Iterator[np.ndarray]:
    for start in range(0, len(index), CHUNK_ROWS):
        yield np.arange(start, min(start + CHUNK_ROWS, len(index)))
        let_go(index["text"])


def _present(index: Index, field: str, rows: np.ndarray) -> list[Any]:
    return [value for value in index.field(field, rows) if value is not None]


def _distinct(corpus: Corpus, field: str, what: str, of: Callable[[Index, np.ndarray], set[Any]]) -> list[Any]:
    """All that `of` finds in runs of rows, sorted. `what` names it in the cache."""
    index = corpus._index

    def collect() -> Arrays:
        found: set[Any] = set()
        for rows in row_chunks(index):
            found |= of(index, rows)
        if not found and not any(_present(index, field, rows) for rows in row_chunks(index)):
            first = index.problem(0, f'has no "{field}", and neither has any other')
            raise CorpusError(f"{first} Name a field that the corpus has.")
        return {"found": as_array(sorted(found))}

    return as_value((derived(index, [what, field], collect) if len(index) >= CACHED_FROM_ROWS else collect())["found"])


def characters_in(corpus: Corpus, field: str) -> list[str]:
    def in_rows(index: Index, rows: np.ndarray) -> set[int]:
        if field == "text":
            points, _ = index.text_points(rows[0], rows[-1] + 1)
        else:
            points = code_points("".join(map(str, _present(index, field, rows))))
        return set(np.flatnonzero(np.bincount(points)).tolist())

    return list(map(chr, _distinct(corpus, field, "characters", in_rows)))


class Encoder(ABC):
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
        return {"type": type(self).__name__, "field": self.field}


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


class Characters(TextEncoder):
    """One label per character, counted from 1. Label 0 is the padding, and the blank of CTC.

    >>> Characters("abc ").encode("a cab")
    [1, 4, 3, 1, 2]
    """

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


class Classes(Encoder):
    """One label per utterance, counted from 0. Values are compared as text.

    >>> Classes(["no", "yes"]).encode("yes")
    1
    """

    is_sequence = False

    def __init__(self, names: Iterable[Any], *, field: str = "text") -> None:
        self.names, self.field = list(map(str, names)), field
        self._labels = {name: label for label, name in enumerate(self.names)}
        if not self.names or len(self._labels) < len(self.names):
            raise ValueError(f"names must hold each class once, but is {self.names!r}.")

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str = "text") -> "Classes":
        """The values that occur in the corpus, sorted; as numbers if they all are."""
        names = _distinct(corpus, field, "values", lambda index, rows: set(map(str, _present(index, field, rows))))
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


def _integers(value: Any) -> np.ndarray | None:
    """Of a number, a list, a column, or a text with spaces or commas between its numbers."""
    with suppress(ValueError, TypeError, OverflowError):
        numbers = np.array(value.strip("[] ").replace(",", " ").split() if isinstance(value, str) else value, float)
        if numbers.shape[1:] in ((), (1,)) and ((numbers >= 0) & (numbers < 2**31 - 1) & (numbers % 1 == 0)).all():
            return numbers.astype(np.int32).ravel()
    return None


class Integers(Encoder):
    """A field that holds the labels already, such as an alignment. They are padded with 0, which may be a label too.

    >>> Integers(100, field="states").encode("34 83 0")
    [34, 83, 0]
    """

    def __init__(self, num_labels: int, *, field: str = "text") -> None:
        self.num_labels, self.field = arguments.integer("num_labels", num_labels, 1, 2**31 - 1), field

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str = "text") -> "Integers":
        """With room for the highest label in the corpus."""

        def highest(index: Index, rows: np.ndarray) -> set[int]:
            values = map(_integers, _present(index, field, rows))
            return {0 if labels is None else int(labels.max(initial=0)) for labels in values}

        return cls(_distinct(corpus, field, "highest", highest)[-1] + 1, field=field)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"num_labels": self.num_labels}

    def __len__(self) -> int:
        return self.num_labels

    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        rows = list(map(self._checked, values))
        return np.concatenate([np.zeros(0, np.int32), *rows]), np.array([*map(len, rows)], np.int32)

    def _checked(self, value: Any) -> np.ndarray:
        if (labels := _integers(value)) is None:
            raise LabelError(f"has the {self.field} {value!r:.60}, which is not a sequence of integers from 0")
        if (highest := labels.max(initial=0)) >= self.num_labels:
            raise LabelError(f"has the label {highest} in its {self.field}, but num_labels is {self.num_labels}")
        return labels

    def encode(self, value: Any) -> list[int]:
        return self._checked(value).tolist()
