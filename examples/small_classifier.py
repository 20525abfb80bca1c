"""The model that the examples of distributed training share."""

import keras
from keras import layers

LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def build_model(num_classes):
    features = keras.Input((None, 80), name="inputs")
    lengths = keras.Input((), dtype="int32", name="input_lengths")
    x = layers.Conv1D(32, 5, padding="same", activation="relu")(layers.LayerNormalization()(features))
    logits = layers.Dense(num_classes)(layers.GlobalMaxPooling1D()(x))
    return keras.Model({"inputs": features, "input_lengths": lengths}, logits)
