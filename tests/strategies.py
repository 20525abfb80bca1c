from functools import cache

import tensorflow as tf


@cache
def two_replicas():
    """One for the process: each MirroredStrategy numbers its collective ops from the start, and they would clash."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
