import keras
import numpy as np
import pytest
from builders import signal

import tfaudio_data as tad
from tfaudio_data.cli import main


def streamed(run, waveforms, sizes):
    """The outputs for each chunk, and for the empty one that ends the stream."""
    state, outputs = np.zeros((len(waveforms), 0)), []
    for chunk in [*filter(np.size, np.split(waveforms, np.cumsum(sizes), axis=1)), waveforms[:, :0]]:
        outputs.append(run(waveform=chunk, state=state))
        state = outputs[-1]["state"]
    return outputs


@pytest.mark.parametrize(
    ("config", "rate"),
    [
        ({"name": "hifigan"}, None),
        pytest.param({"name": "mfcc", "top_db": None}, 44100, marks=pytest.mark.slow),
        *(
            pytest.param(config, None, marks=pytest.mark.slow)
            for config in (
                {"name": "logmel"},
                {"name": "kaldi_fbank", "snip_edges": False},
                {"name": "returnn_logmel"},
                {"name": "spectrogram", "window_samples": 100, "pad_end": True, "normalize": "frame"},
                {"name": "waveform", "normalize": None},
            )
        ),
    ],
)
def test_chunks_of_any_sizes_give_the_features_of_the_whole(tmp_path, format, config, rate):
    front_end, rng = tad.front_end(config), np.random.default_rng(0)
    tad.export(front_end, tmp_path / "graph", format, streaming=True, input_rate=rate)
    run = tad.load_export(tmp_path / "graph")
    for length, most in ((30, 3), (385, 50), (1024, 600), (9001, 400), (20000, 9000)):
        waveforms = signal(length, 2).T
        outputs = streamed(run, waveforms, rng.integers(1, most, 100))
        expected = [front_end(tad.resample(row, rate, 16000) if rate else row) for row in waveforms]
        np.testing.assert_allclose(np.concatenate([each["features"] for each in outputs], 1), expected, atol=5e-3)
        assert len({each["state"].shape for each in outputs}) == 1


def test_a_stream_stays_exact_past_the_integers_of_float32(tmp_path):
    front_end, chunk = tad.Spectrogram(16, 30011, pad_end=True), signal(1_000_003).T
    tad.export(front_end, tmp_path, streaming=True)
    outputs = streamed(tad.load_export(tmp_path), np.tile(chunk, 20), [chunk.size] * 20)
    features = np.concatenate([each["features"] for each in outputs], 1)
    np.testing.assert_allclose(features[0], front_end(np.tile(chunk[0], 20)), atol=1e-5)


def test_a_model_of_fixed_length_is_slid_over_the_stream(tmp_path):
    model = keras.Sequential([keras.Input((5, 80, 1)), keras.layers.Flatten(), keras.layers.Dense(3)])
    model.save(tmp_path / "a.keras")
    assert main(["export", "logmel", str(tmp_path / "graph"), "--streaming", "--model", str(tmp_path / "a.keras")]) == 0
    waveform, run = signal(4000)[:, 0], tad.load_export(tmp_path / "graph")
    for end, outputs in zip((2000, 3000, 4000), streamed(run, waveform[None], [2000, 1000]), strict=False):
        np.testing.assert_allclose(outputs["logits"], model(tad.LogMel()(waveform[:end])[None, -5:, :, None]), 0, 1e-3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("whisper", "floor below the utterance's loudest"),
        ("mfcc", "top_db=None"),
        ("waveform", "normalises by utterance"),
        ({"name": "logmel", "normalize": "utterance"}, "normalises by utterance"),
        ({"name": "returnn_logmel", "peak_normalization": True}, "peak"),
        (lambda waveform: waveform[::2], "code of your own"),
    ],
)
def test_what_needs_the_whole_utterance_is_refused_with_the_reason(tmp_path, source, message):
    with pytest.raises(ValueError, match=message):
        tad.export(source, tmp_path, streaming=True)
