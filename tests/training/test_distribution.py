"""TensorFlow's engines for distribution, in real processes where they have any."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import ROOT, missing, python, write_manifest
from snippets import blocks, needs_servers
from strategies import two_replicas

import tfaudio_data as tad

PROGRAMS = Path(__file__).parent / "programs"
LENGTHS = np.random.default_rng(0).integers(2000, 8000, 201)


@pytest.fixture
def manifest(tmp_path):
    return write_manifest(tmp_path, LENGTHS)


def isolated(*args):
    """The last line of a program, as JSON. TensorFlow's servers listen on all interfaces, so it gets only loopback."""
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "ip link set lo up"], check=False).returncode:
        missing("unshare and ip, and the right to make a network namespace")
    command = [*unshare, 'ip link set lo up && "$@"', "sh", sys.executable, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("in_scope", [False, True])
def test_mirrored_replicas_share_each_batch_of_each_epoch(manifest, in_scope):
    strategy = two_replicas()
    pipeline = tad.Pipeline(tad.open_corpus(manifest), batch_size=7, num_buckets=2)
    seen = []

    class Model(keras.Model):
        def call(self, batch):
            return batch["weight"]

        def train_step(self, batch):
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            tf.numpy_function(lambda *both: seen.append(both), [replica, batch["index"]], [])
            return {}

        test_step = train_step

    with strategy.scope():
        model = Model()
        model.compile(jit_compile=False)
        args = pipeline.fit_args(select=lambda batch: batch, validation=pipeline) if in_scope else None
    args = args or pipeline.fit_args(select=lambda batch: batch, validation=pipeline, device="CPU:1")
    model.fit(**args, initial_epoch=1, epochs=3, verbose=0)
    model.evaluate(pipeline.keras_dataset(lambda batch: batch, epoch=5, strategy=strategy), verbose=0)
    first, second = ([rows for replica, rows in seen if replica == i] for i in range(2))
    assert [len(rows) for rows in first] == [len(rows) for rows in second]
    expected = [rows.tolist() for epoch in (1, 0, 2, 0, 5) for rows in pipeline.batch_indices(epoch)]
    assert [[row for row in (*a, *b) if row >= 0] for a, b in zip(first, second, strict=True)] == expected


@pytest.mark.thorough
def test_the_mirrored_example_trains(manifest, tmp_path):
    done = python(ROOT / "examples/train_mirrored.py", manifest, tmp_path / "backup", "--epochs", 3)
    losses = [float(line.rpartition("loss: ")[2].split()[0]) for line in done.stdout.splitlines() if "loss: " in line]
    assert len(losses) == 3, done.stderr
    assert losses[-1] < losses[0]


@pytest.mark.thorough
def test_two_workers_take_their_ranks_from_the_strategy_and_nothing_is_sharded_twice(manifest):
    outputs, errors = isolated(PROGRAMS / "two_workers.py", ROOT / "examples/train_multi_worker.py", manifest)
    lines = [output.splitlines() for output in outputs]
    assert lines[0][:3] == lines[1][:3], errors
    assert [line.split(",")[0] for line in lines[0][:3]] == [f"epoch {e}: 201 utterances" for e in range(3)]
    first, second = (json.loads(worker[3]) for worker in lines)
    assert len(first) == len(second)
    assert sorted(row for batch in first + second for row in batch) == list(range(201))
    assert "duplicate" not in errors


@pytest.mark.slow
def test_the_service_gives_the_local_batches_once_each_even_if_a_worker_is_killed(manifest, kernels, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    servers, client = (code for _, code in blocks(ROOT / "docs/scaling.md") if needs_servers(code))
    manual = *servers.strip().splitlines(), client
    results, _ = isolated(PROGRAMS / "service.py", ROOT / "examples/train_with_service.py", manifest, *manual)
    local = results["local"]
    assert len(set(local)) == len(local) > 100
    for name in ("served", "killed", "after"):
        assert sorted(results[name]) == sorted(local), name
    assert sorted(results["resumed"]) == sorted(local[70:])
    assert min(results["bytes read"]) > 0.1 * 2 * LENGTHS.sum()
    for served, own, bytes_read in results["targets"]:
        assert sorted(served) == sorted(set(own))
        assert bytes_read > 100_000
    assert results["fit steps"][0] == results["fit steps"][1]


def test_the_service_refuses_python_and_names_a_dispatcher_that_is_not_there(manifest, kernels):
    def louder(waveform, sample_rate, rng):
        return 2 * waveform

    corpus = tad.open_corpus(manifest)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ValueError, match=r"cannot run the augmentation .*louder"):
            tad.Pipeline(corpus, augment=[louder]).epoch(0, service=address)
        with pytest.raises(ValueError, match="cannot run the file cache"):
            tad.Pipeline(corpus, file_cache=True).epoch(0, service=address)
        with pytest.raises(ConnectionError, match="tfaudio-data serve dispatcher"):
            tad.Pipeline(corpus).epoch(0, service=address)
