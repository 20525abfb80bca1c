"""Functions, layers and subclasses as front ends are followed everywhere, or refused."""

import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import rows_by_id, signal, write_manifest
from training.test_distribution import isolated

import tfaudio_data as tad
from tfaudio_data.frontends.names import NAMES

LENGTHS = [150, 3000, 5555]
WAVEFORMS = signal(3000, 2).T.copy()


def by_frame(waveform):
    """NaN on silence, and so on padding."""
    roots = tf.abs(tf.signal.stft(waveform, 200, 80)) ** 0.5
    return (roots - tf.reduce_mean(roots, -1, True)) / tf.math.reduce_std(roots, -1, True)


class Scaled(tad.LogMel):
    def __init__(self, num_bins=8, gain=2.0, **options):
        super().__init__(num_bins, **options)
        self.gain = gain

    def stock_batch(self, waveforms, lengths):
        return super().stock_batch(waveforms, lengths) * self.gain + 1


class Own(tad.FrontEnd):
    sample_rate, num_bins = 16000, 129

    def __init__(self, extra=0):
        self.extra = extra

    def num_frames(self, num_samples):
        return tf.maximum(1 + (num_samples - 200) // 80, 1) + self.extra

    def stock_batch(self, waveforms, lengths):
        return by_frame(waveforms)

    def get_config(self):
        return {"extra": self.extra}


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_manifest(tmp_path, LENGTHS))


@pytest.mark.parametrize(
    ("make", "formula"),
    [
        (lambda: by_frame, by_frame),
        (Own, by_frame),
        (Scaled, lambda waveform: tad.LogMel(8)(waveform) * 2 + 1),
    ],
)
def test_pipelines_and_exports_follow_it_and_pad_with_zeros(corpus, tmp_path, make, formula):
    pipeline = tad.Pipeline(corpus, features=tad.front_end(make()), num_buckets=1, fixed_shapes=True, batch_seconds=2)
    tad.export(pipeline, tmp_path / "graph", lengths=True)
    (batch,) = pipeline.epoch(0).as_numpy_iterator()
    for row, count, index in zip(batch["inputs"], batch["input_lengths"], batch["index"], strict=True):
        assert not row[count:].any()
        if index >= 0:
            waveform = np.pad(signal(LENGTHS[index], seed=index)[:, 0], (0, max(200 - LENGTHS[index], 0)))
            np.testing.assert_allclose(row[:count], formula(waveform), atol=2e-3)
    assert np.isfinite(batch["inputs"]).all()
    served = tad.load_export(tmp_path / "graph")(waveform=WAVEFORMS, lengths=[3000, 999])
    np.testing.assert_allclose(
        served["features"][1, : served["feature_lengths"][1]], formula(WAVEFORMS[1, :999]), 0, 2e-3
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.abs(tf.signal.stft(x, 255, 128, pad_end=True))[..., None],
        lambda x: tf.signal.frame(tf.pad(x[:8000], [[0, 8000]])[:8000], 100, 100),
        lambda x: tf.signal.frame(x[:20000], 400, 333),
        lambda x: tf.signal.frame(tf.pad(x, [[0, tf.maximum(15600 - tf.size(x), 0)]]), 15600, 7680)[:, :3],
        lambda x: x[::2],
    ],
)
def test_the_frames_of_a_function_are_known_without_audio(function):
    front_end = tad.front_end(function)
    for size in (401, 1024, 1025, 15600, 23279, 23280, 70001):
        shape = function(tf.ones([size])).shape
        assert (int(front_end.num_frames(size)), *front_end.frame_shape) == shape


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: tf.transpose(tf.signal.frame(x, 400, 160)), "Transpose"),
        (lambda x: x[: tf.cast(tf.sqrt(tf.cast(tf.size(x), tf.float32)), tf.int32), None], "fixed hop"),
        (lambda x: tf.signal.stft(x, 400, 160), "real"),
    ],
)
def test_a_function_that_cannot_be_planned_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        tad.front_end(function)


def test_a_keras_model_with_weights_on_another_device_serves_as_features(corpus):
    with tf.device("CPU:1"):
        model = keras.Sequential([keras.Input((None, 1)), keras.layers.Conv1D(4, 100, 50)])
    front_end = tad.front_end(model)
    rows, before = rows_by_id(tad.Pipeline(corpus, features=front_end)), front_end.digest()
    np.testing.assert_allclose(rows[sorted(rows)[1]]["inputs"], model(signal(3000, seed=1)[None])[0], atol=1e-5)
    model.weights[1].assign_add(tf.ones([4]))
    assert front_end.digest() != before


@pytest.mark.thorough
def test_the_service_s_workers_apply_a_function(tmp_path):
    script = """if True:
        import json, sys, keras, numpy as np, tensorflow as tf, tfaudio_data as tad
        service = tf.data.experimental.service
        dispatcher = service.DispatchServer()
        worker = service.WorkerServer(service.WorkerConfig(dispatcher.target.partition("://")[2]))
        model, same = keras.Sequential([keras.Input((None, 1)), keras.layers.Conv1D(4, 100, 50)]), []
        for features in (lambda waveform: tf.abs(tf.signal.stft(waveform, 200, 80)), model):
            pipeline = tad.Pipeline(tad.open_corpus(sys.argv[1]), features=features, num_buckets=1)
            (served,), (local,) = pipeline.epoch(0, service=dispatcher.target), pipeline.epoch(0)
            same.append(np.array_equal(served["inputs"], local["inputs"]))
        print(json.dumps(same))
    """
    assert isolated("-c", script, write_manifest(tmp_path, LENGTHS))[0] == [True, True]


def test_lengths_beyond_the_frames_are_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="promises more frames"):
        Own(extra=2).batch(WAVEFORMS, [3000, 1000])


@pytest.mark.parametrize("method", ["__call__", "batch"])
def test_an_override_that_would_be_bypassed_is_refused(method):
    with pytest.raises(TypeError, match="Override stock_batch"):
        type("Other", (tad.LogMel,), {method: lambda *_: None})()


@pytest.mark.parametrize("make", [Scaled, Own, lambda: by_frame])
def test_a_saved_model_loads_with_its_own_code_or_not_at_all(tmp_path, make):
    model = keras.Sequential([keras.Input((None,)), tad.FrontEndLayer(make())])
    model.save(tmp_path / "model.keras")
    known = {"Scaled": Scaled, "Own": Own, "by_frame": by_frame}
    np.testing.assert_array_equal(keras.models.load_model(tmp_path / "model.keras", known)(WAVEFORMS), model(WAVEFORMS))
    with pytest.raises(TypeError, match=r"Scaled|Own|by_frame"):
        keras.models.load_model(tmp_path / "model.keras")


def test_settings_never_build_the_parent_in_the_place_of_a_subclass():
    with pytest.raises(ValueError, match="Scaled, which is code of your own"):
        tad.front_end(Scaled().get_config())
    with pytest.raises(ValueError, match="would not load as it is saved"):
        tad.FrontEndLayer(Scaled(gain=5)).get_config()


@pytest.mark.parametrize("name", [*NAMES, by_frame])
def test_front_ends_can_be_pickled(name):
    front_end = tad.front_end(name)
    expected = front_end.batch(WAVEFORMS, [3000, 900])[0]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(front_end)).batch(WAVEFORMS, [3000, 900])[0], expected)
