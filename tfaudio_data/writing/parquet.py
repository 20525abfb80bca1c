"""Hugging Face Parquet: the columns `id`, `audio`, `text`, `speaker`, `duration` and `tfaudio_extras`.

Stored features are .npy files in the column `features`, and each audio field has a column.
All shards have the same columns, as `datasets` needs.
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


def _audio(utterance: Packed) -> dict[str, Any]:
    return {"bytes": utterance.audio, "path": f"{safe_name(utterance.id)}.{utterance.suffix}"}


def _row(utterance: Packed) -> dict[str, Any]:
    strings = {name: utterance.string(name) for name in ("id", "text", "speaker")}
    return {
        **strings,
        **utterance.extras(strings),
        **{name: _audio(each) for name, each in {"audio": utterance, **utterance.audio_fields}.items()},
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

    audio = {name: {"_type": "Audio"} for name in ("audio", *shard.audio_fields)}
    columns = {
        "id": pa.string(),
        **dict.fromkeys(audio, pa.struct({"bytes": pa.binary(), "path": pa.string()})),
        "text": pa.string(),
        "speaker": pa.string(),
        "duration": pa.float64(),
        **({"features": pa.binary(), "frame_shift": pa.float64()} if shard.has_features else {}),
        EXTRAS: pa.string(),
    }
    # Without a `sampling_rate`, `datasets` decodes each utterance at its own.
    schema = pa.schema(columns, {"huggingface": json.dumps({"info": {"features": audio}})})
    # Plain, uncompressed pages can be read in place.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": ["id", "duration"]}
    with ParquetWriter(shard.files[0], schema, **options) as writer:
        writer.add_key_value_metadata({"tfaudio_stamp": shard.stamp})
        rows, size = [], 0
        for utterance in utterances:
            rows.append(_row(utterance))
            size += len(rows[-1]["features"]) + sum(len(rows[-1][name]["bytes"]) for name in audio if name in rows[-1])
            if len(rows) == GROUP_ROWS or size >= GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(rows, schema))
                rows, size = [], 0
        if rows:
            writer.write_table(pa.Table.from_pylist(rows, schema))
