"""Train a keyword spotter on the texts as classes, export it in int8, and run it as a device would: chunk by chunk.

keyword_spotter.py TRAIN TEST OUT.tflite
"""

import argparse

import keras
import numpy as np
from keras import layers

import tfaudio_data as tad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("test")
parser.add_argument("out")
parser.add_argument("--epochs", type=int, default=12)
args = parser.parse_args()

RATE, CHUNK = 8000, 800  # a tenth of a second at a time

# Train on clips of one second. Statistics normalise a stream too, unlike an utterance's own mean.
corpus, test = tad.open_corpus(args.train), tad.open_corpus(args.test)
classes = tad.Classes.from_corpus(corpus)
plain = tad.Pipeline(corpus, sample_rate=RATE, features=tad.LogMel(40, sample_rate=RATE, floor=1e-7))
features = tad.front_end(plain.features, normalize=tad.Statistics.from_pipeline(plain))
options = {"sample_rate": RATE, "features": features, "labels": classes, "batch_size": 32}
train = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), augment=[tad.FixedLength(1.0)], **options)

keras.utils.set_random_seed(0)
convolutions = [layers.Conv1D(64, 5, strides=stride, padding="same", activation="relu") for stride in (2, 2, 1)]
window = keras.Input((features.frames_for(RATE), features.num_bins))
model = keras.Sequential([window, *convolutions, layers.GlobalMaxPooling1D(), layers.Dense(len(classes))])
model.compile(keras.optimizers.Adam(2e-3), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
model.fit(train.dataset(), epochs=args.epochs, shuffle=False, verbose=2)

# One file holds the front end in float and the model in int8. Its state holds the last second of features.
int8 = tad.export(train, args.out, model=model, streaming=True, quantize="int8", calibration=train)["quantization"]
print(f"{int8['bytes']:,} bytes instead of {int8['float_bytes']:,}; it agrees in {int8['agreement']:.1%}")

run, right = tad.load_export(args.out), {"float": [], "int8": []}
for batch in tad.Pipeline(test, augment=[tad.FixedLength(1.0)], **options | {"features": None}).batches(0):
    for waveform, label in zip(batch["inputs"], batch["labels"], strict=True):
        outputs = {"state": np.zeros((1, 0), np.float32)}
        for chunk in waveform.reshape(-1, 1, CHUNK):
            outputs = run(waveform=chunk, state=outputs["state"])  # each gives the logits of the last second
        right["int8"].append(outputs["logits"].argmax() == label)
    logits = model.predict_on_batch(features.batch(batch["inputs"], batch["input_lengths"])[0])
    right["float"].extend(logits.argmax(1) == batch["labels"])
for name, hits in right.items():
    print(f"{name} accuracy: {np.mean(hits):.1%}")
