"""A corpus as a plain dataset of undecoded records."""

import os

import numpy as np
import tensorflow as tf

from .. import storage
from ..audio.codecs import Codec
from ..audio.limits import AudioError
from ..audio.record import encoded_file
from ..corpus.downloads import has_remote_files
from ..index.index import Index
from ..indexing.copies import copies_of
from ..ops.library import traced
from ..ops.record import Record
from ..ops.row_decoders import call_in_python
from ..ops.stored import read_stored
from .restoring import Copies
from .table import Strings, Table


def _encoded(path: bytes, record: dict[str, int], pieces: bytes) -> np.ndarray:
    try:
        return np.array(b"" if record["codec"] == Codec.NONE else encoded_file(path, record, pieces), object)
    except AudioError as error:
        raise tf.errors.InvalidArgumentError(None, None, f"{os.fsdecode(path)}: an utterance {error}.") from None


def record_dataset(index: Index) -> tf.data.Dataset:
    copies = Copies(copies_of(index))
    # Stock ops read one range of a local file. Raw samples need a header too, so Python reads those.
    is_remote = has_remote_files(index)
    in_python = is_remote or (index["codec"] >= Codec.PCM_INT16).any() or index["pieces"].size
    table, texts = Table(index), Strings(index, "text")

    def audio(path: tf.Tensor, record: Record) -> tf.Tensor:
        if in_python:
            return tf.ensure_shape(call_in_python(_encoded, path, record, tf.string), [])
        return read_stored(path, record)

    @traced
    def read(row: tf.Tensor) -> dict[str, tf.Tensor]:
        paths, records = table.locate(row[None])
        if index.copies:
            with tf.control_dependencies([copies.restore(paths, records["file_size"])]):
                paths = tf.identity(paths)
        record = {name: values[0] for name, values in records.items()}
        return {
            "audio": audio(paths[0], record),
            "id": table.ids(row),
            "text": texts(row),
            "index": row,
            "start": tf.maximum(record["start"], 0),
            **{name: record[name] for name in ("num_samples", "sample_rate", "channel")},
        }

    calls = storage.REQUESTS if is_remote else tf.data.AUTOTUNE
    dataset = tf.data.Dataset.range(len(index)).map(read, num_parallel_calls=calls, deterministic=True)
    if is_remote:  # each call waits in a thread
        options = tf.data.Options()
        options.threading.private_threadpool_size = calls
        dataset = dataset.with_options(options)
    dataset._tfaudio_source = copies
    return dataset
