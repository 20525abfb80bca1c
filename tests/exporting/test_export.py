import json
import shutil
from importlib.util import find_spec

import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import ROOT, missing, python, signal, write_manifest

import tfaudio_data as tad
from tfaudio_data import testing
from tfaudio_data.cli import main
from tfaudio_data.exporting import formats
from tfaudio_data.frontends.names import NAMES

DISTINCT = [name for name in NAMES if name not in ("whisper128", "signal_logmel")]
# One for each runtime. Each defines `load(path)`, which gives a function from a batch to its features.
RUNTIMES = {
    "savedmodel": """
import tensorflow as tf
def load(path):
    serve = tf.saved_model.load(path).signatures["serving_default"]
    return lambda batch: serve(waveform=batch)["features"]
""",
    "tflite": """
from ai_edge_litert.interpreter import Interpreter
def load(path):
    serve = Interpreter(path).get_signature_runner("serving_default")
    return lambda batch: serve(waveform=batch)["features"]
""",
    "onnx": """
import onnxruntime
def load(path):
    session = onnxruntime.InferenceSession(path)
    return lambda batch: session.run(["features"], {"waveform": batch})[0]
""",
}
SERVE = """
import sys, numpy as np
sys.modules["tfaudio_data"] = None  # importing it now fails
{runtime}
for path in sys.argv[2:]:
    run = load(path)
    np.savez(path + ".npz", *(run(batch) for batch in np.load(sys.argv[1]).values()))
"""


def needs(*modules):
    for module in modules:
        if not find_spec(module):
            missing(module)


@pytest.mark.thorough
def test_each_front_end_runs_at_any_length_in_a_process_without_the_package(tmp_path, format):
    needs(*["ai_edge_litert"] * (format == "tflite"))
    batches = [signal(length, rows).T.copy() for rows, length in ((2, 16001), (1, 1), (3, 399), (1, 70000), (2, 0))]
    np.savez(tmp_path / "in.npz", *batches)
    for name in DISTINCT:
        assert main(["export", name, str(tmp_path / name), "--format", format]) == 0
        assert (tmp_path / name).is_dir() == (format == "savedmodel")
    done = python(
        "-c", SERVE.format(runtime=RUNTIMES[format]), tmp_path / "in.npz", *(tmp_path / name for name in DISTINCT)
    )
    assert done.returncode == 0, done.stderr
    for name in DISTINCT:
        for batch, features in zip(batches, np.load(tmp_path / f"{name}.npz").values(), strict=True):
            expected = tad.front_end(name).batch(batch, [batch.shape[1]] * len(batch))[0]
            np.testing.assert_allclose(features, expected, atol=3e-3)


@pytest.mark.parametrize(
    ("config", "rate"),
    [
        ({"name": "whisper", "normalize": "utterance"}, 44100),
        ({"name": "kaldi_fbank", "snip_edges": False, "max_hertz": 3400}, 8000),
    ],
)
def test_with_resampling_and_lengths_each_row_is_what_training_gives_for_it_alone(tmp_path, format, config, rate):
    front_end, lengths, waveforms = tad.front_end(config), [9001, 4410, 37, 0], signal(9100, 4).T
    tad.export(front_end, tmp_path / "graph", format, input_rate=rate, lengths=True)
    outputs = tad.load_export(tmp_path / "graph")(waveform=waveforms, lengths=lengths)
    for i, length in enumerate(lengths):
        expected, count = front_end(tad.resample(waveforms[i, :length], rate, 16000)), outputs["feature_lengths"][i]
        np.testing.assert_allclose(outputs["features"][i, :count], expected, atol=5e-3)
        assert not outputs["features"][i, count:].any()


def test_the_command_s_record_builds_the_same_front_end(tmp_path, capsys):
    tad.Statistics([1] * 20, [2] * 20).save(tmp_path / "stats.json")
    options = ["--num-bins", "20", "--set", "top_db=none", "--normalize", str(tmp_path / "stats.json"), "--lengths"]
    assert main(["export", "mfcc", str(tmp_path / "new" / "a.tflite"), "--input-rate", "48000", *options]) == 0
    assert "input waveform: float32 [any, any] at 48000 Hz" in capsys.readouterr().out
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == ["a.tflite", "a.tflite.json"]
    record = json.loads((tmp_path / "new" / "a.tflite.json").read_text())
    assert (record["format"], record["input_rate"], record["sample_rate"]) == ("tflite", 48000, 16000)
    assert [*record["inputs"], *sorted(record["outputs"])] == ["waveform", "lengths", "feature_lengths", "features"]
    expected = tad.MFCC(20, top_db=None, normalize=tmp_path / "stats.json").get_config()
    assert tad.front_end(tmp_path / "new" / "a.tflite.json").get_config() == expected


class Skewed(tad.LogMel):
    """Its graph is not what its kernel computes."""

    def __init__(self, change):
        super().__init__()
        self.change = change

    def clean_batch(self, waveforms, lengths):
        return self.change(super().clean_batch(waveforms, lengths))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda features: features + 1e-3, "features on a batch .* instead of"),
        (lambda features: features[:, :200], r"has the shape \(1, 200, 80\) instead of \(1, 308, 80\)"),
        (lambda features: tf.where(features < -23, np.nan, features), "is nan instead of -23"),
    ],
)
def test_a_graph_that_disagrees_with_training_leaves_the_last_export_as_it_was(tmp_path, kernels, change, message):
    shutil.copytree(ROOT / "graphs/exports/logmel", tmp_path, dirs_exist_ok=True)
    before = contents(tmp_path)
    with pytest.raises(tad.ExportError, match=message):
        tad.export(Skewed(change), tmp_path)
    assert contents(tmp_path) == before


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_only_what_export_wrote_is_replaced(tmp_path):
    tad.export("logmel", tmp_path / "overwritten")
    for name in ("trained", "overwritten"):
        tf.saved_model.save(tf.train.Checkpoint(weight=tf.Variable(1.0)), str(tmp_path / name))
    for name in ("a.tflite", "b.tflite.json"):
        (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    for name in ("trained", "overwritten", "a.tflite", "b.tflite"):
        with pytest.raises(ValueError, match=rf"{name}.* an export"):
            tad.export("logmel", tmp_path / name)
    assert contents(tmp_path) == before


def test_a_pipeline_gives_its_front_end_and_rate_and_a_second_export_replaces_the_first(tmp_path):
    corpus, front_end = tad.open_corpus(write_manifest(tmp_path, [3000])), tad.MFCC(sample_rate=8000)
    tad.export("logmel", tmp_path / "graph")
    record = tad.export(
        tad.Pipeline(corpus, sample_rate=8000, speeds=(0.9, 1.1), features=front_end), tmp_path / "graph"
    )
    assert (record["input_rate"], record["front_end"]) == (8000, front_end.get_config())
    testing.assert_export_equals_training(front_end, tmp_path / "graph")


def test_a_pipeline_of_several_channels_is_refused(tmp_path):
    pipeline = tad.Pipeline(tad.open_corpus(write_manifest(tmp_path, [3000])), features="logmel", channel="all")
    with pytest.raises(ValueError, match="takes one channel"):
        tad.export(pipeline, tmp_path / "graph")


def test_a_python_augmentation_is_refused_by_name(tmp_path):
    def louder(waveform, sample_rate, rng):
        return 2 * waveform

    pipeline = tad.Pipeline(tad.open_corpus(write_manifest(tmp_path, [3000])), features=tad.LogMel(), augment=[louder])
    with pytest.raises(ValueError, match=r"Python augmentation .*louder.*export pipeline\.features"):
        tad.export(pipeline, tmp_path / "graph")
    assert not (tmp_path / "graph").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fbank", "out"], "must be one of logmel"),
        (["logmel", "."], "holds other files"),
        (["logmel", "notes.txt"], "is a file, but a SavedModel is a folder"),
        (["logmel", ".", "--format", "tflite"], "is a folder, but tflite is one file"),
        (["logmel", "out", "--input-rate", "44101"], "cannot resample from 44101 Hz"),
        (["logmel", "out.tflite", "--set", "window_seconds=1"], "too large for TFLite"),
        (["logmel", "ram://out"], "must be local"),
        (["absent.json", "out"], "absent.json"),
        (["absent.keras", "out"], "absent.keras"),
    ],
)
def test_the_command_refuses_with_a_message_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["export", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]


def test_a_missing_converter_is_named_with_its_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"extra \[onnx\]"):
        tad.export("logmel", tmp_path / "a.onnx")


def ctc_model(signal_shape, front):
    given = {"inputs": keras.Input(signal_shape), "input_lengths": keras.Input((), dtype="int32")}
    features, frames = front(*given.values())
    hidden = keras.layers.Dropout(0.5)(
        keras.layers.Conv1D(8, 3, strides=2, padding="same", activation="gelu")(features)
    )
    return keras.Model(given, tad.CTCOutput()(keras.layers.BatchNormalization()(hidden), (frames + 1) // 2))


def test_a_saved_keras_model_becomes_one_graph_from_waveforms_to_logits(tmp_path, format):
    model = ctc_model((None,), tad.FrontEndLayer(tad.WhisperLogMel(normalize="utterance"), masking=False))
    model.save(tmp_path / "a.keras")
    assert main(["export", str(tmp_path / "a.keras"), str(tmp_path / "graph"), "--format", format, "--lengths"]) == 0
    waveforms, lengths = signal(5000, 2).T, np.array([5000, 2100], np.int32)
    logits = tad.load_export(tmp_path / "graph")(waveform=waveforms, lengths=lengths)["logits"]
    np.testing.assert_allclose(logits, model({"inputs": waveforms, "input_lengths": lengths}), atol=1e-3)


def test_a_model_of_features_gets_its_front_end_put_ahead(tmp_path):
    model, waveforms = ctc_model((None, 80), lambda *given: given), signal(5000, 2).T
    assert tad.export("logmel", tmp_path / "a.tflite", model=model)["outputs"]["logits"]["shape"] == [None, None, 8]
    expected = model(dict(zip(model.input, tad.LogMel().batch(waveforms, [5000] * 2), strict=True)))
    np.testing.assert_allclose(
        tad.load_export(tmp_path / "a.tflite")(waveform=waveforms)["logits"], expected, atol=2e-3
    )


def test_a_model_of_one_fixed_length_exports(tmp_path):
    model = keras.Sequential([keras.Input((98, 13)), keras.layers.Flatten(), keras.layers.Dense(3)])
    tad.export("mfcc", tmp_path / "a.tflite", model=model, input_rate=48000)
    expected = model(tad.MFCC()(tad.resample(signal(48000)[:, 0], 48000, 16000))[None])
    logits = tad.load_export(tmp_path / "a.tflite")(waveform=signal(48000).T)["logits"]
    np.testing.assert_allclose(logits, expected, atol=1e-2)


def test_a_subclassed_model_exports_with_the_names_of_its_outputs(tmp_path):
    class Loudness(keras.Model):
        def __init__(self):
            super().__init__()
            self.front = tad.FrontEndLayer()

        def call(self, batch):
            features, frames = self.front(batch["inputs"], batch["input_lengths"])
            return {"loudest": keras.ops.max(features, axis=2), "frames": frames}

    model, batch = Loudness(), {"inputs": signal(900).T, "input_lengths": np.array([900], np.int32)}
    expected = model(batch)
    assert tad.export(model, tmp_path / "graph")["front_end"]["name"] == "logmel"
    outputs = tad.load_export(tmp_path / "graph")(waveform=batch["inputs"])
    assert outputs["frames"] == [4]
    np.testing.assert_allclose(outputs["loudest"], expected["loudest"], atol=1e-5)


def test_models_that_would_not_serve_as_they_train_are_refused(tmp_path):
    def of(shape, layer):
        return keras.Sequential([keras.Input(shape), layer])

    in_python = keras.layers.Lambda(lambda x: tf.numpy_function(np.abs, [x], tf.float32), output_shape=(None,))
    for source, options, message in [
        (of((None,), in_python), {}, "runs Python"),
        (of((None, 80), keras.layers.Dense(2)), {}, "Name the front end"),
        ("mfcc", {"model": of((None, 80), keras.layers.Dense(2))}, r"gives \[batch, frames, 13\]"),
        (of((None,), tad.FrontEndLayer()), {"lengths": True}, "has none"),
        (of((None,), keras.layers.ReLU()), {"input_rate": 8000}, "the model's own rate"),
        (of((None,), keras.layers.ReLU(dtype="mixed_float16")), {"format": "onnx"}, "half precision"),
        (lambda x: tf.numpy_function(np.abs, [x], tf.float32), {}, "runs Python"),
    ]:
        with pytest.raises(ValueError, match=message):
            tad.export(source, tmp_path / "graph", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.thorough
def test_the_example_trains_exports_and_serves(tmp_path, shared):
    needs("tf2onnx", "onnxruntime")
    rows = list(map(json.loads, (shared / "digits/test.jsonl").read_text().splitlines()))[::5]
    expected = [f"{shared / 'digits' / row['audio_filepath']}: {row['text']}" for row in rows]
    arguments = [shared / "digits/train.jsonl", tmp_path / "a.onnx", *(line.rpartition(":")[0] for line in expected)]
    done = python(ROOT / "examples/train_export_serve.py", *arguments, "--epochs", 5)
    assert done.returncode == 0, done.stderr
    assert len(set(expected) & set(done.stdout.splitlines())) >= 0.85 * len(expected)
