"""Models in service were trained on what graphs/ holds. When these tests fail, change the code and not the files."""

import json

import numpy as np
import tensorflow as tf
from builders import ROOT, signal

import tfaudio_data as tad
from tfaudio_data.frontends.names import NAMES

COMMITTED = ROOT / "graphs/exports/logmel"


def test_each_name_keeps_its_definition():
    definitions = {path.stem: json.loads(path.read_text()) for path in (ROOT / "graphs/definitions").iterdir()}
    assert definitions == {name: tad.front_end(name).get_config() for name in NAMES}


def test_training_and_a_new_export_reproduce_the_committed_export(tmp_path):
    stored, record = json.loads((COMMITTED / "settings.json").read_text()), tad.export("logmel", tmp_path)
    for name in stored.keys() - {"max_difference", "versions"}:
        assert record[name] == stored[name]
    committed, front_end = tf.saved_model.load(COMMITTED), tad.front_end(COMMITTED / "settings.json")
    for waveforms in (signal(16000, 3).T, signal(399).T, np.zeros((1, 800), np.float32)):
        expected = committed.signatures["serving_default"](waveform=waveforms)["features"]
        np.testing.assert_allclose(tad.load_export(tmp_path)(waveform=waveforms)["features"], expected, atol=1e-4)
        features, _ = front_end.batch(waveforms, [waveforms.shape[1]] * len(waveforms))
        np.testing.assert_allclose(features, expected, atol=1e-3)
