"""Encoded bytes to samples."""

from typing import Any

import numpy as np
import tensorflow as tf

from ..audio import soundfile_decoder
from ..audio.limits import AudioError
from .library import native, traced, warn_of_fallback


def _decode_in_python(contents: Any) -> tuple[np.ndarray, np.int32]:
    try:
        samples, rate = soundfile_decoder.decode(memoryview(np.asarray(contents, object).item()))
    except AudioError as error:
        raise tf.errors.InvalidArgumentError(None, None, f"The audio {error}.") from None
    return samples, np.int32(rate)


@traced
def decode_audio(contents: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Decodes WAV, FLAC, Vorbis, Opus, MP3, M4A and the rest of docs/codecs.md, told by their first bytes.

    Args:
        contents: The bytes of one file, as a scalar string.

    Returns:
        The waveform, float32 `[samples, channels]` with full scale at 1, and the int32 sample rate.
    """
    contents = tf.convert_to_tensor(contents, tf.string)
    contents.shape.assert_has_rank(0)
    if library := native():
        waveform, rate = library.ops.tfaudio_decode(contents)
    else:
        warn_of_fallback()
        waveform, rate = tf.numpy_function(_decode_in_python, [contents], [tf.float32, tf.int32], stateful=False)
    return tf.ensure_shape(waveform, [None, None]), tf.ensure_shape(rate, [])
