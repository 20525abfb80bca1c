import re

import keras
import numpy as np
import pytest
from builders import ROOT, python, signal, write_manifest
from keras import layers

import tfaudio_data as tad
from tfaudio_data.cli import main


def network(*ahead):
    keras.utils.set_random_seed(0)
    convolutions = [layers.Conv1D(96, 5, padding="same", activation="relu") for _ in range(2)]
    return keras.Sequential([*ahead, *convolutions, layers.GlobalMaxPooling1D(), layers.Dense(4)])


@pytest.mark.parametrize("inside", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_model_shrinks_and_keeps_its_outputs(tmp_path, capsys, inside):
    manifest, front_end = write_manifest(tmp_path, range(3000, 9000, 500)), tad.LogMel(40, sample_rate=16000)
    model = network(keras.Input((None,)), tad.FrontEndLayer(front_end)) if inside else network(keras.Input((None, 40)))
    model.save(tmp_path / "a.keras")
    source = [tmp_path / "a.keras"] if inside else ["logmel", "--num-bins", 40, "--model", tmp_path / "a.keras"]
    options = ["--quantize", "int8", "--calibration", manifest]
    assert main(list(map(str, ["export", source[0], tmp_path / "a.tflite", *source[1:], *options]))) == 0
    report = re.search(r"has (\S+) bytes instead of (\S+), .* for 12 utterances", capsys.readouterr().out)
    size, float_size = (int(number.replace(",", "")) for number in report.groups())
    assert size == (tmp_path / "a.tflite").stat().st_size
    assert 0.6 < (float_size - size) / (4 * model.count_params()) < 0.8

    waveform = signal(5000, seed=4)[:, 0]
    expected = model(waveform[None] if inside else front_end(waveform)[None]).numpy()
    logits = tad.load_export(tmp_path / "a.tflite")(waveform=[waveform])["logits"]
    np.testing.assert_allclose(logits, expected, atol=0.03 * np.abs(expected).max())


@pytest.mark.slow
def test_the_front_end_of_an_int8_stream_stays_exact(tmp_path):
    pipeline = tad.Pipeline(tad.open_corpus(write_manifest(tmp_path, [4000, 5000])), features=tad.LogMel(40))
    options = {"model": network(keras.Input((9, 40))), "streaming": True, "quantize": "int8", "calibration": pipeline}
    tad.export(pipeline, tmp_path / "a.tflite", **options)
    outputs = tad.load_export(tmp_path / "a.tflite")(waveform=signal(3000).T, state=np.zeros((1, 0)))
    np.testing.assert_allclose(outputs["features"][0], tad.LogMel(40)(signal(3000)[:, 0]), atol=3e-3)


@pytest.mark.slow
def test_the_marks_of_ctc_s_padding_do_not_take_the_range_of_its_scores(tmp_path):
    given = [keras.Input((None,)), keras.Input((), dtype="int32")]
    features, frames = tad.FrontEndLayer(tad.LogMel(normalize="utterance"), masking=False)(*given)
    model = keras.Model(given, tad.CTCOutput(name="marked")(layers.Dense(20)(features), frames))
    pipeline = tad.Pipeline(tad.open_corpus(write_manifest(tmp_path, [5000, 5000])))
    record = tad.export(model, tmp_path / "a.tflite", lengths=True, quantize="int8", calibration=pipeline)
    assert 0 < record["quantization"]["max_difference"] < 0.3


@pytest.mark.thorough
def test_the_keyword_spotter_loses_at_most_a_point_in_int8(tmp_path, shared):
    digits = (shared / f"digits/{name}.jsonl" for name in ("train", "test"))
    done = python(ROOT / "examples/devices/keyword_spotter.py", *digits, tmp_path / "a.tflite")
    assert done.returncode == 0, done.stderr
    exact, rounded = map(float, re.findall(r"accuracy: ([\d.]+)%", done.stdout))
    assert exact >= 93
    assert rounded >= exact - 1
