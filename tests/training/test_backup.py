"""Resuming in Keras's fit."""

import json
import signal
from pathlib import Path

import keras
import numpy as np
import pytest
from builders import python, write_spans

import tfaudio_data as tad


@pytest.fixture
def manifest(tmp_path):
    return write_spans(tmp_path, np.arange(400, 430))


@pytest.mark.thorough
def test_a_killed_run_goes_on_with_the_batch_after_its_backup(manifest, tmp_path):
    def run(steps_to_live):
        done = python(Path(__file__).parent / "programs/killed_fit.py", manifest, tmp_path / "backup", steps_to_live)
        assert done.returncode == (-signal.SIGKILL if steps_to_live else 0), done.stderr
        return done.stdout.splitlines()

    pipeline = tad.Pipeline(tad.open_corpus(manifest), batch_size=3, num_buckets=1)
    steps = [f"step {epoch} {rows[0]}" for epoch in range(3) for rows in pipeline.batch_indices(epoch)]
    # An epoch has 10 steps. Backups fall after steps 4, 8, 10 and 14.
    assert run(16) == steps[:16]
    assert run(0) == [*steps[14:], f"total {3.0 * sum(range(30))}"]
    assert not (tmp_path / "backup").exists()


@pytest.mark.slow
@pytest.mark.parametrize("steps_per_execution", [1, 2])
def test_a_stopped_run_ends_with_the_weights_of_one_that_was_not_and_other_data_is_refused(
    manifest, tmp_path, steps_per_execution
):
    class Stop(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            self.model.stop_training = int(self.model.optimizer.iterations.numpy()) == 14

    def fit(folder, *callbacks, seed=0):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        model.compile("adam", "mse", steps_per_execution=steps_per_execution, jit_compile=False)
        backup = keras.callbacks.BackupAndRestore(str(tmp_path / folder), save_freq=100, delete_checkpoint=False)
        pipeline = tad.Pipeline(tad.open_corpus(manifest), batch_size=3, num_buckets=1, seed=seed)
        args = pipeline.fit_args([backup, *callbacks], lambda batch: (batch["input_lengths"][:, None], batch["speed"]))
        model.fit(**args, epochs=3, verbose=0)
        return [int(model.optimizer.iterations.numpy()), *(weights.item() for weights in model.get_weights())]

    assert fit("stopped", Stop())[0] == 14
    with pytest.raises(ValueError, match=r"latest\.weights\.h5: .*seed was 0, and is 1"):
        fit("stopped", seed=1)
    begun = []
    counter = keras.callbacks.LambdaCallback(on_train_batch_begin=lambda batch, logs: begun.append(batch))
    assert fit("stopped", counter) == fit("whole")
    assert len(begun) == 16 // steps_per_execution


@pytest.mark.parametrize("own_save", [False, True])
def test_a_subclass_keeps_its_methods_and_trains_on_no_batch_twice(manifest, tmp_path, own_save):
    class Backup(keras.callbacks.BackupAndRestore):
        saves = 0

        def _save_model(self):
            self.saves += 1
            (keras.callbacks.BackupAndRestore._save_model(self) if own_save else super()._save_model())

    def fit(backup, last_step):
        def note(batch, logs):
            if int(model.optimizer.iterations.numpy()) == last_step:
                raise KeyboardInterrupt

        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse", jit_compile=False)
        callbacks = [backup, keras.callbacks.LambdaCallback(on_train_batch_end=note)]
        args = pipeline.fit_args(callbacks, lambda batch: (batch["speed"][:, None], batch["speed"]))
        model.fit(**args, epochs=2, verbose=0)
        return int(model.optimizer.iterations.numpy())

    pipeline = tad.Pipeline(tad.open_corpus(manifest), batch_size=3, num_buckets=1)
    backup = Backup(str(tmp_path / "backup"), save_freq=4)
    with pytest.raises(KeyboardInterrupt):
        fit(backup, 15)
    assert backup.saves == 4  # after the steps 4, 8, 10 and 14
    assert fit(Backup(str(tmp_path / "backup"), save_freq=4), None) == 20


@pytest.mark.slow
def test_a_run_that_was_killed_on_two_workers_goes_on_on_three(manifest, tmp_path):
    done = python(Path(__file__).parent / "programs/changed_workers.py", manifest, tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[-signal.SIGKILL] * 2, [0] * 3]
    before, after = (
        [[*map(json.loads, (tmp_path / f"{rank}-of-{size}").read_text().splitlines())] for rank in range(size)]
        for size in (2, 3)
    )
    assert [len(steps) for steps in before] == [8, 8]
    assert len({len(steps) for steps in after}) == 1
    # An epoch had 5 steps, and the last backup was after step 7. The weights have not had the one after it.
    steps = [step for worker in (*(steps[:7] for steps in before), *after) for step in worker]
    whole = tad.Pipeline(tad.open_corpus(manifest), speeds=(0.9, 1.0, 1.1))
    for epoch in range(3):
        plan, rows = whole.plan(epoch), [tuple(row) for own, rows in steps if own == epoch for row in rows]
        assert sorted(rows) == sorted(zip(plan["index"].tolist(), plan["speed"].tolist(), strict=True))
