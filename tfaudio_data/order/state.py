"""A run's place in the data, with all that the place depends on."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import arguments
from .description import Config, differences
from .format_1 import from_format_1
from .settings import Batching

FORMAT = 2
_FIELDS = [field.name for field in dataclasses.fields(Batching) if field.metadata["in_state"]]
_DERIVED = ("steps_per_epoch", "boundary_samples")
_BATCHING = {*_FIELDS, *_DERIVED} - {"seed"}  # they move the utterances, but leave each its draws
_AT_A_BORDER = ("num_ranks", "as_stored", *_DERIVED)
_CONTINUE = "take pipeline.continued_from(state), or fit_args(allow_changes=True)"


class Leg(NamedTuple):
    """A stretch of a pass with one batching."""

    settings: dict[str, Any]
    step: int  # at which it was left, counted from the start of the pass

    def batching(self) -> Batching:
        return Batching(**{name: self.settings[name] for name in _FIELDS if name in self.settings})


class State(NamedTuple):
    epoch: int
    step: int
    settings: Mapping[str, Any]
    earlier: Sequence[Leg] = ()  # in this pass

    @staticmethod
    def read(state: Any, was_as_stored: bool) -> "State":
        """`was_as_stored` says whether `as_stored` makes a difference, and so holds for a state of format 1."""
        if not isinstance(state, Mapping) or not {"format", "epoch", "step", "settings"} <= state.keys():
            raise ValueError(f"state must come from Pipeline.state(), but is {state!r:.200}.")
        if state["format"] not in (1, FORMAT):
            raise ValueError(f"The state has format {state['format']!r}, from a later release. Upgrade tfaudio_data.")
        try:
            settings = dict(state["settings"])
            if state["format"] == 1:
                settings = from_format_1(settings) | {"as_stored": was_as_stored}
            arguments.integer("sub_epochs", settings["sub_epochs"], 1)
            step = arguments.integer("step", state["step"], 0, settings["steps_per_epoch"])
            earlier = [Leg(**leg) for leg in state.get("earlier", ())]
            return State(arguments.integer("epoch", state["epoch"], 0), step, settings, earlier)
        except (KeyError, TypeError, AttributeError, SyntaxError, ValueError) as error:
            raise ValueError(f"The state is damaged ({error!r}). Store it as Pipeline.state() gives it.") from None

    def as_json(self) -> dict[str, Any]:
        state = {"format": FORMAT, "epoch": self.epoch, "step": self.step, "settings": self.settings}
        return json.loads(
            json.dumps(state | ({"earlier": [leg._asdict() for leg in self.earlier]} if self.earlier else {}))
        )

    @property
    def pass_number(self) -> int:
        return self.epoch // self.settings["sub_epochs"]

    @property
    def leg(self) -> Leg:
        step = self.epoch % self.settings["sub_epochs"] * self.settings["steps_per_epoch"] + self.step
        return Leg({name: self.settings[name] for name in (*_FIELDS, "steps_per_epoch") if name in self.settings}, step)

    @property
    def starts_pass(self) -> bool:
        return not self.leg.step and not self.earlier

    def changes(self, now: Config) -> dict[str, str]:
        """Those of the batching, by name. Any other is refused."""
        changed = dict(differences("", self.settings, now))
        if any(name not in _BATCHING for name in changed):
            causes = "; ".join(line for name, line in changed.items() if name not in _AT_A_BORDER)
            remedy = "Use the same corpus and settings; exclude= drops an utterance. To change them, "
            remedy += f"{_CONTINUE}." if self.starts_pass else f"finish the pass first, and then {_CONTINUE}."
            raise ValueError(f"The run cannot be resumed, as its data would change: {causes}. {remedy}")
        return changed

    def check(self, now: Config, earlier: Sequence[Leg]) -> None:
        """That a pipeline with these settings, and these legs before its own in this pass, can go on from here."""
        changed = self.changes(now)
        if causes := [line for name, line in changed.items() if name not in _AT_A_BORDER]:
            raise ValueError(
                f"The run cannot be resumed, as its batches would change: {'; '.join(causes)}. Use the same "
                f"settings or, if the change is meant, {_CONTINUE}."
            )
        if changed and not self.starts_pass:
            raise ValueError(
                f"The run cannot be resumed at step {self.step} of epoch {self.epoch}: "
                f"{next(changed[name] for name in _AT_A_BORDER if name in changed)}, which may change only at the "
                f"start of a pass. To change it here, {_CONTINUE}."
            )
        if list(self.earlier) != list(earlier):
            raise ValueError(
                f"The state's pass has had {len(self.earlier)} change(s) of ranks or batching, which are not this "
                f"pipeline's. To go on with it, {_CONTINUE}."
            )
