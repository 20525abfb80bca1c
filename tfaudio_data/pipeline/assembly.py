"""A Pipeline's arguments to its parts, and the parts that go on from a stored state."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from .. import arguments
from ..augment.lengths import Lengths
from ..augment.speed import RateChange
from ..augment.steps import Steps
from ..corpus.corpus import Corpus
from ..corpus.mixing import Mixture
from ..errors import CorpusWarning
from ..index.pages import content_digest
from ..order.continuation import continue_pass
from ..order.description import Config, describe
from ..order.material import Material, excluded_rows, keep_to_limits
from ..order.schedule import Schedule
from ..order.settings import implied_settings
from ..order.state import Leg, State
from ..processes import refuse_in_fork
from ..reader.table import Table
from .datasets import Datasets
from .loader import Loader
from .selected import Selected
from .settings import Settings


class Origin(NamedTuple):
    """The state that a pipeline was continued from."""

    state: State
    place: tuple[int, int]  # the epoch and the step at which it goes on
    legs: Sequence[Leg]  # that the state's pass had before this pipeline's


class Assembly:
    """Has the `settings`, the `schedule`, the `loader` and the `datasets`.

    Attributes:
        given: The arguments, from which it can be made again.
        steps: Of the augmentations.
        skipped: The problems of what was left out.
    """

    def __init__(self, given: Mapping[str, Any]) -> None:
        refuse_in_fork()
        if not isinstance(corpus := given["corpus"], Corpus):
            raise TypeError(f"corpus must come from open_corpus(), but is {corpus!r}.")
        implied = implied_settings(given["batch_seconds"], given["batch_size"])
        self.settings = selection, batching, content, _ = Settings.of({"as_stored": False, **given, **implied})
        # As they were checked, since an iterator can be read only once.
        listed = {"speeds": content.speeds, "augment": content.augment, "exclude": selection.exclude}
        self.given = {**given, **listed, "boundaries": batching.boundaries, "batch_size": batching.batch_size}
        self.steps, self.selected = Steps(content.augment), Selected(corpus._index, self.settings)
        material = self._material(corpus)
        self.skipped = self.selected.skipped + keep_to_limits(material, selection, self._input_lengths)
        self.origin: Origin | None = None
        self._load_from(Schedule(material, batching))
        self.schedule.bucketing.tell_of_cuts(batching)

    def _material(self, corpus: Corpus) -> Material:
        selection, _, content, _ = self.settings
        front_end = content.front_end
        is_cropped = any(not isinstance(each, RateChange) for each, _ in self.steps.resizing)
        return Material(
            corpus=corpus,
            table=Table(corpus._index),
            keep=self.selected.keep,
            excluded=excluded_rows(corpus._index, selection.exclude),
            lengths=Lengths(content.speeds, self.steps, content.sample_rate),
            label_lengths=self.selected.label_lengths,
            # Filling up one frame is nothing to plan for.
            padded_samples=front_end.padded_samples if front_end and front_end.frames_for(0) > 1 else 0,
            is_limited=selection.max_input_length is not None,
            shares_crops=is_cropped and isinstance(corpus, Mixture) and corpus.unit == "seconds",
        )

    def _input_lengths(self, rows: np.ndarray, samples: np.ndarray) -> np.ndarray:
        if stored := self.selected.stored:
            return stored.num_frames[rows]
        front_end = self.settings.content.front_end
        with tf.device("/CPU:0"):
            return np.asarray(front_end.num_frames(tf.constant(samples))) if front_end else samples

    def _load_from(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.loader = Loader(schedule.material.table, self.selected, schedule, self.steps, self.settings)
        self.datasets = Datasets(schedule.tasks, self.loader, self.settings.runtime.threads)

    @staticmethod
    def again(given: Mapping[str, Any]) -> "Assembly":
        """Without the warnings that these arguments have given before."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CorpusWarning)
            return Assembly(given)

    @cached_property
    def _description(self) -> Config:
        stored = self.selected.stored
        values = {
            "label_values": self.selected.digests(),
            "stored_frames": stored and content_digest(stored.num_frames)[:12],
        }
        return describe(self.given["corpus"]._index, self.settings, self.schedule.get_config() | values)

    def _legs_at(self, epoch: int) -> Sequence[Leg]:
        origin, number = self.origin, epoch // self.settings.batching.sub_epochs
        return origin.legs if origin and origin.state.pass_number == number else ()

    def state(self, epoch: int, step: int) -> dict[str, Any]:
        steps = self.schedule.buckets.steps
        more, step = divmod(arguments.integer("step", step, 0, steps), steps)
        epoch = arguments.integer("epoch", epoch, 0) + more
        return State(epoch, step, self._description, self._legs_at(epoch)).as_json()

    def read(self, state: Any) -> State:
        material = self.schedule.material
        return State.read(state, was_as_stored=bool(material.padded_samples or material.shares_crops))

    def _as_begun(self, state: State) -> "Assembly":
        """A pass is finished by the rules with which it was begun."""
        if state.settings.get("as_stored") and not self.settings.batching.as_stored and not state.starts_pass:
            return Assembly.again(self.given | {"as_stored": True})
        return self

    def resumed(self, state: State) -> tuple["Assembly", tuple[int, int]]:
        """What goes on from the state, and the epoch and the step at which it does."""
        if self.origin and state == self.origin.state:
            return self, self.origin.place
        begun = self._as_begun(state)
        state.check(begun._description, begun._legs_at(state.epoch))
        return begun, (state.epoch, state.step)

    def continued(self, state: State) -> "Assembly":
        # Other shares would make it another pass, while another budget only moves its utterances.
        new = copy.copy(self._as_begun(state) if self.schedule.material.shares_crops else self)
        batching, number, steps = new.settings.batching, state.pass_number, new.schedule.buckets.steps
        legs, first = list(state.earlier), state.leg.step
        if changed := not state.starts_pass and bool(state.changes(new._description)):
            legs.append(state.leg)
        if legs or (new.origin and new.origin.legs):
            schedule = Schedule(new.schedule.material, batching)
            if legs:
                legs, rest = continue_pass(schedule, number, legs)
                first = rest if changed else max(first, rest)
            new._load_from(schedule)
        new.origin = Origin(state, (number * batching.sub_epochs + first // steps, first % steps), legs)
        return new
