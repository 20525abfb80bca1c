"""What write.py runs in a release, and the tests run again. Only what the manual shows is used.

The stored files belong to these calls: add cases, but change none.
"""

import json
import os
import shutil
import warnings
from functools import cache, cached_property
from pathlib import Path

import keras
import numpy as np
import pytest

import tfaudio_data as tad
from tfaudio_data.cli import main

FILES = Path(__file__).parent / "files"
BATCHING = {"batch_seconds": 0.8, "num_buckets": 3}
SPEEDS = (0.9, 1.0, 1.1)
KEYS = (0, 1, 2, -7, 2**40)
EXPORTS = {"savedmodel": "features", "tflite": "features.tflite", "onnx": "features.onnx"}
SHARDED = ("shar", "webdataset")


class Release:
    """The files of one version."""

    def __init__(self, folder):
        self.folder, self._runs = folder, {}

    def read(self, name):
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def copy(self, name, to):
        return shutil.copytree(self.folder / name, to)

    def open(self, name):
        return tad.open_corpus(self.folder / "corpora" / name)

    @cached_property
    def speech(self):
        """24 utterances at two rates in 4 shards, with `text`, `speaker`, `label` and `tokens`."""
        return self.open("speech")

    @cached_property
    def table(self):
        """16 spans of one file, with the numeric columns `speaker`, `digit` and `score`."""
        return self.open("table/table.csv")

    @cached_property
    def noise(self):
        return self.open("noise")

    @cached_property
    def rirs(self):
        return self.open("rirs")

    @cached_property
    def waveform(self):
        return next(iter(self.speech)).samples()[:, 0]

    def subwords(self, **options):
        return tad.Subwords(self.folder / "subwords.model", **options)

    def pipeline(self, corpus=None, **options):
        return tad.Pipeline(self.speech if corpus is None else corpus, **BATCHING | options)

    def build(self, name, **changes):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tad.CorpusWarning)  # of what the length limits remove
            return self.pipeline(**RUNS[name](self) | changes)

    def run(self, name):
        if name not in self._runs:
            self._runs[name] = self.build(name)
        return self._runs[name]


@cache
def releases():
    return [Release(folder) for folder in sorted(FILES.iterdir())]


def stored(name):
    """The release, the name and the value of each entry of this file, as parameters of a test."""
    return [
        pytest.param(release, case, value, id=f"{release.folder.name}-{case}")
        for release in releases()
        for case, value in release.read(name).items()
    ]


def tilt(waveform, sample_rate, rng):
    return waveform * np.linspace(rng.random(), 1, len(waveform))


def loop(waveform, sample_rate, rng, num_samples):
    return np.resize(waveform, num_samples) * rng.random()


def longer(num_samples):
    return num_samples + 80


AUGMENTATIONS = {
    "speed": lambda r: tad.Speed(0.8, 1.2),
    "gain": lambda r: tad.Gain(-6, 6, probability=0.7),
    "noise": lambda r: tad.Noise(r.noise, snr_db=(0, 10)),
    "reverb": lambda r: tad.Reverb(r.rirs),
    "time_stretch": lambda r: tad.TimeStretch(0.8, 1.2),
    "pitch_shift": lambda r: tad.PitchShift(-2, 2),
    "random_crop": lambda r: tad.RandomCrop(0.12),
    "spec_augment": lambda r: tad.SpecAugment(max_bins=3, max_frames=4, max_time_share=0.4, time_warp=2),
    "python": lambda r: tad.PythonAugmentation(tilt),
    "python_length": lambda r: tad.PythonAugmentation(loop, length=[0.75, longer], probability=0.8),
}


def speakers(corpus):
    return tad.Classes.from_corpus(corpus, field="speaker")


def only(r, name):
    return [AUGMENTATIONS[name](r)]


# The arguments of the pipelines whose states and batches are stored. Each takes a second to build, so most hold
# several subjects.
RUNS = {
    "plain": lambda r: {},
    "speed_ranks": lambda r: {
        "augment": only(r, "speed"),
        "speeds": SPEEDS,
        "rank": 1,
        "num_ranks": 2,
        "sub_epochs": 2,
        "batch_size": 2,
    },
    "gain_mix": lambda r: {
        "augment": only(r, "gain"),
        "corpus": tad.mix({"speech": r.speech, "table": r.table}, {"speech": 1, "table": 2}),
        "speeds": SPEEDS,
        "seed": 4,
    },
    "noise_subwords": lambda r: {
        "augment": only(r, "noise"),
        "labels": r.subwords(nbest=4, alpha=0.2),
        "min_seconds": 0.09,
        "max_seconds": 0.22,
    },
    "reverb_integers": lambda r: {
        "augment": only(r, "reverb"),
        "corpus": r.speech.split(0.75)[0],
        "labels": tad.Integers(12, field="tokens"),
        "shuffle": False,
    },
    "time_stretch_balance": lambda r: {
        "augment": only(r, "time_stretch"),
        "corpus": tad.balance(r.speech, "speaker", temperature=5),
        "labels": speakers(r.speech),
    },
    "pitch_shift_dict": lambda r: {
        "augment": only(r, "pitch_shift"),
        "labels": {"pieces": r.subwords(), "label": tad.Classes.from_corpus(r.speech, field="label")},
        "sample_rate": 8000,
        "seed": 2**31 - 1,
        "shuffle_shards": 2,
        "warp": "quantile",
    },
    "random_crop_classes": lambda r: {"augment": only(r, "random_crop"), "labels": speakers(r.speech)},
    "spec_augment_characters": lambda r: {
        "augment": only(r, "spec_augment"),
        "labels": tad.Characters.from_corpus(r.speech),
        "features": tad.front_end(str(r.folder / "statistics.json")),
        "speeds": SPEEDS,
        "fixed_shapes": True,
        "seed": 3,
    },
    "python_numeric_columns": lambda r: {
        "augment": [tilt],
        "corpus": tad.balance(r.table, "digit", unit="utterances"),
        "labels": {name: tad.Classes.from_corpus(r.table, field=name) for name in ("speaker", "digit", "score")},
    },
    "python_length_first_rank": lambda r: {"augment": only(r, "python_length"), "rank": 0, "num_ranks": 3, "seed": 2},
    "stored_features": lambda r: {"corpus": r.open("features"), "features": "stored", "batch_size": 2},
    "chain": lambda r: {
        "speeds": SPEEDS,
        "augment": [
            tad.Speed(0.95, 1.05),
            tad.Gain(-6, 6),
            tad.Reverb(r.rirs, probability=0.5),
            tad.Noise(r.noise, probability=0.5),
            tad.Noise(r.noise, snr_db=15, memory_bytes=0),
            tad.RandomCrop(0.15, short="keep"),
            tad.SpecAugment(max_bins=2, fill=0.0),
        ],
        "features": tad.KaldiFbank(8, normalize="utterance"),
        "seed": 5,
    },
}

# The runs of which the order of whole epochs is stored.
ORDERS = (
    "plain",
    "speed_ranks",
    "gain_mix",
    "reverb_integers",
    "pitch_shift_dict",
    "spec_augment_characters",
    "python_length_first_rank",
)

# States that a run has to refuse: the run, the name that its error gives, and the arguments that the state had.
OTHERS = {
    "seed": ("plain", "seed", lambda r: {"seed": 1}),
    "corpus": ("plain", "corpus", lambda r: {"corpus": r.speech.filter(ids=r.speech.ids[1:])}),
    "no_augmentation": ("noise_subwords", "augment", lambda r: {"augment": []}),
    "speeds": ("speed_ranks", "speeds", lambda r: {"speeds": (0.9, 1.0)}),
    "ranks_inside_a_pass": ("speed_ranks", "num_ranks", lambda r: {"num_ranks": 3}),
    "class": ("speed_ranks", "augment", lambda r: {"augment": [tad.TimeStretch(0.8, 1.2)]}),
    "range": ("gain_mix", "augment", lambda r: {"augment": [tad.Gain(-6, 5, probability=0.7)]}),
    "probability": ("gain_mix", "augment", lambda r: {"augment": [tad.Gain(-6, 6)]}),
    "weights": ("gain_mix", "mix", lambda r: {"corpus": tad.mix({"speech": r.speech, "table": r.table})}),
    "noise_clips": ("noise_subwords", "augment", lambda r: {"augment": [tad.Noise(r.rirs, snr_db=(0, 10))]}),
    "function": ("python_numeric_columns", "augment", lambda r: {"augment": [lambda waveform, rate, rng: waveform]}),
    "features": ("chain", "features", lambda r: {"features": tad.KaldiFbank(10, normalize="utterance")}),
    "field": ("random_crop_classes", "labels", lambda r: {"labels": tad.Classes.from_corpus(r.speech, field="label")}),
    "sampling": ("noise_subwords", "labels", lambda r: {"labels": r.subwords(nbest=4, alpha=0.5)}),
}

SPLITS = {
    "share": lambda r: r.speech.split(0.75),
    "shares": lambda r: r.speech.split([0.5, 0.25, 0.25], seed=1),
    "parts": lambda r: r.speech.split(3, seed=2),
    "by_speaker": lambda r: r.speech.split(0.6, by="speaker", seed=3),
    "by_numeric_column": lambda r: r.table.split(2, by="digit"),
}


def order(pipeline):
    return [[rows.tolist() for rows in pipeline.batch_indices(epoch)] for epoch in range(3)]


def sketch(values):
    """Four of the values, and four sums in which each value counts by its place."""
    values = np.ravel(values).astype(np.float64)
    places = np.arange(len(values))
    sums = np.cos(np.outer([0.1, 0.37, 1.0, 2.3], places**2 % 1009)) @ values / np.sqrt(len(values))
    return np.round([*values[len(values) * np.arange(1, 8, 2) // 8], *sums], 6).tolist()


def summary(batch):
    rows = [sketch(row[:length]) for row, length in zip(batch["inputs"], batch["input_lengths"], strict=True)]
    return {name: values.tolist() for name, values in batch.items() if name != "inputs"} | {
        "shape": list(batch["inputs"].shape),
        "inputs": rows,
    }


def summaries(dataset):
    return [summary(batch) for batch in dataset.as_numpy_iterator()]


def assert_close(actual, expected, tolerance=1e-4):
    """Kernels may change their rounding."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max(1, np.abs(expected).max()))


def assert_batches(dataset, expected):
    """A batch may gain keys."""
    actual = summaries(dataset)
    assert [batch["index"] for batch in actual] == [batch["index"] for batch in expected]
    for found, batch in zip(actual, expected, strict=True):
        # The logarithm of a quiet band magnifies rounding.
        assert_close(found["inputs"], batch["inputs"], 1e-3 if len(batch["shape"]) == 3 else 1e-4)
        assert {name: found[name] for name in batch} | {"inputs": None} == batch | {"inputs": None}


def alone(release, name):
    augmentation, given = AUGMENTATIONS[name](release), release.waveform
    if name == "spec_augment":
        results = [augmentation(given[:160].reshape(20, 8), key=key) for key in KEYS]
    else:
        results = [augmentation(given, key=key, sample_rate=8000) for key in KEYS]
    return {"shapes": [list(result.shape) for result in results], "values": [sketch(result) for result in results]}


def fit(release, backup, stop_after=None, seed=0):
    """Two epochs, in which the weights depend on the order of the batches."""
    steps = []

    def count(batch, logs):
        steps.append(batch)
        model.stop_training = len(steps) == stop_after

    def select(batch):
        return keras.ops.cast(batch["index"][:, None], "float32") / 10, batch["speed"]

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.Adam(0.1), "mse", jit_compile=False)
    callbacks = [
        keras.callbacks.BackupAndRestore(str(backup), save_freq=2, delete_checkpoint=False),
        keras.callbacks.LambdaCallback(on_train_batch_end=count),
    ]
    pipeline = release.pipeline(speeds=SPEEDS, augment=[tad.Gain(-3, 3)], seed=seed)
    model.fit(**pipeline.fit_args(callbacks, select), epochs=2, verbose=0)
    return {"steps": len(steps), "weights": [weights.item() for weights in model.get_weights()]}


def padded(release):
    """Two waveforms of different lengths."""
    rows = np.stack([release.waveform[:400], release.waveform[200:600]])
    rows[1, 250:] = 0
    return rows, np.array([400, 250], np.int32)


def ctc_results(release, model):
    rows, lengths = padded(release)
    outputs = model({"inputs": rows, "input_lengths": lengths})
    loss = model.loss(np.array([[1, 2, 2], [3, 1, 0]], np.int32), outputs)
    return {"probabilities": np.round(keras.ops.softmax(outputs).numpy().tolist(), 6).tolist(), "loss": float(loss)}


def pack(source, out, format, *options):
    """Five utterances into three shards."""
    words = ["pack", source, out, "--format", format, "--shard-size", 2, "--shuffle", "--seed", 1, "--quiet", *options]
    return main([*map(str, words)])


def contents(corpus):
    """With speakers as text, which they were in any CSV file of v1."""
    return [
        [u.id, u.text, str(u.speaker), len(u.samples()), float(np.abs(u.samples()).sum(dtype=float))] for u in corpus
    ]


def set_times(folder):
    """A graph knows its audio files by their size and time, and git keeps no times."""
    for path in folder.rglob("*"):
        os.utime(path, (1_700_000_000, 1_700_000_000))
