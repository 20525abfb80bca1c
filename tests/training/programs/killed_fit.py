"""Trains with backups every 4 steps, prints each batch's rows, and is killed after so many steps."""

import os
import signal
import sys

import keras
import numpy as np
import tensorflow as tf

import tfaudio_data as tad

path, folder, steps_to_live = sys.argv[1:]


class Model(keras.Model):
    def __init__(self):
        super().__init__()
        self.total = self.add_weight(shape=(), initializer="zeros", trainable=False)
        self.built = True

    def call(self, index):
        return index

    def train_step(self, index):
        self.total.assign_add(tf.cast(tf.reduce_sum(index), tf.float32))
        return {"first": index[0]}


class Log(keras.callbacks.Callback):
    steps = 0

    def on_epoch_begin(self, epoch, logs=None):
        self.epoch = epoch

    def on_train_batch_end(self, batch, logs=None):
        print("step", self.epoch, int(logs["first"]), flush=True)
        self.steps += 1
        if self.steps == int(steps_to_live):
            os.kill(os.getpid(), signal.SIGKILL)


model = Model()
model.compile(jit_compile=False)
pipeline = tad.Pipeline(tad.open_corpus(path), batch_size=3, num_buckets=1)
backup = keras.callbacks.BackupAndRestore(folder, save_freq=4)
model.fit(**pipeline.fit_args([backup, Log()], lambda batch: batch["index"]), epochs=3, verbose=0)
print("total", np.float32(model.total))
