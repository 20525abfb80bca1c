"""WebDataset: a tar with KEY.flac, KEY.txt, KEY.json and perhaps KEY.features.npy and KEY.FIELD.flac.

A key ends at the first dot of a name, and equal keys in a row are one sample. So an id with a dot is
percent-encoded, and one that repeats gets a number. KEY.json has the id itself.
"""

from collections.abc import Iterable

from .packed import Packed, Shard
from .tar import Names, Tar, json_bytes, safe_name

FILES = ("shard-{:06d}.tar",)
CODEC = "flac"


def write(shard: Shard, utterances: Iterable[Packed]) -> None:
    keys = Names()
    with Tar(shard.files[0], shard.stamp) as tar:
        for utterance in utterances:
            key = keys.take(safe_name(utterance.id, dots=False))
            text, speaker = utterance.string("text"), utterance.string("speaker")
            fields = ({} if speaker is None else {"speaker": speaker}) | utterance.plain_fields()
            fields |= utterance.extras({"id": key, "text": text} | fields)
            tar.put(f"{key}.{utterance.suffix}", utterance.audio)
            for name, audio in utterance.audio_fields.items():
                tar.put(f"{key}.{name}.{audio.suffix}", audio.audio)
            if text is not None:
                tar.put(f"{key}.txt", text.encode())
            if utterance.features:
                tar.put(f"{key}.features.npy", utterance.features.npy())
                fields["frame_shift"] = utterance.features.frame_shift
            tar.put(f"{key}.json", json_bytes({"id": utterance.string("id")} | fields))
