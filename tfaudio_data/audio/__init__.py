"""Encoded audio to samples, without TensorFlow."""
