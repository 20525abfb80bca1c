"""The arguments of `write_shards`, checked."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import loky

from .. import arguments
from ..audio.limits import MAX_RATE
from ..frontends.names import front_end
from . import FORMATS
from .codecs import CODECS, OPUS_RATES


def _parse_part(part: Any) -> tuple[int, int]:
    """Counted from 0. Part 0 is part n, so that job arrays from 0 and from 1 both cover the corpus."""
    text = "1/1" if part is None else "/".join(map(str, part)) if isinstance(part, tuple | list) else str(part)
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or int(match[2]) < max(1, int(match[1])):
        raise ValueError(f'part must be such as "3/16" or (3, 16), for the third of 16 parts, but is {part!r}.')
    return (int(match[1]) - 1) % int(match[2]), int(match[2])


@dataclass(kw_only=True)
class Job:
    format: str
    codec: Any
    shard_size: int
    sample_rate: int | None
    shuffle: bool
    seed: int
    features: Any
    part: Any  # becomes which one, counted from 0, and of how many
    drop: Collection[str]
    overwrite: bool
    allow_commands: bool
    on_error: str
    threads: Any
    progress: bool

    def __post_init__(self) -> None:
        arguments.choice("format", self.format, FORMATS)
        self.codec = arguments.choice("codec", FORMATS[self.format].CODEC if self.codec is None else self.codec, CODECS)
        self.shard_size = arguments.integer("shard_size", self.shard_size, 1)
        if self.sample_rate is not None:
            self.sample_rate = arguments.integer("sample_rate", self.sample_rate, 1, MAX_RATE)
            if self.codec == "opus":
                arguments.choice("With Opus, sample_rate", self.sample_rate, OPUS_RATES)
        for name in ("shuffle", "overwrite", "allow_commands"):
            arguments.flag(name, getattr(self, name))
        self.seed = arguments.integer("seed", self.seed, -(2**63), 2**64 - 1)
        arguments.choice("on_error", self.on_error, ("raise", "skip"))
        self.threads = arguments.integer("threads", loky.cpu_count() if self.threads is None else self.threads, 1, 4096)
        self.part, self.drop = _parse_part(self.part), [self.drop] if isinstance(self.drop, str) else sorted(self.drop)
        if self.features not in (None, "stored"):
            rate = {"sample_rate": self.sample_rate} if self.sample_rate and isinstance(self.features, str) else {}
            self.features = front_end(self.features, **rate)

    @property
    def order_seed(self) -> int | None:
        return self.seed if self.shuffle else None

    @property
    def settings(self) -> list[Any]:
        """All that the shards depend on but the source."""
        config = self.features if self.features in (None, "stored") else self.features.get_config()
        return [self.format, self.codec, self.shard_size, self.sample_rate, self.order_seed, config, *self.drop]
