"""All that the rows of a pipeline are read from: a Reader for each channel of the input and of each target's audio."""

from functools import partial
from typing import Any

import numpy as np

from ..augment.base import Context
from ..augment.chain import Chain, Stream
from ..augment.mixup import Partners
from ..augment.steps import Steps
from ..index.index import Index
from ..order.schedule import Schedule
from ..reader.decoded_cache import DecodedCache
from ..reader.feature_cache import FeatureCache
from ..reader.reader import Reader
from ..reader.staging import Ahead
from ..reader.table import Column, Table
from .channels import Channels, Signal
from .inputs import AudioInputs, StoredInputs
from .selected import Selected
from .settings import Settings


def _grid(index: Index, fields: list[Index]) -> Column | None:
    """For each row, every how many samples all of its fields have a sample too; None if they always do."""
    rates, grid = index["sample_rate"], np.ones(1, np.int64)
    for field in fields:
        grid = np.lcm(grid, rates // np.gcd(rates, np.where(field["num_samples"] > 0, field["sample_rate"], rates)))
    return Column(grid) if grid.max() > 1 else None


class Sources:
    """Has the `inputs`, the `audio` of the targets by field, and the `chain` that all of them go through.

    Attributes:
        readers: All of them.
    """

    def __init__(self, table: Table, selected: Selected, schedule: Schedule, steps: Steps, settings: Settings) -> None:
        wanted, content, runtime = settings.selection, settings.content, settings.runtime
        self._settings, self._mixes = settings, bool(steps.mixup)
        self._ahead = Ahead(schedule.tasks_of, schedule.window)
        self.readers, self._streams = list[Reader](), list[Stream]()
        self._caches: dict[tuple[Table, int | None], DecodedCache] = {}
        self.inputs: AudioInputs | StoredInputs
        if stored := selected.stored:
            self.inputs = StoredInputs(self._reader(Table(stored.index), 1, ahead=self._ahead), schedule, stored)
        else:
            signal = self._signal(table, selected.channels, is_input=True)
            guide = self._signal(table, None, is_input=True) if signal.has_channels and steps.splicing else None
            cache = self._feature_cache(table, schedule)
            self.inputs = AudioInputs(signal, guide, content.front_end, cache, content.sample_rate)
        fields = {name: table.index.audio_stream(name) for name in selected.audio if name is not None}
        self.audio = {
            name: self._signal(table if name is None else Table(fields[name]), channels, is_input=False)
            for name, channels in selected.audio.items()
        }
        context = Context(content.sample_rate, runtime.decoder == "native", wanted.on_error)
        partners = Partners(table.index, schedule.keep, schedule.is_excluded) if steps.mixup else None
        grid = _grid(table.index, list(fields.values()))
        self.chain = Chain(steps, schedule.lengths, context, table, self._streams, partners, grid)

    def _reader(self, table: Table, sample_rate: int, **options: Any) -> Reader:
        runtime, on_error = self._settings.runtime, self._settings.selection.on_error
        options |= {"decoder": runtime.decoder, "on_error": on_error, "file_cache": runtime.file_cache}
        self.readers.append(Reader(table, sample_rate=sample_rate, **options))
        return self.readers[-1]

    def _signal(self, table: Table, channels: Channels, is_input: bool) -> Signal:
        runtime, streams = self._settings.runtime, []
        for channel in channels if isinstance(channels, tuple) else [channels]:
            if runtime.cache == "decoded" and runtime.decoder == "native" and (table, channel) not in self._caches:
                self._caches[table, channel] = DecodedCache(table.index, channel, runtime.cache_bytes)
            cache, rate = self._caches.get((table, channel)), self._settings.content.sample_rate
            reader = partial(self._reader, table, rate, channel=channel, cache=cache)
            # The first reader of a table has its files copied ahead for the others.
            ahead = None if any(each.table is table for each in self.readers) else self._ahead
            streams.append(Stream(reader(ahead=ahead), reader() if self._mixes else None, is_input))
        self._streams += streams
        return Signal(streams, isinstance(channels, tuple))

    def _feature_cache(self, table: Table, schedule: Schedule) -> FeatureCache | None:
        content, runtime, index = self._settings.content, self._settings.runtime, table.index
        if runtime.cache != "features" or runtime.decoder != "native":
            return None
        samples = schedule.lengths.possible(*(index[name].astype(np.int64) for name in ("num_samples", "sample_rate")))
        before = [item.get_config() for item in content.before_features]
        identity = [content.sample_rate, content.channel, content.speeds, before]
        return FeatureCache(table, content.front_end, samples.max(axis=0), identity, runtime.cache_bytes)
