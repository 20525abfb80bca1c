"""What a pipeline's batches will be, from the code that makes them but without reading audio."""

from typing import Any

import numpy as np
import tensorflow as tf

from ..order.material import CHUNK
from .assembly import Assembly


def plan(parts: Assembly, epoch: int, replicas: int) -> dict[str, np.ndarray]:
    schedule = parts.schedule
    references, sizes, buckets = schedule.tasks.of_epoch(epoch, replicas)
    outlines, samples = [], []
    with tf.device("/CPU:0"):
        last_bucket = tf.constant(len(schedule.buckets.boundaries) - 1)
        for start in range(0, len(references), 4 * CHUNK):
            rows = schedule.rows_of(np.int64(epoch), tf.constant(references[start : start + 4 * CHUNK]), last_bucket)
            outlines.append(parts.loader.outline(rows))
            samples.append(rows.lengths)
    columns = {name: np.concatenate([outline[name] for outline in outlines]) for name in outlines[0]}
    if parts.settings.content.features is None and not parts.steps.exact_length(schedule.lengths.sample_rate):
        # The silence in a row of weight 0 is no longer than its own batch is wide.
        widths = np.maximum.reduceat(np.concatenate(samples), np.cumsum(sizes) - sizes).clip(min=1)
        widths = schedule.buckets.boundaries[buckets] if schedule.batching.fixed_shapes else widths
        np.minimum(columns["input_lengths"], widths.astype(np.int32).repeat(sizes), out=columns["input_lengths"])
    steps = np.arange(len(sizes)).repeat(sizes)
    return {"step": steps, "bucket": (buckets // schedule.buckets.divisions)[steps], **columns}


def _plain(values: tf.Tensor) -> list[Any]:
    return [
        value.decode(errors="surrogatepass") if isinstance(value, bytes) else value for value in values.numpy().tolist()
    ]


def explain(parts: Assembly, epoch: int, step: int) -> list[dict[str, Any]]:
    schedule, index = parts.schedule, parts.schedule.references.index
    references, sizes, buckets = schedule.tasks.of_epoch(epoch)
    references = references[sizes[:step].sum() :][: sizes[step]]
    with tf.device("/CPU:0"):
        rows = schedule.rows_of(np.int64(epoch), tf.constant(references), tf.constant(buckets[step]))
        columns = {name: _plain(values) for name, values in parts.loader.outline(rows).items()}
        drawn = {
            name: {key: _plain(values) for key, values in draws.items()}
            for name, draws in parts.loader.explain(rows).items()
        }
    real = rows.rows.numpy()[references >= 0]
    starts, rates = index["start"][real].clip(min=0), index["sample_rate"][real]
    spans = zip((starts / rates).tolist(), ((starts + index["num_samples"][real]) / rates).tolist(), strict=True)
    return [
        {"id": name, "file": index.place(path), "span": span}
        | {key: values[row] for key, values in columns.items()}
        | {"augment": {name: {key: values[row] for key, values in draws.items()} for name, draws in drawn.items()}}
        for row, (name, path, span) in enumerate(zip(index.strings("id", real), index.paths(real), spans, strict=True))
    ]
