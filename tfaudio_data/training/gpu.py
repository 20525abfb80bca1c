"""Leaving the GPU to another framework."""

import tensorflow as tf


def keep_off_gpu() -> None:
    """TensorFlow then neither opens nor reserves a GPU, so JAX or torch have all of it. Call it before any Pipeline.

    Raises:
        RuntimeError: TensorFlow has taken a GPU already, and never gives one back.
    """
    try:
        tf.config.set_visible_devices([], "GPU")
    except RuntimeError:
        raise RuntimeError(
            "TensorFlow has opened the GPU already. Call keep_off_gpu() first, before a Pipeline or a tensor is made."
        ) from None
