"""The tutorials' kind of input pipeline, in stock ops: a parallel map over files, batching and prefetching."""

from pathlib import Path

import keras
import tensorflow as tf

ALPHABET = "abcdefghijklmnopqrstuvwxyz'?! "


def clips(folder: Path) -> tf.data.Dataset:
    batches = keras.utils.audio_dataset_from_directory(
        folder, batch_size=64, output_sequence_length=16000, seed=0, verbose=False
    )
    return batches.map(
        lambda audio, labels: (tf.abs(tf.signal.stft(audio[..., 0], 255, 128)), labels), tf.data.AUTOTUNE
    ).prefetch(tf.data.AUTOTUNE)


def roots(path: tf.Tensor, sizes: tuple[int, int, int]) -> tf.Tensor:
    values = tf.abs(tf.signal.stft(tf.audio.decode_wav(tf.io.read_file(path)).audio[:, 0], *sizes)) ** 0.5
    mean, variance = tf.nn.moments(values, [1], keepdims=True)
    return (values - mean) / (tf.sqrt(variance) + 1e-10)


def sentences(folder: Path, sizes: tuple[int, int, int], cached: bool = False) -> tf.data.Dataset:
    rows = [line.split("|") for line in (folder / "metadata.csv").read_text().splitlines()]
    paths, texts = [f"{folder}/wavs/{row[0]}.wav" for row in rows], [row[2] for row in rows]
    letters = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer([*ALPHABET], range(1, len(ALPHABET) + 1)), 0
    )
    examples = tf.data.Dataset.from_tensor_slices((paths, texts)).map(
        lambda path, text: (roots(path, sizes), letters[tf.strings.bytes_split(tf.strings.lower(text))]),
        tf.data.AUTOTUNE,
    )
    return (examples.cache() if cached else examples).padded_batch(32).prefetch(tf.data.AUTOTUNE)
