"""A corpus and settings to the parts of a Pipeline."""

from functools import partial

import numpy as np

from ..augment.base import Context
from ..augment.chain import Chain
from ..augment.lengths import Lengths
from ..augment.steps import Steps
from ..corpus import selection
from ..corpus.corpus import Corpus
from ..index.index import Index
from ..order.schedule import Schedule
from ..reader.decoded_cache import DecodedCache
from ..reader.reader import Reader
from ..reader.staging import Ahead
from ..reader.stored_features import StoredFeatures
from ..reader.table import Table
from ..targets.lookup import Targets
from .datasets import Datasets
from .inputs import AudioInputs, Inputs, StoredInputs
from .loader import Loader
from .settings import STORED, Settings


class Assembly:
    """Has the `steps` of the augmentations, the `schedule`, the `datasets`, and the problems that were `skipped`."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self._settings = _, _, content, runtime = settings
        self.steps = Steps(content.augment)
        lengths = Lengths(content.speeds, self.steps, content.sample_rate)
        context = Context(content.sample_rate, runtime.decoder == "native", settings.selection.on_error)
        chain = Chain(self.steps, lengths, content.front_end, context)
        keep, table = self._select(corpus._index), Table(corpus._index)
        self.schedule = Schedule(corpus, table, keep, lengths, settings.batching)
        inputs = self._inputs(table, chain)
        python = [f"the augmentation {name}" for name in self.steps.python_names] + chain.remote_readers
        python += ["the file cache"] * inputs.reader.staging.uses_python
        python += [f'decoder="{runtime.decoder}"'] * (runtime.decoder != "native")
        loader = Loader(self.schedule, inputs, self._targets)
        self.datasets = Datasets(self.schedule.tasks, loader, runtime.threads, python)

    def _select(self, index: Index) -> np.ndarray:
        """A mask of the utterances that are in the range, and have their inputs and their labels."""
        content, wanted = self._settings.content, self._settings.selection
        selection.refuse_or_report(index.problems, wanted.on_error)
        keep = selection.within(index, wanted.min_seconds, wanted.max_seconds)
        selection.check_channel(index, keep, content.channel)
        self._stored = StoredFeatures(index) if content.features == STORED else None
        lacking = self._stored.failures if self._stored else selection.without_audio(index)
        self.skipped = [*index.problems, *selection.leave_out(keep, lacking, wanted.on_error, "Change features")]
        self._targets = {name: Targets(index, encoder, keep) for name, encoder in content.labels.items()}
        unlabelled = {row: problem for target in self._targets.values() for row, problem in target.failures.items()}
        remedy = "Build the labels from all corpora, repair the entry"
        self.skipped += selection.leave_out(keep, unlabelled, wanted.on_error, remedy)
        return keep

    def _inputs(self, table: Table, chain: Chain) -> Inputs:
        (wanted, _, content, runtime), schedule = self._settings, self.schedule
        reader = partial(Reader, decoder=runtime.decoder, on_error=wanted.on_error, file_cache=runtime.file_cache)
        reader = partial(reader, ahead=Ahead(schedule.tasks_of, schedule.window))
        if self._stored:
            return StoredInputs(reader(Table(self._stored.index), sample_rate=1), schedule, chain, self._stored)
        is_cached = runtime.cache and runtime.decoder == "native"
        cache = DecodedCache(table.index, content.channel, runtime.cache_bytes) if is_cached else None
        audio = reader(table, sample_rate=content.sample_rate, channel=content.channel, cache=cache)
        return AudioInputs(audio, schedule, chain, content.front_end)
