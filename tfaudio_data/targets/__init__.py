"""What a model is to learn: one kind of target a file. Only `lookup` needs TensorFlow."""
