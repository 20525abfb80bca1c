"""Spot keywords in a folder with Speech Commands' layout: keyword_spotting.py [FOLDER]. By default it makes one."""

import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
from keras import layers
from made_sounds import RATE, hiss, rng, save, sound

import tfaudio_data as tad


def make_corpus(folder):
    """A word is two sounds in a row."""
    words = {"up": ("hum", "beep"), "down": ("beep", "hum"), "go": ("hum", "whistle"), "stop": ("whistle", "hum")}
    for word, kinds in words.items():
        for speaker in range(40):
            parts = [hiss(rng.uniform(0.1, 0.3)), *(sound(kind, rng.uniform(0.2, 0.3)) for kind in kinds), hiss(0.1)]
            save(folder / word / f"{speaker:08x}_nohash_0.wav", np.concatenate(parts))
    save(folder / "_background_noise_/hiss.wav", hiss(10, 0.1))
    for name, speakers in {"validation": range(4), "testing": range(4, 12)}.items():
        listed = [f"{word}/{speaker:08x}_nohash_0.wav" for word in words for speaker in speakers]
        (folder / f"{name}_list.txt").write_text("\n".join(listed))
    return folder


scratch = tempfile.TemporaryDirectory()
clips = tad.open_corpus(sys.argv[1] if sys.argv[1:] else make_corpus(Path(scratch.name)))
most, held_out, noise = (clips.filter(split=name) for name in ("train", "test", "noise"))

classes = tad.Classes.from_corpus(most, field="label")
shared = {"sample_rate": RATE, "features": tad.LogMel(32, sample_rate=RATE), "labels": classes, "batch_size": 16}
train = tad.Pipeline(
    most, augment=[tad.FixedLength(1), tad.TimeShift(0.1), tad.Noise(noise, probability=0.7)], **shared
)
test = tad.Pipeline(held_out, augment=[tad.FixedLength(1)], shuffle=False, **shared)

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        layers.LayerNormalization(),
        layers.Conv1D(32, 5, strides=2, activation="relu"),
        layers.Conv1D(32, 5, dilation_rate=2, activation="relu"),
        layers.GlobalMaxPooling1D(),
        layers.Dense(len(classes), activation="softmax"),
    ]
)
model.compile(keras.optimizers.Adam(5e-3), "sparse_categorical_crossentropy", weighted_metrics=["accuracy"])
model.fit(train.dataset(), epochs=10, verbose=2)
print(f"accuracy on other speakers: {model.evaluate(test.dataset(), verbose=0, return_dict=True)['accuracy']:.2f}")
