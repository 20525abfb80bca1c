"""RETURNN's HDF, with contiguous datasets.

With the codec "wav", `inputs` is [samples, channels]: int16, or float32 where that would spoil an utterance. The
attribute `sample_rate` is its rate. With any other codec,
or where a shard mixes rates or channel counts, it is the bytes of one encoded file per utterance.
The targets `orth` and `speaker_name` are UTF-8 bytes for RETURNN; we read both from `tfaudio_extras`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..audio.containers import parse_wav
from ..formats.parsing.fields import EXTRAS
from .packed import Packed, Shard
from .spool import Spool, Spooled

FILES = ("shard-{:06d}.hdf",)
CODEC = "wav"


def _fill(group: Any, name: str, parts: Iterable[np.ndarray], shape: tuple[int, ...], dtype: str) -> None:
    dataset, start = group.create_dataset(name, shape, dtype), 0
    for part in parts:
        dataset[start : start + len(part)] = part
        start += len(part)


def _samples(part: Spooled, dtype: str) -> np.ndarray:
    wav = parse_wav(part.read().data)
    samples = np.frombuffer(wav.payload, "<i2" if wav.width == 2 else "<f4").reshape(-1, wav.channels)
    return samples if samples.dtype == dtype else samples / np.float32(2**15)


def _write_inputs(file: Any, utterances: list[Packed], audio: list[Spooled], codec: str) -> list[int]:
    layouts = {(utterance.sample_rate, utterance.channels) for utterance in utterances}
    if codec != "wav" or len(layouts) != 1:
        lengths = [part.shape[0] for part in audio]
        _fill(file, "inputs", (part.read()[:, None] for part in audio), (sum(lengths), 1), "u1")
        file.attrs["inputPattSize"] = 1
        return lengths
    ((rate, channels),) = layouts
    lengths = [utterance.num_samples for utterance in utterances]
    dtype = "<i2" if all(parse_wav(part.read().data).width == 2 for part in audio) else "<f4"
    _fill(file, "inputs", (_samples(part, dtype) for part in audio), (sum(lengths), channels), dtype)
    file.attrs.update(inputPattSize=channels, sample_rate=rate)
    return lengths


def _write_targets(
    file: Any, utterances: list[Packed], features: list[Spooled], frame_shift: float
) -> dict[str, list[int]]:
    data, sizes, labels = (file.create_group(f"targets/{name}") for name in ("data", "size", "labels"))
    lengths = {}
    for key, name in (("orth", "text"), ("speaker_name", "speaker")):
        strings = [(utterance.string(name) or "").encode() for utterance in utterances]
        data[key], sizes.attrs[key] = np.frombuffer(b"".join(strings), np.uint8), [256, 1]
        lengths[key] = list(map(len, strings))
    if features:
        bins, lengths["features"] = features[0].shape[1], [part.shape[0] for part in features]
        _fill(data, "features", (part.read() for part in features), (sum(lengths["features"]), bins), "<f4")
        sizes.attrs["features"] = [bins, 2]
        data["features"].attrs["frame_shift"] = frame_shift
    for key in lengths:
        labels[key] = np.array([b"dummy-label"])
    return lengths


def write(shard: Shard, utterances: Iterable[Packed]) -> None:
    import h5py

    # A contiguous dataset needs its size first.
    spool, rows, audio, features, frame_shift = Spool(shard.folder), [], [], [], 0.0
    for utterance in utterances:
        audio.append(spool.put(np.frombuffer(utterance.audio, np.uint8)))
        if utterance.features:
            features.append(spool.put(utterance.features.values))
            frame_shift = utterance.features.frame_shift
        rows.append(utterance._replace(audio=b"", features=None))

    with h5py.File(shard.files[0], "w") as file:
        file.attrs["tfaudio_stamp"] = np.bytes_(shard.stamp)
        file.attrs["numSeqs"] = len(rows)
        columns = [_write_inputs(file, rows, audio, shard.codec)]
        columns += [lengths for _, lengths in sorted(_write_targets(file, rows, features, frame_shift).items())]
        file["seqLengths"] = np.array(columns, np.int32).T
        tags = [row.string("id") for row in rows]
        extras = [row.extras({"id": tag}).get(EXTRAS, "{}") for row, tag in zip(rows, tags, strict=True)]
        for name, strings in (("seqTags", tags), (EXTRAS, extras)):
            file.create_dataset(name, data=np.array(strings, object), dtype=h5py.string_dtype())
