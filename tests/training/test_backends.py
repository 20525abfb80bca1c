"""Keras chooses its back end once in a process, so each gets its own."""

import importlib.util
import json
from pathlib import Path

import pytest
from builders import missing, python, write_manifest

LENGTHS = [3000, 2500, 2000, 600, 2800, 3100, 2200, 2900, 2600, 2400]  # the fourth has one frame for four labels


@pytest.fixture(scope="module")
def results_on(tmp_path_factory):
    manifest = write_manifest(tmp_path_factory.mktemp("corpus"), LENGTHS)

    def run(backend):
        folder, program = tmp_path_factory.mktemp(backend), Path(__file__).parent / "programs/backend.py"
        environment = {
            "KERAS_BACKEND": backend,
            "JAX_NUM_CPU_DEVICES": "3",
            "TFAUDIO_DATA_CACHE": str(folder / "cache"),
        }
        done = python(program, manifest, folder, **environment)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    expected = run("tensorflow")
    return lambda backend: (run(backend), expected)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_training_resuming_and_predicting_give_what_they_give_on_tensorflow(results_on, backend):
    if not importlib.util.find_spec(backend):
        missing(backend)
    found, expected = results_on(backend)
    assert found.keys() == expected.keys() >= {"loss", "val_loss", "val_cer", "classifier_accuracy"}
    for name in expected:
        assert found[name] == pytest.approx(expected[name], rel=1e-4, abs=1e-4), name
