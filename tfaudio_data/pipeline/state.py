"""A run's place in the data, with all that the place depends on."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import arguments
from ..corpus.index import Index
from .mapped import content_digest

FORMAT = 1
_RANKS = ("num_ranks", "steps_per_epoch", "boundaries")
_REMEDY = "Use the same corpus and settings, or start a new run without this state."


def describe_corpus(index: Index) -> dict[str, Any]:
    """Without any path, and in words that can be shown."""

    def digest(*names: str) -> str:
        return content_digest(*(index[name] for name in names), dtype=np.int64)[:12]

    return {
        "the corpus's size": len(index),
        "the digest of the corpus's ids, lengths and order": digest("fingerprint", "shard_size", "position"),
        "the digest of the corpus's rates, spans and channels": digest("sample_rate", "start", "channel"),
        "the digest of the corpus's texts": content_digest(index["text"])[:12] + digest("text_sizes")[:4],
    }


def state_at(settings: dict[str, Any], epoch: int, step: int) -> dict[str, Any]:
    steps = settings["steps_per_epoch"]
    more, step = divmod(arguments.integer("step", step, 0, steps), steps)
    state = {"format": FORMAT, "epoch": arguments.integer("epoch", epoch, 0) + more, "step": step, "settings": settings}
    return json.loads(json.dumps(state))


def _differences(name: str, then: Any, now: Any) -> list[str]:
    if isinstance(then, dict) and isinstance(now, dict) and then.keys() == now.keys():
        return [line for key in then for line in _differences(f"{name}.{key}", then[key], now[key])]
    return [] if then == now else [f"{name} was {then!r:.200}, and is {now!r:.200}"]


def place_of(state: Any, settings: dict[str, Any]) -> tuple[int, int]:
    if not isinstance(state, Mapping) or not {"format", "epoch", "step", "settings"} <= state.keys():
        raise ValueError(f"state must come from Pipeline.state(), but is {state!r:.200}.")
    if state["format"] != FORMAT:
        raise ValueError(f"The state has format {state['format']!r}, from a later release. Upgrade tfaudio_data.")
    epoch, step, then, now = state["epoch"], state["step"], state["settings"], json.loads(json.dumps(settings))
    changed = {name: lines for name in then if (lines := _differences(name, then[name], now.get(name)))}
    if causes := [line for name, lines in changed.items() if name not in _RANKS for line in lines]:
        raise ValueError(f"The run cannot be resumed, as its data would change: {'; '.join(causes)}. {_REMEDY}")
    if changed and (step or epoch % now["sub_epochs"]):
        cause = next(changed[name][0] for name in _RANKS if name in changed)
        raise ValueError(
            f"The run cannot be resumed at step {step} of epoch {epoch}: {cause}, which may change only at the start "
            "of a pass. Finish the pass as it was begun."
        )
    return epoch, step
