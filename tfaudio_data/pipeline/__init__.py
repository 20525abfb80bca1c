"""The tf.data pipeline, and its use with Keras."""
