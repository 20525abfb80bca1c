"""What the ready front ends share: they have a name, and are written once for every Keras back end."""

from abc import abstractmethod
from typing import Any, ClassVar

import tensorflow as tf

from ..ops.stock_features import TENSORFLOW
from .base import FrontEnd


class ReadyFrontEnd(FrontEnd):
    """In its two methods, `ops` is `keras.ops` or TensorFlow's ops under the same names."""

    name: ClassVar[str]

    @abstractmethod
    def frames_in(self, ops: Any, num_samples: Any) -> Any: ...

    @abstractmethod
    def features_in(self, ops: Any, waveforms: Any, lengths: Any) -> Any: ...

    def num_frames(self, num_samples: Any) -> tf.Tensor:
        return self.frames_in(TENSORFLOW, num_samples)

    def stock_batch(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        return self.features_in(TENSORFLOW, waveforms, lengths)

    def _overrides(self, *names: str) -> bool:
        functions = (getattr(getattr(self, name), "__func__", None) for name in names)
        return not all(getattr(each, "__module__", "").startswith(f"{__package__}.") for each in functions)

    @property
    def is_overridden(self) -> bool:
        """Whether code of one's own has a say in the features, so that the settings do not tell them."""
        return self._overrides("stock_batch", "num_frames", "features_in", "frames_in")

    def _own_class(self, changed: bool = False) -> dict[str, str]:
        """For a config, so that it never builds the ready front end in the place of a subclass."""
        return {"class": type(self).__name__} if changed or self.is_overridden else {}

    def clean_batch(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        return (super().clean_batch if self.is_overridden else self.stock_batch)(waveforms, lengths)

    def backend_batch(self, ops: Any, waveforms: Any, lengths: Any) -> tuple[Any, Any]:
        if self.is_overridden:
            return super().backend_batch(ops, waveforms, lengths)
        return self.features_in(ops, waveforms, lengths), None if lengths is None else self.frames_in(ops, lengths)

    def __repr__(self) -> str:
        config = {name: value for name, value in self.get_config().items() if name not in ("name", "class")}
        shown = (f"{name}={'...' if isinstance(value, dict) else repr(value)}" for name, value in config.items())
        return f"{type(self).__name__}({', '.join(shown)})"
