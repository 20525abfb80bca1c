"""A corpus and settings to the parts of a Pipeline."""

from ..augment.lengths import Lengths
from ..augment.steps import Steps
from ..corpus.corpus import Corpus
from ..order.schedule import Schedule
from ..reader.table import Table
from .datasets import Datasets
from .loader import Loader
from .selected import Selected
from .settings import Settings


class Assembly:
    """Has the `steps` of the augmentations, the `schedule`, the `datasets`, and the problems that were `skipped`."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        content = settings.content
        self.steps, selected, table = Steps(content.augment), Selected(corpus._index, settings), Table(corpus._index)
        lengths = Lengths(content.speeds, self.steps, content.sample_rate)
        self.schedule, self.skipped = (
            Schedule(corpus, table, selected.keep, lengths, settings.batching),
            selected.skipped,
        )
        loader = Loader(table, selected, self.schedule, self.steps, settings)
        self.datasets = Datasets(self.schedule.tasks, loader, settings.runtime.threads)
