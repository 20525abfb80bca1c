"""Where a pipeline's time goes, by the clocks in the native load op."""

import time
from typing import NamedTuple

import loky
import numpy as np

from ..audio.probe import Codec
from ..ops.library import native
from .pipeline import Pipeline

OTHER = "tf.data and other"


class Profile(NamedTuple):
    stage_seconds: dict[str, float]
    wall_seconds: float
    cpu_seconds: float
    audio_seconds: float
    utterances: int
    padding: float  # share of the batches


def measure(pipeline: Pipeline, seconds: float) -> Profile:
    """Runs epoch 0 for about `seconds`. Nothing is read twice, so slow storage does not hide behind the page cache."""
    library = native()
    if library is None or pipeline.decoder != "native":
        raise ValueError(
            "Profiling needs the native ops, and building them would help most: reinstall with a C compiler."
        )
    batches = pipeline.epoch(0).as_numpy_iterator()
    before, started, cpu_started = library.stage_seconds(), time.perf_counter(), time.process_time()
    rows, used, padded = [], 0, 0
    for batch in batches:
        rows.append(batch["index"][batch["weight"] > 0])
        used += int(batch["input_lengths"].sum())
        padded += batch["inputs"].shape[0] * batch["inputs"].shape[1]
        if time.perf_counter() - started > seconds:
            break
    wall, cpu = time.perf_counter() - started, time.process_time() - cpu_started
    stages = {stage: total - before[stage] for stage, total in library.stage_seconds().items()}
    stages[OTHER] = max(0.0, cpu - sum(stages.values()))
    durations = pipeline.corpus.durations[np.concatenate(rows)]
    return Profile(stages, wall, cpu, float(durations.sum()), len(durations), 1 - used / padded)


def advice(profile: Profile, pipeline: Pipeline, cached: bool) -> str:
    """The change that would save the largest share of the time."""
    share = {stage: seconds / sum(profile.stage_seconds.values()) for stage, seconds in profile.stage_seconds.items()}
    # A cached utterance still has to be read, which takes about as long as decoding WAV or half of FLAC.
    quick = np.isin(pipeline.corpus._index["codec"], (Codec.WAV16, Codec.FLAC16)).mean() > 0.9
    cores = loky.cpu_count()
    local = "copy the corpus to a local disk" + ("" if cached else ', or pass cache="decoded"')
    changes = [
        (1 - pipeline.threads / cores, f"pass threads={cores}, as {pipeline.threads} leaves cores idle."),
        (share["reading"], f"{local}; reading takes {share['reading']:.0%} of the time."),
        (
            0 if quick else share["decoding"],
            ("let the decoded cache fill, or raise cache_bytes" if cached else 'pass cache="decoded"')
            + f", so that later epochs skip decoding ({share['decoding']:.0%} of the time).",
        ),
        (
            share["resampling"],
            f"store the audio at the model's rate; resampling takes {share['resampling']:.0%} of the time.",
        ),
        (
            profile.padding,
            f"raise num_buckets or set max_seconds; {profile.padding:.0%} of what the model sees is padding.",
        ),
    ]
    saving, change = max(changes)
    if saving >= 0.2:
        return change
    return "more cores. No setting would save a fifth of the time; tad.DataWait shows whether the model waits at all."
