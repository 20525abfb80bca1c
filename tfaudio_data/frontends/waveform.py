"""Samples as the input of models that learn their own features."""

from typing import Any

from .. import arguments
from ..audio.limits import MAX_RATE
from ..ops.stock_features import TENSORFLOW, at_least, has_all_ops, without_padding
from .ready import ReadyFrontEnd

_VARIANCE_FLOOR = 1e-7  # wav2vec 2.0's, in Hugging Face's extractor


class Waveform(ReadyFrontEnd):
    """`(x - mean) / sqrt(variance + 1e-7)` over each utterance, as wav2vec 2.0 and HuBERT take it.

    Each sample is a frame, so a batch is `[B, samples]`.

    Args:
        normalize: `"utterance"`, or None for the samples as they are.
    """

    name = "waveform"
    num_bins = 1

    def __init__(self, normalize: str | None = "utterance", *, sample_rate: int = 16000) -> None:
        self.normalize = arguments.choice("normalize", normalize, ("utterance", None))
        self.sample_rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return ()

    def frames_in(self, ops: Any, num_samples: Any) -> Any:
        return ops.maximum(num_samples, 1)

    def features_in(self, ops: Any, waveforms: Any, lengths: Any) -> Any:
        waveforms = ops.pad(waveforms, [[0, 0], [0, at_least(1 - ops.shape(waveforms)[1], 0)]])
        waveforms = without_padding(waveforms, lengths, ops)
        if self.normalize is None:
            return waveforms
        count = ops.shape(waveforms)[1] if lengths is None else ops.maximum(lengths, 1)[:, None]
        # The order of a sum depends on the batch's width. In float64 that does not show.
        exact = "float64" if ops is TENSORFLOW and has_all_ops.get() else "float32"

        def mean(values: Any) -> Any:
            return ops.cast(ops.sum(ops.cast(values, exact), axis=1, keepdims=True) / ops.cast(count, exact), "float32")

        centred = without_padding(waveforms - mean(waveforms), lengths, ops)
        return centred / ops.sqrt(mean(ops.square(centred)) + _VARIANCE_FLOOR)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "sample_rate": self.sample_rate, "normalize": self.normalize} | self._own_class()
