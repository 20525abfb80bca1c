"""Fast and exact tf.data input pipelines for speech corpora.

Names are imported on first use, so that code which only opens corpora does not wait for TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import wrapt

__version__ = "0.1.0"

_MODULES = {
    "CTCLoss": "pipeline.ctc",
    "CTCOutput": "pipeline.ctc",
    "Characters": "labels",
    "Classes": "labels",
    "Corpus": "corpus.corpus",
    "CorpusError": "errors",
    "CorpusWarning": "errors",
    "DataWait": "pipeline.callbacks",
    "DistributedPipeline": "pipeline.distributed",
    "ExportError": "exporting.agreement",
    "FileCache": "corpus.file_cache",
    "FrontEnd": "frontends.base",
    "FrontEndLayer": "frontends.layer",
    "Gain": "augment.gain",
    "Integers": "labels",
    "KaldiFbank": "frontends.kaldi",
    "LogMel": "frontends.logmel",
    "MFCC": "frontends.mfcc",
    "Mixture": "mixing",
    "Noise": "augment.noise",
    "Pipeline": "pipeline.pipeline",
    "PitchShift": "augment.pitch_shift",
    "PythonAugmentation": "augment.python",
    "RandomCrop": "augment.crop",
    "ReturnnLogMel": "frontends.returnn",
    "Reverb": "augment.reverb",
    "SpecAugment": "augment.spec_augment",
    "Speed": "augment.speed",
    "Statistics": "frontends.statistics",
    "Subwords": "subwords",
    "TimeStretch": "augment.time_stretch",
    "Utterance": "corpus.utterances",
    "WhisperLogMel": "frontends.whisper",
    "balance": "mixing",
    "bucket_boundaries": "plan.boundaries",
    "decode_audio": "ops.decode",
    "export": "exporting.export",
    "front_end": "frontends.names",
    "load_export": "exporting.formats",
    "mix": "mixing",
    "open_corpus": "corpus.opening",
    "perturb_speed": "ops.resample",
    "resample": "ops.resample",
    "write_shards": "writing.shards",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from .augment.crop import RandomCrop as RandomCrop
    from .augment.gain import Gain as Gain
    from .augment.noise import Noise as Noise
    from .augment.pitch_shift import PitchShift as PitchShift
    from .augment.python import PythonAugmentation as PythonAugmentation
    from .augment.reverb import Reverb as Reverb
    from .augment.spec_augment import SpecAugment as SpecAugment
    from .augment.speed import Speed as Speed
    from .augment.time_stretch import TimeStretch as TimeStretch
    from .corpus.corpus import Corpus as Corpus
    from .corpus.file_cache import FileCache as FileCache
    from .corpus.opening import open_corpus as open_corpus
    from .corpus.utterances import Utterance as Utterance
    from .errors import CorpusError as CorpusError
    from .errors import CorpusWarning as CorpusWarning
    from .exporting.agreement import ExportError as ExportError
    from .exporting.export import export as export
    from .exporting.formats import load_export as load_export
    from .frontends.base import FrontEnd as FrontEnd
    from .frontends.kaldi import KaldiFbank as KaldiFbank
    from .frontends.layer import FrontEndLayer as FrontEndLayer
    from .frontends.logmel import LogMel as LogMel
    from .frontends.mfcc import MFCC as MFCC
    from .frontends.names import front_end as front_end
    from .frontends.returnn import ReturnnLogMel as ReturnnLogMel
    from .frontends.statistics import Statistics as Statistics
    from .frontends.whisper import WhisperLogMel as WhisperLogMel
    from .labels import Characters as Characters
    from .labels import Classes as Classes
    from .labels import Integers as Integers
    from .mixing import Mixture as Mixture
    from .mixing import balance as balance
    from .mixing import mix as mix
    from .ops.decode import decode_audio as decode_audio
    from .ops.resample import perturb_speed as perturb_speed
    from .ops.resample import resample as resample
    from .pipeline.callbacks import DataWait as DataWait
    from .pipeline.ctc import CTCLoss as CTCLoss
    from .pipeline.ctc import CTCOutput as CTCOutput
    from .pipeline.distributed import DistributedPipeline as DistributedPipeline
    from .pipeline.pipeline import Pipeline as Pipeline
    from .plan.boundaries import bucket_boundaries as bucket_boundaries
    from .subwords import Subwords as Subwords
    from .writing.shards import write_shards as write_shards


def __getattr__(name: str) -> Any:
    if name == "testing":
        return import_module(".testing", __name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])


def _register_layers(_keras: Any) -> None:
    """`keras.models.load_model` knows only the classes that have been imported."""
    for module in ("frontends.layer", "pipeline.ctc"):
        import_module(f".{module}", __name__)


wrapt.register_post_import_hook(_register_layers, "keras")
