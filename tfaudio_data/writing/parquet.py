"""Hugging Face Parquet: the columns `id`, `audio`, `text`, `speaker`, `duration` and `tfaudio_extras`.

Stored features are .npy files in the column `features`. All shards have the same columns, as `datasets` needs.
"""

import json
from collections.abc import Iterable
from typing import Any

from ..formats.parsing.fields import EXTRAS
from .packed import Packed, Shard
from .tar import safe_name

FILES = ("shard-{:06d}.parquet",)
CODEC = "flac"
GROUP_ROWS, GROUP_BYTES = 100, 1 << 26  # a row group is the unit of reading


def _row(utterance: Packed) -> dict[str, Any]:
    strings = {name: utterance.string(name) for name in ("id", "text", "speaker")}
    return {
        **strings,
        **utterance.extras(strings),
        "audio": {"bytes": utterance.audio, "path": f"{safe_name(utterance.id)}.{utterance.suffix}"},
        "duration": utterance.duration,
        "features": utterance.features.npy() if utterance.features else b"",
        "frame_shift": utterance.features and utterance.features.frame_shift,
    }


def write(shard: Shard, utterances: Iterable[Packed]) -> None:
    try:
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter
    except ImportError as error:
        raise ValueError(f"Writing Parquet needs pyarrow, from the extra [parquet] ({error}).") from None

    columns = {
        "id": pa.string(),
        "audio": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
        "text": pa.string(),
        "speaker": pa.string(),
        "duration": pa.float64(),
        **({"features": pa.binary(), "frame_shift": pa.float64()} if shard.has_features else {}),
        EXTRAS: pa.string(),
    }
    # Without a `sampling_rate`, `datasets` decodes each utterance at its own.
    schema = pa.schema(columns, {"huggingface": json.dumps({"info": {"features": {"audio": {"_type": "Audio"}}}})})
    # Plain, uncompressed pages can be read in place.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": ["id", "duration"]}
    with ParquetWriter(shard.files[0], schema, **options) as writer:
        writer.add_key_value_metadata({"tfaudio_stamp": shard.stamp})
        rows, size = [], 0
        for utterance in utterances:
            rows.append(_row(utterance))
            size += len(utterance.audio) + len(rows[-1]["features"])
            if len(rows) == GROUP_ROWS or size >= GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(rows, schema))
                rows, size = [], 0
        if rows:
            writer.write_table(pa.Table.from_pylist(rows, schema))
