"""What is decided before the first batch: buckets and the number of steps. No TensorFlow."""
