"""Give each clip all of its tags, trained with mixup, on clips that this program makes."""

import tempfile
from pathlib import Path

import keras
import numpy as np
from keras import layers
from made_sounds import KINDS, RATE, hiss, rng, save, sound

import tfaudio_data as tad

scratch = tempfile.TemporaryDirectory()
rows = []
for number in range(160):
    path, seconds = Path(scratch.name, f"{number}.wav"), rng.uniform(0.6, 2)
    kinds = [kind for kind in KINDS if rng.random() < 0.4]
    save(path, hiss(seconds) + sum(sound(kind, seconds) for kind in kinds))
    rows.append({"path": path, "tags": kinds})

most, held_out = tad.open_corpus(rows).split(0.8)
tags = tad.MultiHot.from_corpus(most, field="tags")
shared = {"sample_rate": RATE, "features": tad.LogMel(32, sample_rate=RATE), "labels": tags, "batch_size": 16}
train = tad.Pipeline(most, augment=[tad.RandomCrop(1, short="pad"), tad.Mixup(alpha=0.2)], **shared)
test = tad.Pipeline(held_out, augment=[tad.CenterCrop(1, short="pad")], shuffle=False, **shared)

keras.utils.set_random_seed(0)
features = keras.Input((None, 32), name="inputs")
x = layers.Conv1D(32, 3, activation="relu")(layers.LayerNormalization()(features))
scores = layers.Dense(len(tags.names), activation="sigmoid")(layers.GlobalMaxPooling1D()(x))
model = keras.Model({"inputs": features, "input_lengths": keras.Input((), dtype="int32", name="input_lengths")}, scores)
model.compile(keras.optimizers.Adam(1e-2), "binary_crossentropy")
model.fit(**train.fit_args(), epochs=10, verbose=2)

predicted = test.predict(model)
right = [set(np.compress(predicted[clip.id] > 0.5, tags.names)) == set(clip["tags"]) for clip in held_out]
print(f"share of clips with exactly their tags: {np.mean(right):.2f}")
