"""Pack a made-up language as RETURNN OggZips: make_demo_corpus.py OUT.

Each letter is a vowel-like sound with two formants of its own, at the speaker's pitch and in noise.
"""

import argparse
import io
import zipfile
from pathlib import Path

import numpy as np
import soundfile

RATE = 16000
FORMANTS = dict(
    zip("aeioulmnrstk", [(f1, f2) for f1 in (300, 520, 850) for f2 in (1250, 1800, 2600, 3700)], strict=True)
)


def speak(text, rng):
    pitch, sounds = rng.uniform(90, 220), []
    harmonics = pitch * np.arange(1, 4500 // pitch)
    for letter in f" {text} ":
        time = np.arange(round(rng.uniform(0.11, 0.18) * RATE)) / RATE
        gains = sum((np.exp(-(np.log(harmonics / f) ** 2) / 0.03) for f in FORMANTS.get(letter, ())), 0 * harmonics)
        sounds.append(gains @ np.sin(2 * np.pi * harmonics[:, None] * time) * np.hanning(len(time)))
    waveform = np.concatenate(sounds)
    return 0.5 * waveform / np.abs(waveform).max() + rng.normal(0, 0.03, len(waveform))


def write_oggzip(path, count, rng):
    rows = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(count):
            text = " ".join("".join(rng.choice(list(FORMANTS), rng.integers(2, 6))) for _ in range(rng.integers(1, 5)))
            waveform, ogg = speak(text, rng), io.BytesIO()
            soundfile.write(ogg, waveform, RATE, format="OGG")
            name = f"{path.stem}-{number:03d}"
            archive.writestr(f"{path.stem}/{name}.ogg", ogg.getvalue())
            rows.append({"text": text, "file": f"{name}.ogg", "seq_name": name, "duration": len(waveform) / RATE})
        archive.writestr(f"{path.stem}.txt", "[\n" + "".join(f"{row!r},\n" for row in rows) + "]\n")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path)
out = parser.parse_args().out
out.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)
for name in ("train0", "train1", "train2", "train3", "dev"):
    write_oggzip(out / f"{name}.zip", 150, rng)
print(f"Packed 600 training and 150 development utterances in {out}")
