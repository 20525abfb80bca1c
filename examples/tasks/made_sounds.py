"""The sounds of which these examples make their data."""

import numpy as np
import soundfile

RATE = 8000
KINDS = ("beep", "hum", "whistle")
rng = np.random.default_rng(0)


def sound(kind, seconds):
    time = np.arange(round(seconds * RATE)) / RATE
    hertz = {"beep": 1000, "hum": 200, "whistle": 2800}[kind] * rng.uniform(0.9, 1.1)
    wobble = 3 * np.sin(2 * np.pi * rng.uniform(4, 8) * time)
    return rng.uniform(0.1, 0.25) * np.sin(2 * np.pi * hertz * time + wobble)


def hiss(seconds, level=0.01):
    return rng.normal(0, level, round(seconds * RATE))


def save(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE)
