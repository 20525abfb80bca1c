"""Keras's `audio_dataset_from_directory`, on a Pipeline."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..augment.crop import FixedLength
from ..corpus.corpus import Corpus
from ..corpus.opening import open_corpus
from ..formats.folder import is_audio
from ..ops.library import traced
from ..pipeline.loader import Batch
from ..pipeline.pipeline import Pipeline
from .datasets import advancing
from .job import Job

_SUBSETS = ("training", "validation")


def _files_below(folder: str, follow_links: bool) -> list[str]:
    """In Keras's order, which its split and a list of labels go by. A `._` file is macOS's note on another."""
    return [
        os.path.join(root, name)
        for root, _, names in sorted(os.walk(folder, followlinks=follow_links))
        for name in sorted(names)
        if is_audio(Path(name)) and not name.startswith("._")
    ]


def _listed(directory: str, labels: Any, class_names: Any, follow_links: bool) -> tuple[list[str], Any, Any]:
    """The files, their labels and the classes' names."""
    if not os.path.isdir(directory):
        raise ValueError(f"directory must be a folder on this machine, but is {directory!r}. open_corpus takes URLs.")
    if isinstance(labels, str) and labels == "inferred":
        found = sorted(each.name for each in os.scandir(directory) if each.is_dir() and not each.name.startswith("."))
        names = found if class_names is None else list(class_names)
        if not set(names) <= set(found):
            raise ValueError(f"class_names must be among the folders {found!r}, but is {class_names!r}.")
        files = [_files_below(os.path.join(directory, name), follow_links) for name in names]
        numbers = np.repeat(np.arange(len(names)), [*map(len, files)])
        return [file for of_class in files for file in of_class], numbers, names
    if class_names is not None:
        raise ValueError('class_names goes only with labels="inferred". Leave one of them out.')
    paths = _files_below(os.path.join(directory, ""), follow_links)
    if labels is None:
        return paths, None, None
    if not isinstance(labels, list | tuple) or len(labels) != len(paths):
        raise ValueError(
            f'labels must be "inferred", None or a list with one for each of the {len(paths)} files in {directory}, '
            f"but is {labels!r:.80}."
        )
    return paths, labels, [str(label) for label in sorted(set(labels))]


def _in_mode(labels: Any, label_mode: str, class_names: list[str]) -> tf.Tensor:
    """For each file; as indices, if they are to be one-hot."""
    if label_mode == "binary" and len(class_names) != 2:
        raise ValueError(f'label_mode="binary" needs two classes, but they are {class_names!r}.')
    if label_mode == "categorical" and not set(labels) <= set(range(len(class_names))):
        raise ValueError(f'label_mode="categorical" needs labels from 0 without a gap, but they are {class_names!r}.')
    values = tf.constant(labels.astype(np.int32) if isinstance(labels, np.ndarray) else labels)
    return tf.cast(values, tf.float32)[:, None] if label_mode == "binary" else values


def _parts(count: int, share: Any, subset: Any, shuffle: bool, seed: int | None) -> list[np.ndarray]:
    """The files' numbers in each dataset that is asked for."""
    arguments.choice("subset", subset, (*_SUBSETS, "both", None))
    if bool(share) != bool(subset):
        raise ValueError(f"validation_split and subset go together, but are {share!r} and {subset!r}.")
    if share and not 0 < share < 1:
        raise ValueError(f"validation_split must be between 0 and 1, but is {share!r}.")
    if share and shuffle and seed is None:
        raise ValueError("A shuffled validation_split needs a seed, or the subsets of two calls would overlap.")
    order = np.random.RandomState(seed).permutation(count) if shuffle else np.arange(count)
    split = dict(zip(_SUBSETS, np.split(order, [count - int((share or 0) * count)]), strict=True))
    return [*split.values()] if subset == "both" else [split[subset or "training"]]


def _rate_of(corpora: Sequence[Corpus]) -> int:
    rates = np.unique(np.concatenate([corpus.sample_rates for corpus in corpora])).tolist()
    if len(rates) > 1:
        raise ValueError(f"The files have the rates {rates[:10]}, which one batch cannot mix. Pass sampling_rate.")
    return rates[0]


def _short_one_last(batches: tf.data.Dataset, batch_size: Any) -> tf.data.Dataset:
    """A Pipeline shuffles it among the others. Here it waits for a second of its kind, which never comes."""

    def is_short(batch: Batch) -> tf.Tensor:
        return tf.cast(tf.size(batch["index"]) < batch_size, tf.int64)

    as_they_are, wanted = traced(lambda _, window: window), traced(lambda short: 1 + short)
    return batches.group_by_window(traced(is_short), as_they_are, window_size_func=wanted)


def _dataset(
    pipeline: Pipeline, labels: tf.Tensor | None, one_hot: int | None, length: int | None, ragged: bool, batched: bool
) -> tf.data.Dataset:
    def element(audio: tf.Tensor, lengths: tf.Tensor, index: tf.Tensor) -> Any:
        if not batched:
            audio = audio[:lengths]
        # As in Keras, the spec leaves the channels open.
        audio = tf.compat.v1.placeholder_with_default(audio, [*[None] * batched, length, None])
        if ragged and batched:
            samples = tf.RaggedTensor.from_tensor(audio, lengths)
            audio = samples.with_values(tf.RaggedTensor.from_tensor(samples.values))
        elif ragged:
            audio = tf.RaggedTensor.from_tensor(audio)
        if labels is None:
            return audio
        return audio, tf.one_hot(tf.gather(labels, index), one_hot) if one_hot else tf.gather(labels, index)

    @traced
    def select(batch: Batch) -> Any:
        audio = batch["inputs"] if batch["inputs"].shape.rank == 3 else batch["inputs"][:, :, None]
        parts = audio, batch["input_lengths"], batch["index"]
        return element(*parts) if batched else parts

    job = Job(0)
    job.divide_among(1)
    batches = advancing(pipeline, job, lambda batches: _short_one_last(batches, pipeline.batch_size).map(select))
    if batched:
        return batches
    return batches.unbatch().map(traced(element)).apply(tf.data.experimental.assert_cardinality(len(pipeline.corpus)))


def audio_dataset_from_directory(
    directory: str | os.PathLike[str],
    labels: Any = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    batch_size: int | None = 32,
    sampling_rate: int | None = None,
    output_sequence_length: int | None = None,
    ragged: bool = False,
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    follow_links: bool = False,
    format: str = "tf",
    verbose: bool = True,
) -> Any:
    """What the Keras function gives for these arguments, from files in any codec. docs/keras.md has the differences."""
    arguments.choice("format", format, ("tf",))
    arguments.choice("label_mode", label_mode, ("int", "categorical", "binary", None))
    if ragged and output_sequence_length is not None:
        raise ValueError("Rows of output_sequence_length samples cannot be ragged. Leave one of the two out.")
    directory = os.path.abspath(directory)
    paths, numbers, names = _listed(directory, labels if label_mode else None, class_names, follow_links)
    values = None if numbers is None or label_mode is None else _in_mode(numbers, label_mode, names)
    parts = _parts(len(paths), validation_split, subset, shuffle, seed)
    if not all(map(len, parts)):
        raise ValueError(f"{directory} has {len(paths)} audio file(s) in its classes, which leaves a dataset empty.")
    if verbose:
        used = f", of which {' and '.join(str(len(part)) for part in parts)} are used" if subset else ""
        print(f"Found {len(paths)} files{f' belonging to {len(names)} classes' if names else ''}{used}.")
    corpora = [open_corpus({"id": (files := [paths[row] for row in part]), "audio": files}) for part in parts]
    rate = _rate_of(corpora) if sampling_rate is None else arguments.integer("sampling_rate", sampling_rate, 1)
    length = output_sequence_length and arguments.integer("output_sequence_length", output_sequence_length, 1)
    settings: dict[str, Any] = {
        "sample_rate": rate,
        "channel": "all" if any((corpus._index["channels"] > 1).any() for corpus in corpora) else None,
        "augment": [FixedLength(length / rate)] if length else [],
        "batch_size": 32 if batch_size is None else batch_size,
        "seed": np.random.randint(10**6) if seed is None else seed,
    }
    settings |= {"batch_seconds": 1e6, "num_buckets": 1, "rank": 0, "num_ranks": 1}
    datasets = []
    for corpus, part, shuffles in zip(corpora, parts, (shuffle, False), strict=False):
        own, one_hot = (
            None if values is None else tf.gather(values, part),
            len(names or ()) * (label_mode == "categorical"),
        )
        pipeline = Pipeline(corpus, shuffle=shuffles, **settings)
        datasets.append(_dataset(pipeline, own, one_hot, length, ragged, batch_size is not None))
        datasets[-1].class_names = names
    return tuple(datasets) if subset == "both" else datasets[0]
