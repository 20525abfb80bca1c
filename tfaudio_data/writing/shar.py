"""Lhotse Shar: for each shard its cuts, a tar of their audio and perhaps a tar of their features.

Lhotse wants a member to be named by its cut's id, so an id that is no safe path is percent-encoded in both.
"""

import gzip
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from .packed import Features, Packed, Shard
from .tar import Tar, json_bytes, safe_name

FILES = ("recording.{:06d}.tar", "cuts.{:06d}.jsonl.gz")
FEATURES_FILE = "features.{:06d}.tar"
CODEC = "flac"


def cut_of(utterance: Packed) -> dict[str, Any]:
    name, duration, channels = safe_name(utterance.id), utterance.duration, list(range(utterance.channels))
    extent = {"start": 0, "duration": duration, "channel": channels if len(channels) > 1 else 0}
    said = {
        key: value for key in ("text", "speaker", "language", "gender") if (value := utterance.string(key)) is not None
    }
    custom = {key: value for key, value in utterance.plain_fields().items() if key not in said}
    custom |= utterance.extras({"id": name} | said | custom)
    return {
        "id": name,
        **extent,
        "supervisions": [{"id": name, "recording_id": name, **extent, **said}] if said else [],
        "recording": {
            "id": name,
            "sources": [{"type": "shar", "channels": channels, "source": ""}],
            "sampling_rate": utterance.sample_rate,
            "num_samples": utterance.num_samples,
            "duration": duration,
            "channel_ids": channels,
        },
        **({"custom": custom} if custom else {}),
        "type": "MultiCut" if len(channels) > 1 else "MonoCut",
    }


def _described(features: Features, cut: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": features.name,
        "num_frames": features.values.shape[0],
        "num_features": features.values.shape[1],
        "frame_shift": features.frame_shift,
        "sampling_rate": cut["recording"]["sampling_rate"],
        "start": 0,
        "duration": cut["duration"],
        "storage_type": "shar",
        "storage_path": "",
        "storage_key": "",
        "recording_id": cut["id"],
        "channels": cut["channel"],
    }


def write(shard: Shard, utterances: Iterable[Packed]) -> None:
    with ExitStack() as stack:
        recordings = stack.enter_context(Tar(shard.files[0], shard.stamp))
        cuts = stack.enter_context(gzip.GzipFile("", "wb", 6, shard.files[1], mtime=0))
        arrays = stack.enter_context(Tar(shard.files[2])) if shard.has_features else None
        for utterance in utterances:
            cut = cut_of(utterance)
            recordings.put(f"{cut['id']}.{utterance.suffix}", utterance.audio)
            recordings.put(f"{cut['id']}.json", json_bytes(cut["recording"]))
            if arrays and utterance.features:
                cut["features"] = _described(utterance.features, cut)
                arrays.put(f"{cut['id']}.npy", utterance.features.npy())
                arrays.put(f"{cut['id']}.json", json_bytes(cut["features"]))
            cuts.write(json_bytes(cut) + b"\n")
