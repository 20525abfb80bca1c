import json
from importlib.util import find_spec

import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import missing, python, signal, write_manifest

import tfaudio_data as tad

WAVEFORMS, LENGTHS = signal(3000, 4).T.copy(), np.array([3000, 1700, 150, 0], np.int32)
FRONT_ENDS = [
    {"name": "logmel"},
    {"name": "mfcc", "normalize": "utterance"},
    {"name": "kaldi_fbank", "snip_edges": False},
    {"name": "whisper"},
    {"name": "returnn_logmel", "peak_normalization": True},
]


def inputs():
    return {
        "inputs": keras.Input((None,), name="inputs"),
        "input_lengths": keras.Input((), dtype="int32", name="input_lengths"),
    }


@pytest.mark.parametrize("config", FRONT_ENDS, ids=lambda config: config["name"])
@pytest.mark.parametrize("device", ["CPU:1", "GPU:0"])
def test_the_layer_equals_the_kernel_on_its_device_and_under_xla(config, device, request):
    if device == "GPU:0" and not tf.config.list_logical_devices("GPU"):
        pytest.skip("needs a GPU")
    tf.config.experimental.enable_tensor_float_32_execution(False)
    request.addfinalizer(lambda: tf.config.experimental.enable_tensor_float_32_execution(True))
    layer = tad.FrontEndLayer(config)
    expected, expected_frames = layer.front_end.batch(WAVEFORMS, LENGTHS)
    with tf.device(device):
        for function in (layer, tf.function(layer, jit_compile=True, autograph=False)):
            features, frames = function(tf.identity(WAVEFORMS), tf.identity(LENGTHS))
            assert features.device.endswith(device)
            np.testing.assert_allclose(features, expected, atol=3e-3)
            np.testing.assert_array_equal(frames, expected_frames)


def test_the_mask_keeps_padding_out_of_later_layers():
    given = inputs()
    features, _ = tad.FrontEndLayer("whisper")(*given.values())
    model = keras.Model(given, keras.layers.GlobalAveragePooling1D()(features))
    expected = [np.mean(tad.WhisperLogMel()(row[:length]), 0) for row, length in zip(WAVEFORMS, LENGTHS, strict=True)]
    batch = {"inputs": WAVEFORMS, "input_lengths": LENGTHS}
    np.testing.assert_allclose(model.predict_on_batch(batch), expected, atol=1e-4)
    assert getattr(tad.FrontEndLayer(masking=False)(WAVEFORMS, LENGTHS)[0], "_keras_mask", None) is None


def test_a_mask_on_the_waveforms_serves_as_their_lengths():
    mask = np.arange(3000) < LENGTHS[:, None]
    expected, frames = tad.LogMel().batch(WAVEFORMS, LENGTHS)
    features = tad.FrontEndLayer()(WAVEFORMS, mask=mask)
    np.testing.assert_allclose(features, expected, atol=3e-3)
    np.testing.assert_array_equal(features._keras_mask, tf.sequence_mask(frames))


def test_it_stays_in_float32_under_mixed_precision_and_knows_its_shape(request):
    keras.mixed_precision.set_global_policy("mixed_float16")
    request.addfinalizer(lambda: keras.mixed_precision.set_global_policy("float32"))
    model = keras.Sequential([keras.Input((3000,)), tad.FrontEndLayer("kaldi_fbank")])
    assert model.output_shape == (None, 17, 80)
    np.testing.assert_allclose(model(WAVEFORMS), tad.KaldiFbank().batch(WAVEFORMS, [3000] * 4)[0], atol=3e-3)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_waveforms_that_keras_has_rounded_are_refused_with_the_way_out(policy):
    class Model(keras.Model):
        def __init__(self, **options):
            super().__init__(dtype=policy, **options)
            self.front = tad.FrontEndLayer()

        def call(self, waveforms):
            return self.front(waveforms)

    with pytest.raises(ValueError, match="autocast=False"):
        Model()(WAVEFORMS)
    np.testing.assert_allclose(Model(autocast=False)(WAVEFORMS), tad.FrontEndLayer()(WAVEFORMS), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_each_front_end_equals_the_kernel_on_other_back_ends(monkeypatch, backend):
    if not find_spec(backend):
        missing(backend)
    monkeypatch.setenv("KERAS_BACKEND", backend)
    configs = [*FRONT_ENDS, {"name": "hifigan"}, {"name": "waveform"}, {"name": "spectrogram", "normalize": "frame"}]
    script = """if True:
        import json, sys, keras, numpy as np, tfaudio_data as tad
        waveforms, lengths = np.random.default_rng(0).normal(0, 0.1, (3, 3000)), np.array([3000, 1700, 0], np.int32)
        for config in json.loads(sys.argv[1]):
            layer, given = tad.FrontEndLayer(config), [keras.Input((None,)), keras.Input((), dtype="int32")]
            model = keras.Model(given, [*layer(*given), layer(given[0])])
            expected = *layer.front_end.batch(waveforms, lengths), layer.front_end.batch(waveforms, [3000] * 3)[0]
            for pair in zip(model.predict_on_batch([waveforms, lengths]), expected, strict=True):
                np.testing.assert_allclose(*pair, atol=3e-3, err_msg=str(config))
        model = keras.Model(given, keras.layers.GlobalAveragePooling1D()(tad.FrontEndLayer()(*given)[0]))
        means = model.predict_on_batch([waveforms, lengths])
        np.testing.assert_allclose(means[1], np.mean(tad.LogMel()(waveforms[1, :1700]), 0), atol=1e-3)
    """
    done = python("-c", script, json.dumps(configs))
    assert done.returncode == 0, done.stderr


def test_gradients_reach_the_waveform_and_are_finite_in_silence():
    waveforms = tf.constant(WAVEFORMS)
    with tf.GradientTape() as tape:
        tape.watch(waveforms)
        loss = tf.reduce_sum(tad.FrontEndLayer(tad.WhisperLogMel(normalize="utterance"))(waveforms, LENGTHS)[0] ** 3)
    gradient = tape.gradient(loss, waveforms).numpy()
    assert np.isfinite(gradient).all()
    assert gradient[1, :1700].any()
    assert not gradient[1, 1700:].any()


def test_features_in_place_of_waveforms_are_refused():
    with pytest.raises(ValueError, match="features=None"):
        tad.FrontEndLayer()(keras.Input((None, 80)))


@pytest.mark.slow
def test_a_model_trains_saves_and_loads_in_a_process_that_only_imports_the_package(tmp_path):
    corpus = tad.open_corpus(write_manifest(tmp_path, range(3000, 7000, 1000)))
    characters, given = tad.Characters.from_corpus(corpus), inputs()
    front_end = tad.MFCC(normalize=tad.Statistics(np.arange(13), np.full(13, 50)))
    features, frames = tad.FrontEndLayer(front_end)(*given.values())
    model = keras.Model(given, tad.CTCOutput()(keras.layers.Dense(len(characters))(features), frames))
    model.compile(keras.optimizers.SGD(0.003), tad.CTCLoss(), jit_compile=False)
    train = tad.Pipeline(corpus, labels=characters, num_buckets=1)
    losses = model.fit(**train.fit_args(), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]

    model.save(tmp_path / "model.keras")
    batch = {"inputs": WAVEFORMS, "input_lengths": LENGTHS}
    np.savez(tmp_path / "batch.npz", **batch)
    script = """if True:
        import sys, tfaudio_data, keras, numpy as np
        model = keras.models.load_model(sys.argv[1] + "/model.keras")
        np.save(sys.argv[1] + "/out.npy", model(dict(np.load(sys.argv[1] + "/batch.npz"))))
    """
    done = python("-c", script, tmp_path)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), model(batch), atol=1e-5)
