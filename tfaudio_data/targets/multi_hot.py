"""Any number of classes for each utterance."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..cache.store import digest
from ..corpus.corpus import Corpus
from ..index.fields import is_absent, value_key
from ..index.index import Index
from .encoder import LabelError
from .events import Events, events_of
from .lists import Lists, field_names
from .names import Numbers, checked_names, in_order
from .target import Lookup, Rows, Setup, Target
from .values import distinct, present

EVENTS = "events"
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\(.)")


def tags_in(value: Any, known: Container[str] = ()) -> list[str]:
    """The names in a list, or in a text. A text that is `known` is one name, whatever it holds.

    >>> tags_in("dog, rain"), tags_in("Chirp, tweet;Dog"), tags_in("['a', 'b, c']"), tags_in("[]")
    (['dog', 'rain'], ['Chirp, tweet', 'Dog'], ['a', 'b, c'], [])
    """
    if isinstance(value, list | tuple):
        return [str(each) for each in value if not is_absent(each) and each != ""]
    if (text := str(value).strip()) in known:
        return [text]
    if is_list := text[:1] + text[-1:] in ("[]", "()", "{}"):
        text = text[1:-1]
    if _QUOTED.match(text.lstrip()) and not _QUOTED.sub("", text).strip(",; \n"):
        names = [single or double for single, double in _QUOTED.findall(text)]
        if is_list or len(names) > 1:
            return [_ESCAPE.sub(lambda found: found[2] or chr(int(found[1], 16)), name) for name in names if name]
        text = names[0]
    separator = next((each for each in ";|" if each in text), ",")
    parts = text.split() if is_list and re.fullmatch(r"[\d\s]*", text) else text.split(separator)
    return [name for part in parts if (name := part.strip())]


class MultiHot(Target):
    """float32 `[B, classes]`, with 1 for each class that the utterance has.

    Args:
        field: Holds a list, or a text such as `a,b`, `a;b` or `['a', 'b']`. Of several fields, the classes are joined.
            "events" gives those of the events that the row holds after cropping.
    """

    type_name = "MultiHot"

    def __init__(self, names: Iterable[Any], *, field: str | Sequence[str] = "text") -> None:
        self.names, self.field, self._fields = checked_names(names), field, field_names(field)
        self._numbers, self.timed = Numbers(self.names), EVENTS in self._fields

    @classmethod
    def from_corpus(cls, corpus: Corpus, *, field: str | Sequence[str] = "text") -> "MultiHot":
        """The names that occur in the corpus, sorted; as numbers if they all are."""

        def names_in(name: str) -> list[str]:
            def in_rows(index: Index, rows: np.ndarray) -> set[str]:
                return {tag for value in present(index, name, rows) for tag in tags_in(value)}

            return events_of(corpus).names if _is_timed(name, corpus) else distinct(corpus, name, "tags", in_rows)

        spellings = {value_key(tag): tag for name in field_names(field) for tag in names_in(name)[::-1]}
        return cls(in_order(spellings.values()), field=field)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"names": self.names, "field": list(self._fields)}

    def __len__(self) -> int:
        return len(self.names)

    def _classes(self, value: Any, field: str) -> Iterator[int]:
        for tag in tags_in(value, self._numbers):
            if (number := self._numbers.of(tag)) is None:
                raise LabelError(f"has {tag!r:.60} in its {field}, which is not one of the names")
            yield number

    def encode(self, value: Any) -> np.ndarray:
        return np.isin(np.arange(len(self)), list(self._classes(value, self._fields[0]))).astype(np.float32)

    def decode(self, scores: Any, threshold: float = 0.5) -> list[str]:
        """The names whose scores reach the threshold."""
        return [name for name, score in zip(self.names, np.asarray(scores), strict=True) if score >= threshold]

    def bind(self, setup: Setup) -> Lookup:
        fields = [field for field in self._fields if not _is_timed(field, setup.corpus)]
        events = Events(self.names, setup) if len(fields) < len(self._fields) else None
        is_plain = type(self).encode is MultiHot.encode

        def classes(*values: Any) -> list[int]:
            given = [(value, field) for value, field in zip(values, fields, strict=True) if value is not None]
            if not given and not events:
                raise LabelError(_absent(fields[0]))
            found = (self._classes(*each) if is_plain else np.flatnonzero(self.encode(each[0])) for each in given)
            return sorted({int(number) for numbers in found for number in numbers})

        tags = Lists(setup, fields, classes, self.get_config() if is_plain else None) if fields else None
        if tags and tags.failures:
            is_empty = _in_tables_with_tags(setup.index, tags.sizes)
            absent = _absent(fields[0])
            tags.failures = {row: why for row, why in tags.failures.items() if not (why == absent and is_empty[row])}
        return _MultiHotLookup(len(self), tags, events)


def _absent(field: str) -> str:
    return f'has no "{field}". An utterance without any class needs an empty list'


def _in_tables_with_tags(index: Index, counts: np.ndarray) -> np.ndarray:
    """A mask of the rows of tables in which some have classes. There, an empty cell is a list of none."""
    has_tags = np.bincount(index.shards(np.flatnonzero(counts)), minlength=len(index["shard_size"])) > 0
    return np.repeat(has_tags & (np.array(index.strings("format")) == "table"), index["shard_size"])


def _is_timed(field: str, corpus: Corpus) -> bool:
    """A table may also have a plain column of that name."""
    index = corpus._index
    return field == EVENTS and (index.has_events or not present(index, field, np.arange(min(len(index), 100))))


class _MultiHotLookup(Lookup):
    def __init__(self, count: int, tags: Lists | None, events: Events | None) -> None:
        self._count, self._tags, self._events = count, tags, events
        self.failures = {row: cause for each in (tags, events) if each for row, cause in each.failures.items()}

    def __call__(self, rows: Rows) -> tf.Tensor:
        size, parts = tf.size(rows.index, tf.int64), []
        if self._tags:
            classes = self._tags.padded(rows, max(1, int(self._tags.sizes.max())), -1)
            parts.append(tf.reduce_sum(tf.one_hot(classes, self._count), axis=1))
        if self._events:
            held = self._events.held(rows)
            places = tf.stack([held.rows, held.classes], axis=1)
            parts.append(tf.scatter_nd(places, tf.ones_like(held.rows, tf.float32), tf.stack([size, self._count])))
        return tf.ensure_shape(tf.minimum(tf.add_n(parts), 1), [None, self._count])

    def digest(self) -> str:
        return digest([each.digest() for each in (self._tags, self._events) if each])[:12]
