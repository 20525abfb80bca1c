"""Find timed events in long recordings that this program makes, and list them on each recording's time line."""

import tempfile
from pathlib import Path

import keras
import numpy as np
from keras import layers
from made_sounds import KINDS, RATE, hiss, rng, save, sound

import tfaudio_data as tad

scratch = tempfile.TemporaryDirectory()
folder, lines = Path(scratch.name), ["filename\tonset\toffset\tevent_label"]
for name in "abcd":
    samples = hiss(60)
    for start in np.arange(0, 57, 3) + rng.uniform(0, 1, 19).round(2):
        kind, seconds = rng.choice(KINDS), round(rng.uniform(0.4, 1.6), 2)
        samples[round(start * RATE) :][: round(seconds * RATE)] += sound(kind, seconds)
        lines.append(f"{name}.wav\t{start:.2f}\t{start + seconds:.2f}\t{kind}")
    save(folder / f"audio/{name}.wav", samples)
(folder / "events.tsv").write_text("\n".join(lines))

most, held_out = tad.open_corpus(folder / "audio", events=folder / "events.tsv").split(0.75)
logmel, frames = tad.LogMel(32, sample_rate=RATE), tad.FrameLabels.from_corpus(most)
shared = {"sample_rate": RATE, "features": logmel, "batch_size": 16}
augment = [tad.RandomCrop(2, short="pad")]
train = tad.Pipeline(most.windows(3, hop_seconds=1), speeds=(0.9, 1.0, 1.1), augment=augment, labels=frames, **shared)

keras.utils.set_random_seed(0)
features = keras.Input((None, 32), name="inputs")
x = layers.Conv1D(32, 3, padding="same", activation="relu")(layers.LayerNormalization()(features))
scores = layers.Dense(len(frames.names), activation="sigmoid")(x)
model = keras.Model({"inputs": features, "input_lengths": keras.Input((), dtype="int32", name="input_lengths")}, scores)
model.compile(keras.optimizers.Adam(1e-2), "binary_crossentropy")
model.fit(**train.fit_args(), epochs=8, verbose=2)

(recording,) = held_out
windows = held_out.windows(5)
predicted = tad.Pipeline(windows, shuffle=False, **shared).predict(model)
active = np.concatenate([predicted[window.id] > 0.5 for window in windows])
times = np.concatenate([each["window_start"] + logmel.frame_seconds(len(predicted[each.id])) for each in windows])
found = []
for name, column in zip(frames.names, active.T, strict=True):
    runs = np.flatnonzero(np.diff(column, prepend=False, append=False)).reshape(-1, 2)
    found += [(times[first], times[stop - 1], name) for first, stop in runs if stop - first > 5]
for start, end, name in sorted(found):
    print(f"{recording.id}\t{start:.2f}\t{end:.2f}\t{name}")

hits = sum(any(a[2] == b[2] and np.allclose(a[:2], b[:2], rtol=0, atol=0.05) for b in found) for a in recording.events)
print(f"F1 of events within 50 ms: {2 * hits / (len(found) + len(recording.events)):.2f}")
