"""The pipelines of docs/tutorials.md give their tutorials' inputs, as `tf.signal` and NumPy compute them."""

import keras
import numpy as np
import pytest
import snippets
import tensorflow as tf
from builders import ROOT, rows_by_id
from formats.layouts import write_layouts

import tfaudio_data as tad

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*left out")]
NAMES = ("simple", "ctc", "transformer", "speaker", "yamnet", "stft", "melgan")
CODE = dict(zip(NAMES, (code for _, code in snippets.blocks(ROOT / "docs/tutorials.md")), strict=True))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives a section's names, and of its pipeline `part` the first utterance's samples and row."""
    write_layouts(tmp_path / "data")
    monkeypatch.chdir(tmp_path)

    def run(section, part="train"):
        exec(CODE[section], names := {"tad": tad, "keras": keras})
        first = names[part].corpus[0]
        return names, first.samples()[:, 0], rows_by_id(names[part])[first.id]

    return run


def test_simple_audio_recognition(run):
    names, samples, row = run("simple")
    expected = abs(tf.signal.stft(np.pad(samples, (0, 16000 - len(samples))), 255, 128))
    np.testing.assert_allclose(row["inputs"], expected, atol=1e-4)
    assert (row["inputs"].shape, names["words"].names[row["labels"]]) == ((124, 129), "no")
    assert (names["train"].num_utterances, len(names["model"].history.history["val_accuracy"])) == (16, 2)


@pytest.mark.parametrize(("section", "sizes"), [("ctc", (256, 160, 384)), ("transformer", (200, 80, 256))])
def test_speech_recognition(run, section, sizes):
    names, samples, row = run(section)
    roots = np.sqrt(abs(tf.signal.stft(samples, *sizes)))
    expected = (roots - roots.mean(1, keepdims=True)) / roots.std(1, keepdims=True)
    np.testing.assert_allclose(row["inputs"], expected, atol=2e-3)
    text = names["settings"]["labels"].decode(row["labels"][: row["label_lengths"]])
    assert text == f"printing{',' * (section != 'ctc')} in the only sense"


def test_speaker_recognition(run):
    names, samples, row = run("speaker", "validation")
    np.testing.assert_allclose(row["inputs"][0, :8000], abs(np.fft.fft(samples))[:8000], atol=2e-3)
    assert next(iter(names["dataset"]))[0].shape == (18, 8000, 1)


def test_transfer_learning(run):
    names, _, row = run("yamnet")
    assert [names[part].num_utterances for part in ("train", "validation", "test")] == [6, 2, 2]
    assert (row["inputs"].shape, row["labels"]) == ((48, 64), 0)


def test_a_model_with_its_own_transform(run):
    names, _, row = run("stft")
    assert (row["inputs"].shape, names["classes"].names) == ((80000, 1), ["dog", "rain"])


def test_melgan(run):
    _, samples, row = run("melgan")
    assert (row["inputs"].shape, row["labels"].shape) == ((32, 80), (8192,))
    assert row["labels"].tobytes() in samples.tobytes()
