import keras
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from builders import signal

import tfaudio_data as tad

NAMES = ["down", "up", "zurück"]


def classifier(shape):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(3)])


@pytest.mark.parametrize(("features", "shape"), [(tad.Spectrogram(255, 128), (30, 129, 1)), (None, (4000, 1))])
def test_a_file_gets_the_class_that_its_pipeline_and_model_give(tmp_path, features, shape):
    (tmp_path / "audio").mkdir()
    for name, (size, channels, rate) in {"a": (900, 1, 16000), "b": (30000, 2, 44100), "c": (1900, 1, 8000)}.items():
        soundfile.write(tmp_path / f"audio/{name}.wav", signal(size, channels), rate)
    corpus, model = tad.open_corpus(tmp_path / "audio"), classifier(shape)
    pipeline = tad.Pipeline(corpus, features=features, augment=[tad.FixedLength(0.25)])
    tad.export(pipeline, tmp_path / "graph", model=model, input="wav", names=tad.Classes(NAMES))
    serve = tf.saved_model.load(tmp_path / "graph").signatures["serving_default"]
    (batch,) = pipeline.epoch(0)
    for index, logits in zip(batch["index"], model(batch["inputs"][..., None]), strict=True):
        outputs = serve(wav=tf.io.read_file(str(tmp_path / f"audio/{'abc'[index]}.wav")))
        np.testing.assert_allclose(outputs["logits"][0], logits, atol=0.02)
        assert outputs["class_name"].numpy().tolist() == [NAMES[np.argmax(logits)].encode()]


def test_a_model_of_fixed_frames_takes_a_clip_of_any_length(tmp_path):
    model, waveform = classifier((8, 80)), signal(4000)[:, 0]
    tad.export("logmel", tmp_path / "a.tflite", model=model)
    for size in (700, 1600, 4000):
        expected = model(tad.LogMel()(np.pad(waveform[:size], (0, 1600))[:1600])[None])
        np.testing.assert_allclose(
            tad.load_export(tmp_path / "a.tflite")(waveform=[waveform[:size]])["logits"], expected, 0, 0.01
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["a", "b"]}, "a score for each of its 2"),
        ({"names": "abc"}, "names must be"),
        ({"input": "wav", "format": "tflite"}, "need a SavedModel"),
        ({"input": "wav", "input_rate": 8000}, "at its own rate"),
        ({"quantize": "int8"}, "makes a TFLite file"),
        ({"quantize": "int8", "format": "tflite"}, "needs calibration="),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        tad.export("logmel", tmp_path / "graph", model=classifier((8, 80)), **options)
    assert not list(tmp_path.iterdir())
