"""The utterances that a pipeline can use, with their stored features, their channels and their targets."""

from collections.abc import Mapping

import numpy as np

from ..corpus import selection
from ..corpus.corpus import Corpus
from ..errors import CorpusError, Problem
from ..index import partners
from ..index.index import Index
from ..index.pages import content_digest
from ..reader.stored_features import StoredFeatures
from ..targets.fitting import refuse_misfits
from ..targets.lookup import bind
from ..targets.target import Setup
from .channels import Channels, channels_of, field_channels
from .settings import STORED, Settings


class Selected:
    """`keep` is a mask of those that are in the range, and have their inputs and their labels.

    Attributes:
        channels: Of the input.
        audio: The channels of each audio field that a target needs.
    """

    def __init__(self, index: Index, settings: Settings) -> None:
        content, wanted = settings.content, settings.selection
        self._index, self._on_error = index, wanted.on_error
        selection.refuse_or_report(index.problems, wanted.on_error)
        self.keep = keep = selection.within(index, wanted.min_seconds, wanted.max_seconds)
        self.stored = StoredFeatures(index) if content.features == STORED else None
        lacking = self.stored.failures if self.stored else selection.without_audio(index)
        self.skipped = [*index.problems, *selection.leave_out(keep, lacking, wanted.on_error, "Change features")]
        self.channels, odd = channels_of(index, keep, content.channel)
        self._leave_out(index, odd, "Name channels that all utterances have")
        fields = [field for target in content.labels.values() for field in getattr(target, "audio_fields", ())]
        self.audio = {field: self._audio(field, settings) for field in dict.fromkeys(fields)}
        setup = Setup(Corpus(index), keep, content.sample_rate, content.front_end)
        self.targets = {name: bind(target, setup) for name, target in content.labels.items()}
        problems: dict[int, Problem] = {}
        for name, lookup in self.targets.items():
            problems |= index.problems_of(self._kept(lookup.failures), content.labels[name].field or ())
        remedy = "Build the labels from all corpora, repair the entry"
        self.skipped += selection.leave_out(keep, problems, self._on_error, remedy)
        for name, lookup in self.targets.items():
            refuse_misfits(content.labels[name], lookup, setup, content.speeds, content.augment)

    def _kept(self, causes: Mapping[int, str]) -> dict[int, str]:
        return {row: cause for row, cause in causes.items() if self.keep[row]}

    def _leave_out(self, index: Index, causes: Mapping[int, str], remedy: str) -> None:
        self.skipped += selection.leave_out(self.keep, index.problems_of(self._kept(causes)), self._on_error, remedy)

    def _audio(self, field: str | None, settings: Settings) -> Channels:
        """Leaves out the rows that lack it."""
        index = self._index
        if field is None:
            self.skipped += selection.leave_out(self.keep, selection.without_audio(index), self._on_error, "Add it")
            return self.channels
        stream = index.audio_stream(field)
        if field not in index.audio_fields and not stream["num_samples"].any():
            known = f"It has {', '.join(index.audio_fields)}" if index.audio_fields else "It has none"
            raise CorpusError(
                f"""{index.problem(0, f'has no audio field "{field}", and neither has any other')} {known}. """
                f'Open the corpus with join={{"{field}": folder}}.'
            )
        self.skipped += selection.leave_out(self.keep, partners.failures(index, field), self._on_error, "Repair it")
        channels, odd = field_channels(stream, self.keep, settings.content.channel, self.channels)
        self._leave_out(stream, odd, "Name channels that all utterances have")
        return channels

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
