"""Made-up utterances, in which each letter of the text is a tone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import arguments
from ..audio.limits import MAX_RATE

LETTERS = "abcdefgh"


def synthetic_utterances(
    num_utterances: int = 48,
    *,
    min_seconds: float = 0.2,
    max_seconds: float = 1.0,
    durations: Sequence[float] | None = None,
    sample_rate: int = 16000,
    channels: int = 1,
    num_speakers: int = 4,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """Dicts of `id`, `text`, `speaker`, `sample_rate` and `waveform`, as `write_shards` takes them.

    A waveform is float32 `[samples]`, or `[samples, channels]`, on the grid of 16 bits, so WAV and FLAC keep it
    exactly. Ids have LibriSpeech's form and sort in the order of the list, which is by speaker.

    Args:
        durations: The seconds of each utterance, instead of `num_utterances` drawn between the two bounds.
    """
    rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
    arguments.integer("channels", channels, 1, 8)
    arguments.integer("num_speakers", num_speakers, 1, 9000)
    rng = np.random.default_rng(arguments.integer("seed", seed, 0))
    if durations is None:
        low = arguments.number("min_seconds", min_seconds, 1 / rate)
        high = arguments.number("max_seconds", max_seconds, low)
        durations = rng.uniform(low, high, arguments.integer("num_utterances", num_utterances, 1)).tolist()
    utterances = []
    for number, seconds in enumerate(durations):
        length = round(arguments.number("each of durations", seconds, 1 / rate) * rate)
        speaker = number * num_speakers // len(durations)
        letters = rng.integers(len(LETTERS), size=1 + int(8 * seconds))
        # In cycles per sample, so that nothing aliases at any rate. A steady hum tells the speaker.
        tones = (0.04 + 0.02 * letters)[np.arange(length) * len(letters) // length]
        hum = 0.008 + 0.02 * speaker / num_speakers
        mono = 0.3 * np.sin(2 * np.pi * np.cumsum(tones)) + 0.1 * np.sin(2 * np.pi * hum * np.arange(length))
        samples = mono[:, None] / np.arange(1, channels + 1) + rng.normal(0, 0.005, (length, channels))
        waveform = (np.round(samples * 2**15) / 2**15).astype(np.float32)
        utterances.append(
            {
                "id": f"{1000 + speaker}-{seed}-{number:06d}",
                "text": "".join(LETTERS[letter] for letter in letters),
                "speaker": str(1000 + speaker),
                "sample_rate": rate,
                "waveform": waveform if channels > 1 else waveform[:, 0],
            }
        )
    return utterances
