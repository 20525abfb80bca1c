"""Models, graphs and statistics that a release saved."""

import gzip
from importlib.util import find_spec

import keras
import pytest
import tensorflow as tf
from builders import missing
from released import cases

import tfaudio_data as tad


def test_a_keras_model_loads_with_its_front_end_output_and_loss(release):
    model = keras.models.load_model(release.folder / "keras/ctc.keras")
    assert {tad.FrontEndLayer, tad.CTCOutput} <= {type(layer) for layer in model.layers}
    assert isinstance(model.loss, tad.CTCLoss)
    actual, expected = cases.ctc_results(release, model), release.read("keras/expected.json")["ctc"]
    cases.assert_close(actual["probabilities"], expected["probabilities"])
    cases.assert_close(actual["loss"], expected["loss"])


@pytest.mark.usefixtures("kernels")
def test_a_serialized_dataset_gives_its_batches(release, tmp_path, monkeypatch):
    folder, expected = release.copy("graph", tmp_path / "graph"), release.read("graph/expected.json")
    cases.set_times(release.copy("corpora", folder / "corpora"))
    monkeypatch.chdir(folder)
    tad.resample(release.waveform, 8000, 16000)  # loads the native ops
    graph = tf.raw_ops.DatasetFromGraph(graph_def=gzip.decompress((folder / "dataset.pb.gz").read_bytes()))
    specs = {name: tf.TensorSpec(*spec) for name, spec in expected["specs"].items()}
    cases.assert_batches(tf.data.experimental.from_variant(graph, specs), expected["batches"])


@pytest.mark.parametrize("format", cases.EXPORTS)
def test_an_export_runs_and_its_record_gives_a_front_end_with_the_same_features(release, format):
    if format == "onnx" and not find_spec("onnxruntime"):
        missing("onnxruntime")
    path, expected = release.folder / "exports" / cases.EXPORTS[format], release.read("exports/expected.json")
    rows, lengths = cases.padded(release)
    served = tad.load_export(path)(waveform=rows, lengths=lengths)
    record = f"{path}/settings.json" if format == "savedmodel" else f"{path}.json"
    for features, frames in (
        (served["features"], served["feature_lengths"]),
        tad.front_end(record).batch(rows, lengths),
    ):
        assert list(frames) == expected["feature_lengths"]
        cases.assert_close(features, expected["features"])


def test_a_statistics_file_normalises_its_front_end_and_is_refused_by_another(release):
    path = str(release.folder / "statistics.json")
    for front_end in (tad.front_end(path), tad.LogMel(8, normalize=path)):
        cases.assert_close(front_end(release.waveform), release.read("normalised.json")["features"])
    with pytest.raises(ValueError, match="hop_seconds"):
        tad.LogMel(8, hop_seconds=0.02, normalize=path)
