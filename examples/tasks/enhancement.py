"""Learn a mask that takes noise out, from folders of noisy and clean audio that this program makes."""

import tempfile
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops
from made_sounds import KINDS, RATE, hiss, rng, save, sound

import tfaudio_data as tad

scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
for number in range(100):
    clean = np.concatenate([sound(rng.choice(KINDS), rng.uniform(0.2, 0.5)) for _ in range(3)])
    save(folder / f"clean/{number}.wav", clean)
    save(folder / f"noisy/{number}.wav", clean + hiss(len(clean) / RATE, 0.1))

most, held_out = tad.open_corpus(folder / "noisy", join={"clean": folder / "clean"}).split(0.8)
shared = {"sample_rate": RATE, "labels": tad.Audio("clean"), "batch_size": 8}
train = tad.Pipeline(most, speeds=(0.9, 1.0, 1.1), augment=[tad.RandomCrop(0.512, short="pad")], **shared)
test = tad.Pipeline(held_out, augment=[tad.CenterCrop(0.512, short="pad")], shuffle=False, **shared)


class Masking(keras.Model):
    def __init__(self):
        super().__init__()
        self.mask = layers.Conv2D(1, 3, padding="same", activation="sigmoid")

    def call(self, noisy):
        real, imaginary = ops.stft(noisy, 256, 128, 256)
        mask = self.mask(ops.log(real**2 + imaginary**2 + 1e-2)[..., None])[..., 0]
        return ops.istft((real * mask, imaginary * mask), 256, 128, 256)


keras.utils.set_random_seed(0)
model = Masking()
model.compile(keras.optimizers.Adam(0.1), "mse")
model.fit(train.dataset(), epochs=8, verbose=2)

before = after = 0
for batch in test.batches(0):
    before += np.sum((batch["inputs"] - batch["labels"]) ** 2)
    after += np.sum((model.predict_on_batch(batch["inputs"]) - batch["labels"]) ** 2)
print(f"dB of noise taken out: {10 * np.log10(before / after):.2f}")
