"""Train on all GPUs of a machine, or on two logical CPUs: train_mirrored.py CORPUS BACKUP_FOLDER.

If it is killed, the same command goes on from the last backup's step.
"""

import argparse

import keras
import tensorflow as tf
from small_classifier import LOSS, build_model

import tfaudio_data as tad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("backup")
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()

kind = "GPU" if tf.config.list_physical_devices("GPU") else "CPU"
if kind == "CPU":
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(tf.config.list_logical_devices(kind))

corpus = tad.open_corpus(args.corpus)
classes = tad.Classes.from_corpus(corpus)
train = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), features="logmel", labels=classes, num_buckets=4, batch_size=32)
with strategy.scope():
    model = build_model(len(classes))
    model.compile("adam", LOSS, weighted_metrics=["accuracy"], jit_compile=False)
backup = keras.callbacks.BackupAndRestore(args.backup, save_freq=100)
model.fit(**train.fit_args([backup]), epochs=args.epochs, verbose=2)
