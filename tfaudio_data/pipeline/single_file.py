"""One file's samples, as a pipeline gives them."""

import os

import numpy as np

from .. import arguments, storage
from ..audio.decoding import decode
from ..audio.limits import MAX_RATE, AudioError
from ..errors import CorpusError
from ..ops.resample import resample


def load(path: str | os.PathLike[str], sample_rate: int | None = None) -> tuple[np.ndarray, int]:
    """The float32 mean of an audio file's channels, and its rate: `sample_rate`, or else the file's own."""
    if sample_rate is not None:
        sample_rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
    try:
        samples, rate = decode(storage.read(os.fspath(path)))
    except AudioError as error:
        raise CorpusError(f"{os.fspath(path)}: the audio {error}. Repair the file, or convert it to FLAC.") from None
    mono = samples.mean(axis=1)
    return (mono, rate) if sample_rate in (None, rate) else (resample(mono, rate, sample_rate).numpy(), sample_rate)
