"""Labels that a corpus holds already."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .. import arguments
from ..corpus.corpus import Corpus
from ..index.index import Index
from .alignments import AlignmentLookup
from .encoder import Encoder, LabelError
from .frame_labels import checked_hop
from .lookup import EncoderLookup
from .target import Lookup, Setup, Target
from .values import distinct, present


def _integers(value: Any) -> np.ndarray | None:
    """Of a number, a list, a column, or a text with spaces or commas between its numbers."""
    with suppress(ValueError, TypeError, OverflowError):
        numbers = np.array(value.strip("[] ").replace(",", " ").split() if isinstance(value, str) else value, float)
        if numbers.shape[1:] in ((), (1,)) and ((numbers >= 0) & (numbers < 2**31 - 1) & (numbers % 1 == 0)).all():
            return numbers.astype(np.int32).ravel()
    return None


class Integers(Encoder, Target):
    """A field that holds the labels already, such as an alignment. They are padded with 0, which may be a label too.

    Args:
        hop_seconds: Says that the field has a label for each frame of this length. They then follow crops and speeds.

    >>> Integers(100, field="states").encode("34 83 0")
    [34, 83, 0]
    """

    type_name = "Integers"
    dtype = "int32"

    def __init__(self, num_labels: int, *, field: str = "text", hop_seconds: float | None = None) -> None:
        self.num_labels, self.field = arguments.integer("num_labels", num_labels, 1, 2**31 - 1), field
        self.hop_seconds, self.timed = checked_hop(hop_seconds), hop_seconds is not None

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str = "text", hop_seconds: float | None = None) -> "Integers":
        """With room for the highest label in the corpus."""

        def highest(index: Index, rows: np.ndarray) -> set[int]:
            values = map(_integers, present(index, field, rows))
            return {0 if labels is None else int(labels.max(initial=0)) for labels in values}

        return cls(distinct(corpus, field, "highest", highest)[-1] + 1, field=field, hop_seconds=hop_seconds)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"num_labels": self.num_labels, "hop_seconds": self.hop_seconds}

    def bind(self, setup: Setup) -> Lookup:
        return (
            AlignmentLookup(self, self.hop_seconds, setup) if self.hop_seconds else EncoderLookup(self, setup, self.pad)
        )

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
