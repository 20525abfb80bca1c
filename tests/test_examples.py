import re

import pytest
from builders import ROOT, python


@pytest.mark.slow
def test_the_demo_learns(tmp_path):
    assert python(ROOT / "examples/make_demo_corpus.py", tmp_path).returncode == 0
    done = python(ROOT / "examples/train_ctc.py", tmp_path / "train*.zip", tmp_path / "dev.zip", "--epochs", 4)
    rates = [float(rate) for rate in re.findall(r"error rate ([\d.]+)%", done.stdout)]
    assert len(rates) == 4, done.stderr
    assert rates[-1] < min(20, rates[0])


@pytest.mark.thorough
def test_the_classifier_reaches_98_percent_on_real_digits(shared):
    done = python(ROOT / "examples/train_classifier.py", shared / "digits/train.jsonl", shared / "digits/test.jsonl")
    assert done.returncode == 0, done.stderr
    assert float(re.fullmatch(r"test accuracy: (\d+\.\d)%", done.stdout.splitlines()[-1])[1]) >= 98
