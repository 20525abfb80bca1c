"""Train a classifier on the texts as classes, in plain JAX and on all its devices: jax_loop.py CORPUS.

Without GPUs, set JAX_NUM_CPU_DEVICES=4 to see the batches divided.
"""

import argparse

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import tfaudio_data as tad

BINS, UNITS = 40, 64

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()

tad.keep_off_gpu()
corpus = tad.open_corpus(args.corpus)
classes = tad.Classes.from_corpus(corpus)
# JAX compiles once for each shape, and each device needs the same number of rows.
shapes = {"fixed_shapes": True, "num_buckets": 2, "batch_size": 32, "rows_multiple_of": jax.device_count()}
train = tad.Pipeline(corpus, features=tad.LogMel(BINS, normalize="utterance"), labels=classes, **shapes)


def mean_loss(weights, batch):
    hidden = jax.nn.relu(jax.lax.conv(batch["inputs"].mT, weights["filters"], (2,), "SAME"))
    inside = 2 * jnp.arange(hidden.shape[2]) < batch["input_lengths"][:, None, None]
    scores = jax.nn.log_softmax((hidden * inside).max(axis=2) @ weights["classes"])
    losses = -(scores * jax.nn.one_hot(batch["labels"], len(classes))).sum(axis=1)
    return losses @ batch["weight"] / jnp.maximum(batch["weight"].sum(), 1)  # filler rows have the weight 0


@jax.jit
def step(weights, batch):
    loss, gradients = jax.value_and_grad(mean_loss)(weights, batch)
    return jax.tree.map(lambda weight, gradient: weight - 0.05 * gradient, weights, gradients), loss


mesh = Mesh(jax.devices(), "rows")
filters = 0.05 * jax.random.normal(jax.random.key(0), (UNITS, BINS, 9))
weights = {"filters": filters, "classes": jnp.zeros((UNITS, len(classes)))}
weights = jax.device_put(weights, NamedSharding(mesh, PartitionSpec()))
for epoch in range(args.epochs):
    losses = []
    for arrays in train.batches(epoch):
        batch = jax.device_put(arrays, NamedSharding(mesh, PartitionSpec("rows")))
        weights, loss = step(weights, batch)
        losses.append(loss)
    print(f"epoch {epoch}: {len(batch['inputs'].devices())} device(s), loss {sum(losses) / len(losses):.4f}")
