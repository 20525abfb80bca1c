import numpy as np
import tensorflow as tf

from tfaudio_data.ops.keys import epoch_keys, fold


def test_fold_is_splitmix64_also_under_xla():
    """The generator's first output for the seeds 0 and 1234567."""
    seeds = tf.constant([0, 1234567], tf.uint64)
    for function in (fold, tf.function(fold, jit_compile=True)):
        assert function(seeds, 0).numpy().tolist() == [0xE220A8397B1DCDAF, 6457827717110365317]


def test_no_two_seeds_epochs_or_purposes_share_a_key():
    keys = np.array([epoch_keys(seed, epoch) for seed in range(-4, 8) for epoch in range(12)])
    assert len(np.unique(keys)) == keys.size
