"""What the load op knows of an utterance."""

import tensorflow as tf

# `Record` in native/record.h. The pipeline fills in those that are columns of the index.
FIELDS = (
    *("offset", "size", "inflated_size", "crc", "file_size", "file_mtime_ns"),
    *("start", "num_samples", "sample_rate", "channels", "channel"),
    *("up", "down", "length", "cache_offset"),
    *("codec", "stored_rate"),
)

Record = dict[str, tf.Tensor]


def op_inputs(paths: tf.Tensor, records: Record) -> tuple[tf.Tensor, tf.Tensor]:
    """The load op's first two inputs. The `pieces` of a record that has several byte ranges follow its path."""
    if "pieces" in records:
        paths = tf.strings.join([paths, records["pieces"]], separator="\0")
    return paths, tf.stack([records[name] for name in FIELDS], axis=1)
