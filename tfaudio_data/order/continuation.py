"""The rest of a pass that was begun with other ranks or other batching.

A state lists no utterances, but each *leg* of the pass: its batching, and the step at which it was left. Laying the
legs out again for all of their ranks tells which references were had.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from .layout import Layout
from .material import Material
from .parts import Opened
from .schedule import Schedule
from .state import Leg
from .tasks import ALL_RANKS, GivenPass


def _before(layout: Layout, num_ranks: int, step: int) -> np.ndarray:
    """The references that any rank has before this step of a layout for all ranks."""
    early = np.tile(np.arange(len(layout.sizes) // num_ranks) < step, num_ranks)
    return layout.references[np.repeat(early, layout.sizes)]


def deal_rest(schedule: Schedule, number: int, had: np.ndarray, rank: int) -> tuple[Layout, int]:
    """The last steps of pass `number`, which hold all that it has but `had`; and the first of them."""
    batching, plan = schedule.batching, schedule.buckets
    with tf.device("/CPU:0"):
        part = schedule.parts.whole_pass(tf.constant(number * batching.sub_epochs, tf.int64))
        opened, buckets = schedule.tasks.open_all(part)
        left = np.flatnonzero(~np.isin(opened.references.numpy(), had))
        opened, buckets = Opened(*(tf.gather(values, left) for values in opened)), tf.gather(buckets, left)
        counts = np.bincount(buckets.numpy(), minlength=len(plan.capacities))
        natural = int((-(-counts // (plan.capacities * batching.lanes))).sum()) * batching.lanes
        # The steps of a whole pass are enough for any part of it.
        steps = min(-(-natural // batching.num_ranks), total := plan.steps * batching.sub_epochs)
        if not steps:
            return Layout(*np.zeros((3, 0), np.int64)), total
        layout = schedule.tasks.deal(part, opened, buckets, steps, tf.constant(rank))
    return Layout(*(values.numpy() for values in layout)), total - steps


def _had_in(leg: Leg, material: Material, number: int, earlier: np.ndarray | None) -> np.ndarray:
    schedule = Schedule(material, leg.batching())
    batching, steps = schedule.batching, schedule.buckets.steps
    if steps != leg.settings["steps_per_epoch"]:
        raise ValueError(
            f"The state's run had {leg.settings['steps_per_epoch']} steps in an epoch, but its settings give {steps}. "
            "Store a state as Pipeline.state() gives it."
        )
    if earlier is not None:
        layout, first = deal_rest(schedule, number, earlier, ALL_RANKS)
        return _before(layout, batching.num_ranks, leg.step - first)
    layouts = (schedule.tasks.of_all_ranks(number * batching.sub_epochs + i) for i in range(-(-leg.step // steps)))
    return np.concatenate([_before(each, batching.num_ranks, leg.step - i * steps) for i, each in enumerate(layouts)])


def continue_pass(schedule: Schedule, number: int, legs: Sequence[Leg]) -> tuple[list[Leg], int]:
    """Gives `schedule` the rest of pass `number` as its last steps, after steps of filler.

    Returns the legs in which any utterance was had, and the first step of the rest, counted from the start of the pass.
    """
    had, useful = None, list[Leg]()
    for leg in legs:
        if len(more := _had_in(leg, schedule.material, number, had)) or had is None:
            had, useful = more if had is None else np.append(had, more), [*useful, leg]
    assert had is not None
    (references, sizes, buckets), first = deal_rest(schedule, number, had, schedule.batching.rank)
    schedule.give_pass(GivenPass.of(number, Layout(references, np.pad(sizes, (first, 0)), np.pad(buckets, (first, 0)))))
    return useful, first
