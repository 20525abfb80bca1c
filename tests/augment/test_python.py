"""Python functions as augmentations."""

import os
import runpy
import threading

import numpy as np
import pytest
import scipy.signal
import tensorflow as tf
from builders import ROOT, batches, rows_by_id, signal, write_manifest

import tfaudio_data as tad

LENGTHS = range(1000, 5000, 400)


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_manifest(tmp_path, LENGTHS))


def inputs_by_row(pipeline, epoch=0):
    return {int(row["index"]): row["inputs"] for row in rows_by_id(pipeline, epoch).values()}


def test_a_bare_function_gets_its_own_unpadded_waveform_and_a_generator_for_each_utterance(corpus):
    def stamp(waveform, sample_rate, rng):
        waveform[:3] = len(waveform), sample_rate, rng.random()
        return waveform

    pipeline = tad.Pipeline(corpus, augment=[tad.Gain(20, 20), stamp, tad.Gain(0, 0)], num_buckets=1)
    first, second = inputs_by_row(pipeline), inputs_by_row(pipeline, 1)
    for row, length in enumerate(LENGTHS):
        np.testing.assert_array_equal(first[row][:2], [length, 16000])
        np.testing.assert_allclose(first[row][3:], 10 * signal(length, seed=row)[3:, 0], rtol=1e-6)
    assert len({inputs[2] for inputs in (*first.values(), *second.values())}) == 2 * len(LENGTHS)

    in_workers = tad.PythonAugmentation(stamp, workers=2)
    other = tad.Pipeline(corpus, augment=[tad.Gain(20, 20), in_workers], batch_size=3, fixed_shapes=True, threads=1)
    np.testing.assert_equal(inputs_by_row(other), first)
    assert other._steps.python_names == ["stamp"]


def test_declared_lengths_reach_the_planner(corpus):
    augment = [
        tad.PythonAugmentation(lambda x, rate, rng: np.pad(x, (0, 800)), length=lambda n: n + 800, probability=0.5),
        tad.PythonAugmentation(lambda x, rate, rng, n: scipy.signal.resample(x, n), length=[0.5, 2]),
    ]
    pipeline = tad.Pipeline(corpus, augment=augment, batch_seconds=1, num_buckets=3)
    seen = set()
    for epoch in range(3):
        assert max(batch["inputs"].size for batch in batches(pipeline, epoch)) <= 16000
        for row, inputs in inputs_by_row(pipeline, epoch).items():
            ways = {(LENGTHS[row] + extra) * factor: (extra, factor) for extra in (0, 800) for factor in (0.5, 2)}
            seen.add(way := ways[len(inputs)])
            padded = np.pad(signal(LENGTHS[row], seed=row)[:, 0], (0, way[0]))
            np.testing.assert_allclose(inputs, scipy.signal.resample(padded, len(inputs)), atol=1e-6)
    assert len(seen) == 4


@pytest.mark.parametrize("workers", [0, 1])
def test_an_exception_names_the_utterance_even_when_bad_data_is_skipped(corpus, workers):
    def picky(waveform, sample_rate, rng):
        return next(iter([waveform][len(waveform) == LENGTHS[3] :]))  # StopIteration must not just end the epoch

    pipeline = tad.Pipeline(corpus, augment=[tad.PythonAugmentation(picky, workers=workers)], on_error="skip")
    with pytest.raises(
        tf.errors.OpError, match=rf'(?s)picky failed on utterance "{corpus.ids[3]}".*StopIteration.*in picky'
    ):
        batches(pipeline)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x, rate, rng: x[1:], r"99 samples for 100.*length="),
        (lambda x, rate, rng: np.append(x, 0), r"101 samples for 100.*length="),
        (lambda x, rate, rng: None, "NoneType"),
        (lambda x, rate, rng: (x, rate), "tuple"),
        (lambda x, rate, rng: x[None], r"\(1, 100\)"),
        (lambda x, rate, rng: x.astype(np.int16), "int16"),
        (lambda x, rate, rng: x * np.nan, "NaN"),
    ],
)
def test_a_wrong_result_is_an_error(function, words):
    with pytest.raises(RuntimeError, match=words):
        tad.PythonAugmentation(function)(np.ones(100), 0)


def test_workers_are_other_processes_without_tensorflow_and_their_death_is_told():
    def report(waveform, sample_rate, rng):
        import sys

        if len(waveform) != 2:
            os._exit(1)
        return np.array([os.getpid(), "tensorflow" in sys.modules], float)

    augmentation = tad.PythonAugmentation(report, workers=1)
    pid, has_tensorflow = augmentation(np.ones(2), 0).numpy()
    assert pid != os.getpid() and not has_tensorflow
    with pytest.raises(RuntimeError, match="worker process died"):
        augmentation(np.ones(3), 0)


def test_what_cannot_work_is_refused_at_construction(corpus):
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent to worker processes"):
        tad.Pipeline(corpus, augment=[tad.PythonAugmentation(lambda x, rate, rng: lock and x, workers=1)])
    with pytest.raises(ValueError, match="positive integer"):
        tad.Pipeline(corpus, augment=[tad.PythonAugmentation(lambda x, rate, rng: x, length=lambda n: n / 3)])
    with pytest.raises(ValueError, match="num_samples"):
        tad.PythonAugmentation(lambda x, rate, rng: x, length=[1, 2])


def test_the_librosa_example_gives_the_lengths_that_it_declares(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["example", str(write_manifest(tmp_path, [16000] * 12)), "--workers", "0"])
    train = runpy.run_path(str(ROOT / "examples/augment_with_librosa.py"))["train"]
    assert "1.00 s became" in capsys.readouterr().out
    frames = {len(inputs) for inputs in inputs_by_row(train).values()}
    assert frames == {1 + (length - 400) // 160 for length in (12800, 16000, 20000)}
