"""Which part of the data is this process's."""

import json
import os
from contextlib import suppress
from typing import Any

import tensorflow as tf

from ..arguments import integer

# Of torchrun, Slurm's srun, Horovod, and the MPI launchers that Horovod also runs under.
_SIZE_VARIABLES = (
    "WORLD_SIZE",
    "SLURM_NTASKS",
    "HOROVOD_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MV2_COMM_WORLD_SIZE",
)


def _launcher() -> str | None:
    """What says that this process is one of several."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        cluster = json.loads(os.environ["TF_CONFIG"])["cluster"]
        if (size := sum(len(cluster.get(job, ())) for job in ("chief", "master", "worker"))) > 1:
            return f"TF_CONFIG lists {size} workers"
    for name in _SIZE_VARIABLES:
        if (value := os.environ.get(name, "").strip()).isdecimal() and int(value) > 1:
            return f"{name} is {value}"
    return None


def ranks_of(rank: Any, num_ranks: Any, context: tf.distribute.InputContext | None) -> tuple[Any, Any]:
    """The rank and the number of ranks, from what was given of the three."""
    if context is not None:
        if not isinstance(context, tf.distribute.InputContext):
            raise ValueError(f"input_context must be a tf.distribute.InputContext, but is {context!r}.")
        given = (context.input_pipeline_id, context.num_input_pipelines)
        if rank not in (None, given[0]) or num_ranks not in (None, given[1]):
            raise ValueError(
                f"input_context says rank {given[0]} of {given[1]}, but rank={rank} and num_ranks={num_ranks}. "
                "Leave these two out."
            )
        rank, num_ranks = given
    if num_ranks is None and (launcher := _launcher()):
        lacking = "no rank" if rank is None else "no num_ranks"
        raise ValueError(
            f"{launcher}, but the Pipeline was given {lacking}, so the processes would duplicate each other's data. "
            "Pass rank and num_ranks, or input_context; rank=0 and num_ranks=1 if each is meant to read it all."
        )
    if num_ranks is None and rank not in (None, 0):
        raise ValueError(f"rank is {rank!r}, but num_ranks is not given. Pass the number of processes too.")
    if rank is None and num_ranks is not None and integer("num_ranks", num_ranks, 1) > 1:
        raise ValueError(
            f"num_ranks is {num_ranks}, but no rank is given, so all processes would read the same part and none the "
            f"others. Pass this process's rank, from 0 to {num_ranks - 1}."
        )
    return 0 if rank is None else rank, 1 if num_ranks is None else num_ranks
