"""Writes the files of a release into a new folder of files/. In tests/, run `python -m released.write v2`.

files/v1 is from commit 90cd95b. A folder is never written anew, as users hold files like those in it.
"""

import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import soundfile
from released import cases, interface

import tfaudio_data as tad
from tfaudio_data.cli import main

# Indexes and graphs hold the path that they were made at.
NEUTRAL = Path("/tmp/corpus")
WORDS = ["one", "two", "three", "four", "nine", "nineteen", "fourteen", "zéro"]


def save(path, entries):
    lines = [f"{json.dumps(name)}: {json.dumps(value, separators=(',', ':'))}" for name, value in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def sound(rng, length):
    """Tones in noise, in which no band is empty."""
    tones = np.sin(np.arange(length)[:, None] * rng.uniform(0.05, 0.9, 3)).sum(axis=1)
    return np.round(16 * tones + rng.normal(0, 4, length)).astype(np.int16) * 256


def write_corpora(release):
    folder, rng = release.folder / "corpora", np.random.default_rng(0)
    rows = [
        {
            "id": f"u{i:02}",
            "text": " ".join(rng.choice(WORDS, 1 + i % 3)),
            "speaker": ["ann", "ann", "bo", "ann", "cy", "bo", "di"][i % 7],
            "label": ["yes", "no", "stop"][i % 3],
            "tokens": " ".join(map(str, rng.integers(1, 12, 1 + i % 4))),
            "sample_rate": (rate := 16000 if i % 6 == 5 else 8000),
            "waveform": sound(rng, int(rate * rng.uniform(0.08, 0.24))),
        }
        for i in range(24)
    ]
    options = {"format": "oggzip", "codec": "flac", "progress": False}
    tad.write_shards(rows, folder / "speech", shard_size=6, **options)
    short = [row | {"waveform": row["waveform"][: 500 + 40 * i]} for i, row in enumerate(rows[:6])]
    tad.write_shards(short[:5], folder / "short", **options)
    tad.write_shards(short, folder / "features", shard_size=3, features=tad.LogMel(4, sample_rate=8000), **options)

    for name in ("table", "noise", "rirs"):
        (folder / name).mkdir()
    soundfile.write(folder / "table/long.flac", sound(rng, 4000), 8000)
    lines = ["id,audio,offset,duration,speaker,digit,score"]
    for i in range(16):
        numbers = [i / 64, (6 + i * 7 % 10) / 64, [19, 103, 7][i % 3], ["2", "10", "2", "07", "1"][i % 5]]
        lines.append(",".join(map(str, [100 + i, "long.flac", *numbers, ["0.50", "1", "-2.5"][i % 3]])))
    (folder / "table/table.csv").write_text("\n".join(lines) + "\n")
    for i, (length, rate) in enumerate([(500, 8000), (2400, 8000), (1500, 16000)]):
        soundfile.write(folder / f"noise/n{i}.flac", rng.integers(-30, 30, length, np.int16) * 256, rate)
        response = rng.normal(0, 0.15, 200) * np.exp(-np.arange(200) / 50)
        response[5 * i] = 0.9
        soundfile.write(folder / f"rirs/r{i}.wav", response, rate)

    tad.Subwords.from_corpus(release.speech, 24).save(release.folder / "subwords.model")
    statistics = tad.Statistics.from_pipeline(release.pipeline(features=tad.LogMel(8)))
    statistics.save(release.folder / "statistics.json")


def write_runs(release):
    runs = {}
    for name in cases.RUNS:
        pipeline = release.run(name)
        state = pipeline.state(3, max(1, pipeline.steps_per_epoch - 4))
        runs[name] = {"state": state, "place": pipeline.resume(state)}
        runs[name]["batches"] = cases.summaries(pipeline.epoch(*pipeline.resume(state)))
    save(release.folder / "runs.json", runs)
    others = {name: release.build(run, **f(release)).state(3, 1) for name, (run, _, f) in cases.OTHERS.items()}
    save(release.folder / "others.json", others)
    save(release.folder / "start_of_a_pass.json", release.build("speed_ranks", rank=2, num_ranks=3).state(4))
    save(release.folder / "orders.json", {name: cases.order(release.run(name)) for name in cases.ORDERS})
    save(release.folder / "splits.json", {name: [p.ids for p in f(release)] for name, f in cases.SPLITS.items()})
    save(release.folder / "alone.json", {name: cases.alone(release, name) for name in cases.AUGMENTATIONS})


def write_keras(release):
    folder = release.folder / "keras"
    folder.mkdir()
    whole = cases.fit(release, NEUTRAL / "backup")
    stopped = cases.fit(release, folder / "backup", stop_after=whole["steps"] // 2 + 2)

    keras.utils.set_random_seed(0)
    inputs = {
        "inputs": keras.Input((None,), name="inputs"),
        "input_lengths": keras.Input((), dtype="int32", name="input_lengths"),
    }
    front = tad.LogMel(6, sample_rate=8000, window_seconds=0.008, hop_seconds=0.004, normalize=six_bins())
    features, frames = tad.FrontEndLayer(front)(inputs["inputs"], inputs["input_lengths"])
    model = keras.Model(inputs, tad.CTCOutput()(keras.layers.Dense(4)(features), frames))
    model.compile("sgd", tad.CTCLoss())
    model.save(folder / "ctc.keras")
    rest = whole | {"steps": whole["steps"] - stopped["steps"]}
    save(folder / "expected.json", {"backup": rest, "ctc": cases.ctc_results(release, model)})


def six_bins():
    return tad.Statistics(np.linspace(-6, -3, 6), np.linspace(2, 3, 6))


def write_graph(release):
    """Its paths are made relative, at their old length, so that all offsets hold."""
    moved = cases.Release(NEUTRAL)
    for name in ("speech", "noise", "rirs"):
        release.copy(f"corpora/{name}", NEUTRAL / "corpora" / name)
    cases.set_times(NEUTRAL)
    augment = [tad.Gain(-6, 6), tad.Reverb(moved.rirs), tad.Noise(moved.noise), tad.SpecAugment(max_bins=2)]
    labels = tad.Characters.from_corpus(moved.speech)
    dataset = moved.pipeline(speeds=cases.SPEEDS, augment=augment, features=tad.LogMel(8), labels=labels).epoch(1)
    graph, old = dataset._as_serialized_graph().numpy(), os.fsencode(NEUTRAL)
    folder = release.folder / "graph"
    folder.mkdir()
    for path in (NEUTRAL / "cache").rglob("*"):
        if path.is_file() and os.fsencode(path) in graph:
            (folder / path.relative_to(NEUTRAL)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / path.relative_to(NEUTRAL))
    (folder / "dataset.pb.gz").write_bytes(gzip.compress(graph.replace(old, b".".ljust(len(old), b"/")), mtime=0))
    specs = {name: [spec.shape.as_list(), spec.dtype.name] for name, spec in dataset.element_spec.items()}
    save(folder / "expected.json", {"specs": specs, "batches": cases.summaries(dataset)})


def write_exports(release):
    folder = release.folder / "exports"
    folder.mkdir()
    front = tad.LogMel(6, sample_rate=8000, window_seconds=0.004, hop_seconds=0.004, normalize=six_bins())
    for format, name in cases.EXPORTS.items():
        tad.export(front, folder / name, format, lengths=True)
    features, lengths = front.batch(*cases.padded(release))
    values = np.round(features.numpy().tolist(), 6).tolist()
    save(folder / "expected.json", {"features": values, "feature_lengths": lengths.numpy().tolist()})
    normalised = tad.LogMel(8, normalize=str(release.folder / "statistics.json"))
    save(release.folder / "normalised.json", {"features": normalised(release.waveform).numpy().tolist()})


def write_shards(release):
    folder, source, expected = release.folder / "shards", release.folder / "corpora/short", {}
    for format in cases.SHARDED:
        assert cases.pack(source, folder / format / "whole", format) == 0
        for part in (1, 2):
            assert cases.pack(source, folder / format / f"part{part}", format, "--part", f"{part}/2") == 0
        expected[format] = cases.contents(tad.open_corpus(folder / format / "whole"))
    save(release.folder / "shards.json", expected)

    expected = {}
    for name in ("short", "table/table.csv"):
        top = name.partition("/")[0]
        release.copy(f"corpora/{top}", NEUTRAL / top)
        assert main(["index", str(NEUTRAL / name)]) == 0
        shutil.copytree(NEUTRAL / top, release.folder / "indexed" / top)
        expected[name] = cases.contents(release.open(name))
    save(release.folder / "indexed.json", expected)


def write(version):
    release = cases.Release(cases.FILES / version)
    release.folder.mkdir(parents=True)
    NEUTRAL.mkdir()
    os.environ["TFAUDIO_DATA_CACHE"] = str(NEUTRAL / "cache")
    try:
        for step in (write_corpora, write_runs, write_keras, write_graph, write_exports, write_shards):
            step(release)
        save(release.folder / "signatures.json", interface.signatures())
        save(release.folder / "commands.json", interface.commands())
    finally:
        shutil.rmtree(NEUTRAL)


if __name__ == "__main__":
    write(*sys.argv[1:])
