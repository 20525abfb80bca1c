"""Train on several machines: run `train_multi_worker.py CORPUS` on each, with its TF_CONFIG.

Keras's `fit` does not run under MultiWorkerMirroredStrategy, so this is a loop of its own.
"""

import argparse

import keras
import tensorflow as tf
from small_classifier import build_model

import tfaudio_data as tad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()

strategy = tf.distribute.MultiWorkerMirroredStrategy()
corpus = tad.open_corpus(args.corpus)
classes = tad.Classes.from_corpus(corpus)
train = tad.DistributedPipeline(
    strategy, corpus, speeds=(0.9, 1.0, 1.1), features="logmel", labels=classes, num_buckets=4, batch_size=32
)
with strategy.scope():
    model = build_model(len(classes))
    optimizer = keras.optimizers.Adam()
    optimizer.build(model.trainable_variables)


def replica_step(batch):
    # Batches differ in size, so the mean is over the rows of all replicas.
    rows = tf.distribute.get_replica_context().all_reduce("sum", tf.reduce_sum(batch["weight"]))
    with tf.GradientTape() as tape:
        logits = model({name: batch[name] for name in ("inputs", "input_lengths")}, training=True)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["labels"], logits) * batch["weight"]
        loss = tf.reduce_sum(losses) / tf.maximum(rows, 1)
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    return tf.stack([tf.reduce_sum(losses), tf.reduce_sum(batch["weight"])])


@tf.function
def step(batches):
    return strategy.reduce("sum", strategy.run(replica_step, (next(batches),)), axis=None)


for epoch in range(args.epochs):
    batches = iter(train.epoch(epoch))
    loss, rows = sum(step(batches) for _ in range(train.steps_per_epoch)).numpy()
    print(f"epoch {epoch}: {rows:.0f} utterances, loss {loss / rows:.4f}")
