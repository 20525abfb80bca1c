"""RETURNN's OggZip: NAME.zip with the listing NAME.txt, and the audio stored under NAME/ by position.

RETURNN's parser takes no booleans, no exponents and no missing text.
"""

import zipfile
from collections.abc import Iterable
from typing import Any

from .packed import Packed, Shard

FILES = ("shard-{:06d}.ogg.zip",)
CODEC = "ogg"


def _holds(value: Any) -> bool:
    return isinstance(value, str) or (type(value) is int and 0 <= value < 2**31)


def _line(utterance: Packed, files: dict[str, str]) -> str:
    written = utterance.plain_fields(_holds) | {
        "id": utterance.string("id"),
        "text": utterance.string("text") or "",
        "speaker": utterance.string("speaker"),
    }
    renamed = {"id": "seq_name", "speaker": "speaker_name"}
    row = {renamed.get(name, name): value for name, value in written.items() if value is not None}
    row |= files | utterance.extras(written)
    shift = f", 'frame_shift': {utterance.features.frame_shift:.12f}" if utterance.features else ""
    return f"{repr(row)[:-1]}{shift}, 'duration': {utterance.duration:.7f}}},\n"


def write(shard: Shard, utterances: Iterable[Packed]) -> None:
    name, lines = shard.name.removesuffix(".zip"), []

    def put(member: str, data: bytes, method: int = zipfile.ZIP_STORED) -> None:
        info = zipfile.ZipInfo(member)
        info.external_attr = 0o644 << 16
        archive.writestr(info, data, method)

    with zipfile.ZipFile(shard.files[0], "w") as archive:
        archive.comment = shard.stamp.encode()
        for position, utterance in enumerate(utterances):
            files = {"file": f"{position:06d}.{utterance.suffix}"}
            put(f"{name}/{files['file']}", utterance.audio)
            if utterance.features:
                files["features_file"] = f"{position:06d}.npy"
                put(f"{name}/{files['features_file']}", utterance.features.npy())
            lines.append(_line(utterance, files))
        put(f"{name}.txt", f"[\n{''.join(lines)}]\n".encode(), zipfile.ZIP_DEFLATED)
