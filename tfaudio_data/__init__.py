"""Fast and exact tf.data input pipelines for speech corpora.

The names in __init__.pyi are imported on first use, so that opening a corpus does not wait for TensorFlow.
"""

from importlib import import_module
from typing import Any

import lazy_loader
import wrapt

from . import processes  # noqa: F401 (it has to see each fork)

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _register_layers(_keras: Any) -> None:
    """`keras.models.load_model` knows only the classes that have been imported."""
    for module in ("frontends.layer", "training.ctc"):
        import_module(f".{module}", __name__)


wrapt.register_post_import_hook(_register_layers, "keras")
