"""Lengths after resampling. The same integer arithmetic serves Python, NumPy and graphs."""

from typing import Any

SPEED_UNIT = 1000  # speeds count as exact thousandths
MIN_SPEED, MAX_SPEED = 0.1, 10.0


def resampled_length(num_samples: Any, up: Any, down: Any) -> Any:
    """`num_samples * up / down`, with halves rounded up as SoX rounds them.

    >>> resampled_length(16000, 10, 11)
    14545
    """
    return (2 * num_samples * up + down) // (2 * down)
