"""A corpus's timed events, looked up in the graph."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ..corpus.corpus import Corpus
from ..errors import CorpusError
from ..index import events
from ..index.pages import content_digest
from ..reader.table import Column
from .names import Numbers
from .target import Rows, Setup

TICKS = 10**7  # in a second. Times are compared in these, so that 0.1 + 0.2 is not after 0.3


def events_of(corpus: Corpus) -> events.Events:
    if (found := corpus._index.events()) is None:
        problem = corpus._index.problem(0, "has no events, and neither has any other")
        raise CorpusError(f"{problem} Open the corpus with events=, or add them with with_fields(events=...).")
    return found


class Held(NamedTuple):
    """The events of a batch, as vectors. Times are float64 ticks in the utterance."""

    rows: tf.Tensor  # of the batch
    starts: tf.Tensor
    ends: tf.Tensor
    classes: tf.Tensor


class Events:
    """With their labels as places in `names`.

    Attributes:
        failures: As in `Lookup`.
        reach: Twice as many ticks as any utterance has.
    """

    def __init__(self, names: list[str], setup: Setup) -> None:
        found, index, numbers = events_of(setup.corpus), setup.index, Numbers(names)
        known = [numbers.of(name) for name in found.names]
        classes = np.array([-1 if number is None else number for number in known], np.int32)[found.labels]
        self.failures = dict.fromkeys(np.flatnonzero(setup.keep & ~index["has_events"]).tolist(), "has no events")
        unknown = np.flatnonzero(classes < 0)
        rows, firsts = np.unique(np.searchsorted(found.borders, unknown, "right") - 1, return_index=True)
        for row, event in zip(rows.tolist(), unknown[firsts].tolist(), strict=True):
            label, start = found.names[found.labels[event]], found.starts[event]
            first = f" (first in {index.event_places[label]})" if label in index.event_places else ""
            self.failures[row] = f"has the event {label!r} at {start:g} s, which is not one of the names{first}"
        ticks = [np.round(seconds * TICKS).astype(np.int64) for seconds in (found.starts, found.ends)]
        self._arrays = found.borders, *ticks, classes
        self._borders, self._starts, self._ends, self._classes = map(Column, self._arrays)
        self.reach = 2 * TICKS * float(np.ceil((index["num_samples"] / index["sample_rate"]).max()) + 1)

    def held(self, rows: Rows) -> Held:
        """Those of which the rows hold a part. One without a length counts where it lies."""
        firsts = self._borders(rows.index)
        places = tf.ragged.range(firsts, tf.where(rows.usable, self._borders(rows.index + 1), firsts))
        owners, places = places.value_rowids(), places.flat_values
        starts, ends = (tf.cast(column(places), tf.float64) for column in (self._starts, self._ends))
        low, high = (tf.gather(tf.round(seconds * TICKS), owners) for seconds in rows.timeline.spans())
        inside = tf.maximum(starts[:, None], low) < tf.minimum(tf.maximum(ends, starts + 1)[:, None], high)
        kept = tf.where(tf.reduce_any(inside, axis=1))[:, 0]
        owners, starts, ends, places = (tf.gather(each, kept) for each in (owners, starts, ends, places))
        return Held(owners, starts, ends, self._classes(places))

    def digest(self) -> str:
        return content_digest(*self._arrays, dtype=np.int64)[:12]
