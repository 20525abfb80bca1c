"""A run's place in the data, with all that the place depends on."""

import ast
import json
from collections.abc import Mapping
from typing import Any

from .. import arguments
from ..formats.parsing.limits import AST_LOCK
from .description import Config, differences

FORMAT = 2
_RANKS = ("num_ranks", "steps_per_epoch", "boundaries")
_REMEDY = "Use the same corpus and settings, or start a new run without this state."
_CORPUS = {
    "the corpus's size": "size",
    "the digest of the corpus's ids, lengths and order": "rows",
    "the digest of the corpus's rates, spans and channels": "spans",
    "the digest of the corpus's texts": "texts",
}
_RENAMED = {"the mixture": "mixture", "the digest of the utterances in use": "in_use", "group sizes": "group_sizes"}


def _augmentation(text: str) -> dict[str, Any]:
    """The call is parsed, never run."""
    name, _, arguments = text.partition("(")
    with AST_LOCK:
        call: Any = ast.parse(f"f({arguments}", mode="eval").body
        return {"type": name, **{keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}}


def _renamed(values: Mapping[str, Any]) -> dict[str, Any]:
    return {_RENAMED.get(key, key): value for key, value in values.items() if key not in _CORPUS}


def _from_format_1(settings: Mapping[str, Any]) -> dict[str, Any]:
    """It had English keys, and each augmentation as the text of a call."""
    try:
        return _renamed(settings) | {
            "corpus": {name: settings[key] for key, name in _CORPUS.items()},
            "mixture": settings["the mixture"] and _renamed(settings["the mixture"]),
            "augment": list(map(_augmentation, settings["augment"])),
        }
    except (KeyError, TypeError, AttributeError, SyntaxError, ValueError) as error:
        raise ValueError(f"The state is damaged ({error!r}). Store it as Pipeline.state() gives it.") from None


def state_at(settings: Config, epoch: int, step: int) -> dict[str, Any]:
    steps = settings["steps_per_epoch"]
    more, step = divmod(arguments.integer("step", step, 0, steps), steps)
    state = {"format": FORMAT, "epoch": arguments.integer("epoch", epoch, 0) + more, "step": step, "settings": settings}
    return json.loads(json.dumps(state))


def place_of(state: Any, settings: Config) -> tuple[int, int]:
    if not isinstance(state, Mapping) or not {"format", "epoch", "step", "settings"} <= state.keys():
        raise ValueError(f"state must come from Pipeline.state(), but is {state!r:.200}.")
    if state["format"] not in (1, FORMAT):
        raise ValueError(f"The state has format {state['format']!r}, from a later release. Upgrade tfaudio_data.")
    epoch, step = state["epoch"], state["step"]
    then = _from_format_1(state["settings"]) if state["format"] == 1 else state["settings"]
    changed = dict(differences("", then, settings))
    if causes := [line for name, line in changed.items() if name not in _RANKS]:
        raise ValueError(f"The run cannot be resumed, as its data would change: {'; '.join(causes)}. {_REMEDY}")
    if changed and (step or epoch % settings["sub_epochs"]):
        cause = next(changed[name] for name in _RANKS if name in changed)
        raise ValueError(
            f"The run cannot be resumed at step {step} of epoch {epoch}: {cause}, which may change only at the start "
            "of a pass. Finish the pass as it was begun."
        )
    return epoch, step
