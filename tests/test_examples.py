import re
import runpy

import numpy as np
from builders import ROOT, python, signal

import tfaudio_data as tad


def test_the_demo_learns(tmp_path):
    assert python(ROOT / "examples/make_demo_corpus.py", tmp_path).returncode == 0
    done = python(ROOT / "examples/train_ctc.py", tmp_path / "train*.zip", tmp_path / "dev.zip", "--epochs", 4)
    rates = [float(rate) for rate in re.findall(r"error rate ([\d.]+)%", done.stdout)]
    assert len(rates) == 4, done.stderr
    assert rates[-1] < min(20, rates[0])


def test_the_classifier_reaches_98_percent_on_real_digits(shared):
    done = python(ROOT / "examples/train_classifier.py", shared / "digits/train.jsonl", shared / "digits/test.jsonl")
    assert done.returncode == 0, done.stderr
    assert float(re.fullmatch(r"test accuracy: (\d+\.\d)%", done.stdout.splitlines()[-1])[1]) >= 98


def test_the_saved_front_end_runs_without_this_package(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["logmel.py", str(tmp_path / "graph")])
    runpy.run_path(str(ROOT / "graphs/logmel.py"), run_name="__main__")
    np.save(tmp_path / "in.npy", signal(5000)[:, 0])
    script = """if True:
        import sys, numpy as np, tensorflow as tf
        serve = tf.saved_model.load(sys.argv[1] + "/graph").signatures["serving_default"]
        np.save(sys.argv[1] + "/out.npy", serve(waveform=np.load(sys.argv[1] + "/in.npy"))["features"])
    """
    assert python("-c", script, tmp_path).returncode == 0
    np.testing.assert_allclose(
        np.load(tmp_path / "out.npy"), tad.LogMel(80).batch(signal(5000).T, [5000])[0][0], atol=2e-3
    )
