"""Save the default front end as a graph of stock ops: logmel.py OUT."""

import argparse

import tensorflow as tf

import tfaudio_data as tad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", help="the SavedModel's folder")
front_end = tad.LogMel(80)

module = tf.Module()
module.serve = tf.function(
    lambda waveform: {"features": front_end(waveform)}, [tf.TensorSpec([None], tf.float32, "waveform")], autograph=False
)
tf.saved_model.save(module, parser.parse_args().out, signatures=module.serve)
