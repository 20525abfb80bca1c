"""What a pipeline asks of a target. docs/targets.md shows how to write one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from ..arguments import Named
from ..augment.timeline import Timeline
from ..corpus.corpus import Corpus
from ..frontends.base import FrontEnd
from ..index.index import Index


@dataclass(frozen=True)
class Setup:
    """The pipeline that a target is bound to."""

    corpus: Corpus
    keep: np.ndarray  # a mask of the utterances that the pipeline uses
    sample_rate: int
    features: FrontEnd | None

    @property
    def index(self) -> Index:
        return self.corpus._index


@dataclass(frozen=True)
class Rows:
    """The rows of a batch. Each vector is `[B]`."""

    index: tf.Tensor  # int64: places in the corpus; 0 in filler
    usable: tf.Tensor  # false where the weight is 0
    keys: tf.Tensor  # uint64, for a target that draws
    lengths: tf.Tensor  # int64: what `Lookup.lengths` gave; 0 unless usable
    width: tf.Tensor  # the length to pad to, at least 1
    timeline: Timeline  # where in its utterance each moment of a row lies
    audio: Mapping[str | None, tf.Tensor]  # `Target.audio_fields`, padded, on the rows' time line


class Lookup(ABC):
    """A target's values for one corpus.

    Attributes:
        failures: For each utterance that has no value, what is wrong, such as 'has no "mos"'.
        longest: The most labels that each utterance can get, for a sequence that is not timed.
        follows_audio: Whether it is a sequence whose `lengths` depend on the samples alone.
    """

    failures: Mapping[int, str] = {}
    longest: np.ndarray | None = None
    follows_audio = False

    @abstractmethod
    def __call__(self, rows: Rows) -> tf.Tensor | Mapping[str, tf.Tensor]:
        """The values of a batch, or those for each of `Target.suffixes`. Rows that are not usable hold padding."""

    def lengths(self, index: tf.Tensor, keys: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        """int64 `<name>_lengths` of rows that are delivered with so many samples. It reads no audio."""
        return tf.ones_like(index)

    def digest(self) -> str | None:
        """Changes with the values. With None, a resume state watches all of the corpus's fields."""
        return None


class Target(Named, ABC):
    """What `Pipeline(labels=...)` takes, beside the encoders.

    Attributes:
        dtype: Of its values. `Mixup` mixes floats and refuses the others.
        field: The field or fields that it reads. A failure is told with the table and the row that gave them.
        timed: Whether its values depend on where the row lies in its utterance.
        suffixes: Its keys in the batch are its name with each of these.
        audio_fields: The audio that it needs in `Rows.audio`. None stands for the utterance's own.
    """

    dtype = "float32"
    field: Any = None
    timed = False
    suffixes: tuple[str, ...] = ("",)
    audio_fields: tuple[str | None, ...] = ()

    @abstractmethod
    def bind(self, setup: Setup) -> Lookup:
        """Does all the work that needs no batch."""

    def get_config(self) -> dict[str, Any]:
        """Its settings, as JSON can hold them."""
        return {"type": self.type_name}

    def __repr__(self) -> str:
        settings = (f"{name}={value!r:.80}" for name, value in self.get_config().items() if name != "type")
        return f"{type(self).__name__}({', '.join(settings)})"
