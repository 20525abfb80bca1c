"""An utterance on its way from a source to a shard."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np


class Item(NamedTuple):
    """The functions raise AudioError."""

    id: str
    text: str | None
    fields: dict[str, Any]
    place: str
    load: Callable[[], tuple[np.ndarray, int]]  # float32 [samples, channels] and the rate
    content: Any  # tells its audio from other audio, as far as is known without reading it
    encoded: Callable[[], bytes | None] = lambda: None  # a stored file that is exactly the utterance
    features: Callable[[], np.ndarray | None] = lambda: None
    frame_shift: float | None = None
    speed: float = 1.0  # by which the rate of `load` is above the recording's
    checksum: Callable[[], Any] = lambda: None  # of the stored bytes that it is made from, if `content` has none
    audio_fields: Mapping[str, "Item"] = {}


def digest(items: Iterable[Item], context: Any) -> str:
    """The same wherever the source lies."""
    state = hashlib.blake2b(json.dumps(context).encode(), digest_size=16)
    for item in items:
        state.update(json.dumps([item.id, item.text, item.fields, item.content], default=str).encode())
    return state.hexdigest()
