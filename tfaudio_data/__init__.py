"""Fast and exact tf.data input pipelines for speech corpora.

Names are imported on first use, so that code which only opens corpora does not wait for TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
    "FileCache": "corpus.file_cache",
    "LogMel": "ops.logmel",
    "Pipeline": "pipeline.pipeline",
    "Subwords": "subwords",
    "bucket_boundaries": "plan.boundaries",
    "decode_audio": "ops.decode",
    "open_corpus": "corpus.opening",
    "perturb_speed": "ops.resample",
    "resample": "ops.resample",
    "write_shards": "writing.shards",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from .corpus.corpus import Corpus as Corpus
    from .corpus.opening import open_corpus as open_corpus
    from .errors import CorpusError as CorpusError
    from .errors import CorpusWarning as CorpusWarning
    from .labels import Characters as Characters
    from .labels import Classes as Classes
    from .ops.decode import decode_audio as decode_audio
    from .ops.logmel import LogMel as LogMel
    from .ops.resample import perturb_speed as perturb_speed
    from .ops.resample import resample as resample
    from .pipeline.callbacks import DataWait as DataWait
    from .pipeline.ctc import CTCLoss as CTCLoss
    from .pipeline.ctc import CTCOutput as CTCOutput
    from .pipeline.pipeline import Pipeline as Pipeline
    from .plan.boundaries import bucket_boundaries as bucket_boundaries


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
