"""A corpus as a plain dataset of undecoded records."""

import tensorflow as tf

from ..corpus.index import Index
from ..ops.library import traced
from ..ops.stored import read_stored
from .table import Strings, Table


def record_dataset(index: Index) -> tf.data.Dataset:
    table, texts = Table(index), Strings(index, "text")

    @traced
    def read(row: tf.Tensor) -> dict[str, tf.Tensor]:
        paths, records = table.locate(row[None])
        record = {name: values[0] for name, values in records.items()}
        return {
            "audio": read_stored(paths[0], record),
            "id": table.ids(row),
            "text": texts(row),
            "index": row,
            "start": tf.maximum(record["start"], 0),
            **{name: record[name] for name in ("num_samples", "sample_rate", "channel")},
        }

    return tf.data.Dataset.range(len(index)).map(read, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
