"""Each example of a task learns: it ends with a figure that an untrained model is far from."""

import runpy
import sys

import pytest
from builders import ROOT


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "least"), [("keyword_spotting", 0.9), ("tagging", 0.9), ("event_detection", 0.9), ("enhancement", 8)]
)
def test_the_example_learns(name, least, monkeypatch, capsys):
    folder = ROOT / "examples/tasks"
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "argv", [name])
    monkeypatch.delitem(sys.modules, "made_sounds", raising=False)  # so that its draws start anew
    runpy.run_path(str(folder / f"{name}.py"))["scratch"].cleanup()
    assert float(capsys.readouterr().out.split()[-1]) >= least
