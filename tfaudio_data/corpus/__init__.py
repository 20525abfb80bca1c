"""A corpus and its index, without TensorFlow."""
