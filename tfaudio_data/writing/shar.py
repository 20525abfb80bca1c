"""Lhotse Shar: for each shard its cuts, a tar of their audio and perhaps one of their features and of each audio field.

Lhotse wants a member to be named by its cut's id, so an id that is no safe path is percent-encoded in both, and
one that repeats gets a number.
"""

import gzip
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from .packed import Features, Packed, Shard
from .tar import Names, Tar, json_bytes, safe_name

FILES = ("recording.{:06d}.tar", "cuts.{:06d}.jsonl.gz")
CODEC = "flac"


def files(has_features: bool, audio_fields: Sequence[str]) -> tuple[str, ...]:
    return *FILES, *(f"{name}.{{:06d}}.tar" for name in ["features"] * has_features + [*audio_fields])


def cut_of(utterance: Packed, name: str = "") -> dict[str, Any]:
    name, duration, channels = name or safe_name(utterance.id), utterance.duration, list(range(utterance.channels))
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


def _put_audio(tar: Tar, name: str, audio: Packed | None) -> dict[str, Any] | None:
    """Gives its description. Lhotse wants two members for each cut, also where there is none."""
    recording = audio and cut_of(audio)["recording"] | {"id": name}
    tar.put(f"{name}.{audio.suffix if audio else 'nodata'}", audio.audio if audio else b"")
    tar.put(f"{name}.{'json' if audio else 'nometa'}", json_bytes(recording) if audio else b"")
    return recording


def write(shard: Shard, utterances: Iterable[Packed]) -> None:
    with ExitStack() as stack:
        recordings = stack.enter_context(Tar(shard.files[0], shard.stamp))
        cuts = stack.enter_context(gzip.GzipFile("", "wb", 6, shard.files[1], mtime=0))
        arrays = stack.enter_context(Tar(shard.files[2])) if shard.has_features else None
        further = {
            name: stack.enter_context(Tar(file))
            for name, file in zip(shard.audio_fields, shard.files[2 + shard.has_features :], strict=True)
        }
        names = Names()
        for utterance in utterances:
            cut = cut_of(utterance, names.take(safe_name(utterance.id)))
            _put_audio(recordings, cut["id"], utterance)
            for name, tar in further.items():
                if recording := _put_audio(tar, cut["id"], utterance.audio_fields.get(name)):
                    cut.setdefault("custom", {})[name] = recording
            if arrays and utterance.features:
                cut["features"] = _described(utterance.features, cut)
                arrays.put(f"{cut['id']}.npy", utterance.features.npy())
                arrays.put(f"{cut['id']}.json", json_bytes(cut["features"]))
            cuts.write(json_bytes(cut) + b"\n")
