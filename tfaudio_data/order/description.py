"""All that decides a run's data, as JSON can hold it, and how two such descriptions differ."""

import dataclasses
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..arguments import Checked
from ..index.index import Index
from ..index.pages import content_digest

# For what is not an argument that users know by its name.
_WORDS = {
    "corpus.size": "the corpus's size",
    "corpus.rows": "the digest of the corpus's ids, lengths and order",
    "corpus.spans": "the digest of the corpus's rates, spans and channels",
    "corpus.windows": "the digest of the lengths of the corpus's windows",
    "corpus.texts": "the digest of the corpus's texts",
    "label_values": "the digest of the labels' values",
    "mixture.groups": "the digest of the mixture's groups",
    "stored_frames": "the digest of the stored features' lengths",
    "sizes_alone": "whether batch_size stands in for batch_seconds",
    "as_stored": "whether padding and crops go uncounted, as in states of format 1",
    "in_use": "the digest of the utterances in use",
}


class Config(dict[str, Any]):
    """Settings with their `defaults`. One that a state lacks counts as its default, or as unchanged if it has none."""

    def __init__(self, values: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        super().__init__({name: _described(value) for name, value in values.items()})
        self.defaults = defaults


def _described(value: Any) -> Any:
    if hasattr(value, "get_config"):
        parameters = inspect.signature(type(value)).parameters.values()
        return Config(
            value.get_config(), {each.name: each.default for each in parameters if each.default is not each.empty}
        )
    if isinstance(value, Mapping):
        return {str(key): _described(each) for key, each in value.items()}
    return [_described(each) for each in value] if isinstance(value, list | tuple) else value


def _corpus(index: Index) -> Config:
    """Without any path."""

    def digest(*names: str) -> str:
        return content_digest(*(index[name] for name in names), dtype=np.int64)[:12]

    values = {
        "size": len(index),
        "rows": digest("fingerprint", "shard_size", "position"),
        "spans": digest("sample_rate", "start", "channel"),
        "texts": content_digest(index["text"])[:12] + digest("text_sizes")[:4],
    }
    if index["window_start"].max() >= 0:  # a window keeps its utterance's fingerprint, whatever its length
        values["windows"] = digest("num_samples")
    return Config(values, {})


def describe(index: Index, groups: Iterable[Checked], derived: Mapping[str, Any]) -> Config:
    """`derived` is what follows from the corpus and the groups of settings."""
    fields = [(group, each) for group in groups for each in dataclasses.fields(group) if each.metadata["in_state"]]
    values = {field.name: getattr(group, field.name) for group, field in fields}
    config = Config(values | dict(derived), {field.name: field.default for _, field in fields})
    config["corpus"] = _corpus(index)
    return config


def differences(name: str, then: Any, now: Any) -> Iterator[tuple[str, str]]:
    """The path of each setting that differs, and a clause that says how."""
    if isinstance(now, Config) and isinstance(then, Mapping):
        for key in {**now, **then}:
            default = _described(now.defaults.get(key, now.get(key)))
            yield from differences(f"{name}.{key}".lstrip("."), then.get(key, default), now.get(key, default))
    elif isinstance(now, dict) and isinstance(then, Mapping) and now.keys() == then.keys():
        for key in now:
            yield from differences(f"{name}.{key}", then[key], now[key])
    elif isinstance(now, list) and isinstance(then, list) and len(now) == len(then) > 0 and isinstance(now[0], Config):
        for number, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(f"{name}[{number}]", *pair)
    elif then != now:
        yield name, f"{_WORDS.get(name, name)} was {then!r:.200}, and is {now!r:.200}"
