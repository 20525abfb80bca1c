"""The utterances that a pipeline can use, with their stored features and their targets."""

import numpy as np

from ..corpus import selection
from ..corpus.corpus import Corpus
from ..index.index import Index
from ..index.pages import content_digest
from ..reader.stored_features import StoredFeatures
from ..targets.lookup import bind
from ..targets.target import Setup
from .settings import STORED, Settings


class Selected:
    """`keep` is a mask of those that are in the range, and have their inputs and their labels."""

    def __init__(self, index: Index, settings: Settings) -> None:
        self._index, content, wanted = index, settings.content, settings.selection
        selection.refuse_or_report(index.problems, wanted.on_error)
        self.keep = keep = selection.within(index, wanted.min_seconds, wanted.max_seconds)
        selection.check_channel(index, keep, content.channel)
        self.stored = StoredFeatures(index) if content.features == STORED else None
        lacking = self.stored.failures if self.stored else selection.without_audio(index)
        self.skipped = [*index.problems, *selection.leave_out(keep, lacking, wanted.on_error, "Change features")]
        setup = Setup(Corpus(index), keep, content.sample_rate, content.front_end)
        self.targets = {name: bind(target, setup) for name, target in content.labels.items()}
        causes = {row: cause for lookup in self.targets.values() for row, cause in lookup.failures.items()}
        unlabelled = {row: index.problem(row, cause) for row, cause in causes.items() if keep[row]}
        remedy = "Build the labels from all corpora, repair the entry"
        self.skipped += selection.leave_out(keep, unlabelled, wanted.on_error, remedy)

    @property
    def label_lengths(self) -> np.ndarray | None:
        """For each row the most labels of any sequence that is not timed; None if there is no such target."""
        longest = [lookup.longest for lookup in self.targets.values() if lookup.longest is not None]
        return np.maximum.reduce(longest) if longest else None

    def digests(self) -> dict[str, str]:
        """Of each target's values."""
        return {
            name: lookup.digest() or content_digest(self._index["fields"], self._index["fields_sizes"])[:12]
            for name, lookup in self.targets.items()
        }
