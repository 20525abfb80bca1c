"""The utterances that a pipeline can use, with their stored features and their targets."""

from ..corpus import selection
from ..index.index import Index
from ..reader.stored_features import StoredFeatures
from ..targets.lookup import Targets
from .settings import STORED, Settings


class Selected:
    """`keep` is a mask of those that are in the range, and have their inputs and their labels."""

    def __init__(self, index: Index, settings: Settings) -> None:
        content, wanted = settings.content, settings.selection
        selection.refuse_or_report(index.problems, wanted.on_error)
        self.keep = keep = selection.within(index, wanted.min_seconds, wanted.max_seconds)
        selection.check_channel(index, keep, content.channel)
        self.stored = StoredFeatures(index) if content.features == STORED else None
        lacking = self.stored.failures if self.stored else selection.without_audio(index)
        self.skipped = [*index.problems, *selection.leave_out(keep, lacking, wanted.on_error, "Change features")]
        self.targets = {name: Targets(index, encoder, keep) for name, encoder in content.labels.items()}
        unlabelled = {row: problem for target in self.targets.values() for row, problem in target.failures.items()}
        remedy = "Build the labels from all corpora, repair the entry"
        self.skipped += selection.leave_out(keep, unlabelled, wanted.on_error, remedy)
