"""A Pipeline's arguments as checked data. docs/pipeline.md explains each."""

import dataclasses
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

import loky

from ..arguments import Checked, choice, integer, number, setting
from ..audio.limits import MAX_RATE
from ..augment.base import Augmentation
from ..augment.spec_augment import SpecAugment
from ..augment.steps import augmentations
from ..cache.files.cache import FileCache
from ..frontends.base import FrontEnd
from ..frontends.names import front_end
from ..order.ranks import ranks_of
from ..order.settings import Batching, Selection
from ..plan.lengths import MAX_SPEED, MIN_SPEED, SPEED_UNIT
from ..reader.decoders import DECODERS, choose_decoder
from ..targets.encoder import Encoder
from ..targets.fitting import refuse_combination
from ..targets.target import Target

STORED = "stored"
KEYS = ("inputs", "input_lengths", "index", "speed", "weight")


def lengths_key(name: str) -> str:
    return "label_lengths" if name == "labels" else f"{name}_lengths"


def _speeds(name: str, speeds: Any) -> tuple[float, ...]:
    listed = list(speeds) if isinstance(speeds, Iterable) and not isinstance(speeds, str) else []
    if not listed:
        raise ValueError(f"{name} must be a list such as (0.9, 1.0, 1.1), but is {speeds!r}.")
    return tuple(round(number(f"each of {name}", s, MIN_SPEED, MAX_SPEED) * SPEED_UNIT) / SPEED_UNIT for s in listed)


def _features(name: str, features: Any) -> Any:
    if not (isinstance(features, str) or callable(features)) or isinstance(features, type):
        raise ValueError(f"{name} must be None, a front end such as LogMel(80) or a function, but is {features!r}.")
    return features


def _channel(name: str, channel: Any) -> int | str | tuple[int, ...]:
    if isinstance(channel, str) and channel == "all":
        return channel
    if isinstance(channel, str | Set) or not (listed := list(channel) if isinstance(channel, Iterable) else [channel]):
        raise ValueError(f'{name} must be None, a number, a list of numbers or "all", but is {channel!r}.')
    numbers = tuple(integer(name, each, 0) for each in listed)
    return numbers if isinstance(channel, Iterable) else numbers[0]


def _labels(name: str, labels: Any) -> dict[str, Encoder | Target]:
    targets = dict(labels) if isinstance(labels, Mapping) else {} if labels is None else {"labels": labels}
    if not all(isinstance(key, str) and isinstance(target, Encoder | Target) for key, target in targets.items()):
        raise ValueError(
            f"{name} must be Characters, Classes, another target or a dict of them by name, but is {labels!r}."
        )
    keys = [*KEYS, *map(lengths_key, targets)]
    keys += [key + suffix for key, target in targets.items() for suffix in getattr(target, "suffixes", [""])]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{name} has names that clash with other keys of the batch: {', '.join(keys)}.")
    return targets


def _file_cache(name: str, cache: Any) -> FileCache | bool:
    if not isinstance(cache, FileCache | bool):
        raise ValueError(f"{name} must be True, False, None or a FileCache, but is {cache!r}.")
    return cache


@dataclass(frozen=True, kw_only=True)
class Content(Checked):
    """What a row of a batch holds."""

    sample_rate: int = setting(16000, integer, 1, MAX_RATE, in_state=True)
    channel: int | str | tuple[int, ...] | None = setting(None, _channel, in_state=True)
    speeds: tuple[float, ...] = setting((1.0,), _speeds, in_state=True)
    augment: tuple[Augmentation, ...] = setting((), augmentations, in_state=True)
    features: FrontEnd | str | None = setting(None, _features, in_state=True)
    labels: Mapping[str, Encoder | Target] = setting(None, _labels, in_state=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "labels", self.labels or {})
        if not (self.features is None or self.front_end or self.features == STORED):
            try:
                object.__setattr__(self, "features", front_end(self.features, sample_rate=self.sample_rate))
            except ValueError as error:
                raise ValueError(f"features={self.features!r}: {error}") from None
        if (features := self.front_end) and features.sample_rate != self.sample_rate:
            raise ValueError(
                f"features are made for {features.sample_rate} Hz, but sample_rate is {self.sample_rate}. "
                f"Pass {type(features).__name__}({features.num_bins}, sample_rate={self.sample_rate})."
            )
        for item in self.augment:
            if isinstance(item, SpecAugment) and self.features is None:
                raise ValueError("SpecAugment works on features, but features is None. Pass one such as LogMel(80).")
            if isinstance(item, SpecAugment) and features and not features.frame_shape:
                raise ValueError(f"SpecAugment works on frames with bins, but {features!r} gives samples.")
            if not isinstance(item, SpecAugment) and self.features == STORED:
                raise ValueError(f"{item} needs waveforms, but features is {STORED!r}.")
        for name, target in self.labels.items():
            refuse_combination(name, target, self.augment)

    @property
    def before_features(self) -> list[Augmentation]:
        return [item for item in self.augment if not isinstance(item, SpecAugment)]

    @property
    def front_end(self) -> FrontEnd | None:
        return self.features if isinstance(self.features, FrontEnd) else None


@dataclass(frozen=True, kw_only=True)
class Runtime(Checked):
    """How the batches are made. None of it changes them."""

    threads: int = setting(None, integer, 1, 4096, in_state=False)
    decoder: str = setting("auto", choice, DECODERS, in_state=False)
    cache: str | None = setting(None, choice, (None, "decoded", "features"), in_state=False)
    cache_bytes: float | None = setting(None, number, 0, in_state=False)
    file_cache: FileCache | bool | None = setting(None, _file_cache, in_state=False)


def _check_reading(content: Content, runtime: Runtime) -> None:
    has_channels = isinstance(content.channel, str | tuple)
    if content.features == STORED and (set(content.speeds) != {1} or runtime.cache or has_channels):
        raise ValueError(
            'features="stored" reads no audio, so it cannot have speeds, several channels or a cache. Leave them out.'
        )
    if runtime.cache != "features":
        return
    random = [f"speeds={content.speeds}"] * (len(set(content.speeds)) > 1)
    if random := random + [str(item) for item in content.before_features if item.is_random]:
        raise ValueError(
            f'cache="features" would keep one draw of {random[0]} for all epochs. Pass cache="decoded" in its place.'
        )
    if has_channels or not content.front_end:
        raise ValueError('cache="features" needs a front end as features, and one channel. Pass cache="decoded".')


class Settings(NamedTuple):
    selection: Selection
    batching: Batching
    content: Content
    runtime: Runtime

    @staticmethod
    def of(given: Mapping[str, Any]) -> "Settings":
        """From a Pipeline's arguments by name."""
        rank, num_ranks = ranks_of(given["rank"], given["num_ranks"], given["input_context"])
        values = {**given, "rank": rank, "num_ranks": num_ranks}

        def group(kind: Any) -> Any:
            return kind(**{field.name: values[field.name] for field in dataclasses.fields(kind)})

        content, runtime = group(Content), group(Runtime)
        _check_reading(content, runtime)
        decoder = choose_decoder(runtime.decoder, runtime.cache)
        runtime = dataclasses.replace(runtime, threads=runtime.threads or loky.cpu_count(), decoder=decoder)
        return Settings(group(Selection), group(Batching), content, runtime)
