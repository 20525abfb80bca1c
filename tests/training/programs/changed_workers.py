"""Two workers in step are killed, and three go on from their backup. Each writes down its rows and their speeds."""

import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import keras
import tensorflow as tf

import tfaudio_data as tad

path, folder = sys.argv[1], Path(sys.argv[2])


def work(rank, size, barrier, steps_to_live):
    log = (folder / f"{rank}-of-{size}").open("w", buffering=1)

    def note(index, speed, weight):
        print(
            json.dumps([in_step.epoch, [*zip(index[weight > 0].tolist(), speed[weight > 0].tolist(), strict=True)]]),
            file=log,
        )

    class Model(keras.Model):
        def call(self, batch):
            return batch

        def train_step(self, batch):
            tf.numpy_function(note, [batch[name] for name in ("index", "speed", "weight")], [])
            return {}

    class InStep(keras.callbacks.Callback):
        """As an exchange of gradients keeps them."""

        steps = 0

        def on_epoch_begin(self, epoch, logs=None):
            self.epoch = epoch

        def on_train_batch_end(self, batch, logs=None):
            barrier.wait(120)
            self.steps += 1
            if self.steps == steps_to_live:
                os.kill(os.getpid(), signal.SIGKILL)

    model, in_step = Model(), InStep()
    model.built = True
    model.compile(jit_compile=False)
    options = {"speeds": (0.9, 1.0, 1.1), "batch_size": 5 - size, "num_buckets": 1}
    pipeline = tad.Pipeline(tad.open_corpus(path), rank=rank, num_ranks=size, **options)
    backup = keras.callbacks.BackupAndRestore(str(folder / "backup"), save_freq=2, delete_checkpoint=False)
    model.fit(**pipeline.fit_args([in_step, backup], lambda batch: batch, allow_changes=True), epochs=3, verbose=0)


def run(size, steps_to_live):
    context = multiprocessing.get_context("fork")  # TensorFlow is imported, but has not run
    barrier = context.Barrier(size)
    workers = [context.Process(target=work, args=(rank, size, barrier, steps_to_live)) for rank in range(size)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return [worker.exitcode for worker in workers]


print(json.dumps([run(2, 8), run(3, None)]))
