"""A corpus of any size at little cost: spans of one WAV file in shards of 1,000, with an index made in the cache.

Each has an id, a file name and 60 characters of text.
"""

import dataclasses
import json
import os
from pathlib import Path

import numpy as np

RATE, TEXT_BYTES, SHARD_SIZE = 16000, 60, 1000


def make(manifest: Path, lengths: np.ndarray) -> None:
    """`open_corpus(manifest)` then gives utterances of so many samples."""
    import soundfile

    import tfaudio_data as tad
    from tfaudio_data.index import columns as layout
    from tfaudio_data.indexing.slot import Slot
    from tfaudio_data.indexing.sources import found_sources

    rng, size, longest = np.random.default_rng(0), len(lengths), int(lengths.max())
    manifest.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(manifest.with_name("recording.wav"), rng.uniform(-0.1, 0.1, longest), RATE)
    manifest.write_text(json.dumps({"audio_filepath": "recording.wav", "offset": 0, "text": "a"}))
    one, num_shards = tad.open_corpus(manifest, reindex=True)._index, -(-size // SHARD_SIZE)
    arrays = {name: np.broadcast_to(one[name][:1], size) for name in layout.COLUMNS}
    arrays |= {name: np.repeat(one[name], num_shards) for name in layout.SHARD_COLUMNS}
    for name in layout.STRINGS:
        arrays |= {name: one[name][:0], f"{name}_sizes": np.broadcast_to(np.int32(0), size)}
    for name in layout.SHARD_STRINGS:
        arrays |= {key: np.tile(one[key], num_shards) for key in (name, f"{name}_sizes")}
    arrays |= layout.pack_strings("root", [os.fsencode(f"{manifest.parent}/")] * num_shards)
    digits = (48 + np.arange(size)[:, None] // 10 ** np.arange(9, -1, -1) % 10).astype(np.uint8)
    names = np.tile(np.frombuffer(b"recording.wav", np.uint8), (size, 1))
    texts = rng.integers(97, 123, (size, TEXT_BYTES), np.uint8)
    for name, rows in {"id": digits, "name": names, "text": texts}.items():
        arrays |= {name: rows.ravel(), f"{name}_sizes": np.broadcast_to(np.int32(rows.shape[1]), size)}
    arrays["num_samples"] = lengths.astype(np.int32)
    arrays["start"] = rng.integers(0, longest + 1 - lengths)
    arrays["position"] = np.arange(size, dtype=np.int32) % SHARD_SIZE
    arrays["shard_size"] = np.bincount(np.arange(size) // SHARD_SIZE)
    arrays["fingerprint"] = rng.integers(0, 2**64, num_shards, np.uint64)
    with found_sources(manifest) as (sources, _):
        Slot(sources).get(lambda: dataclasses.replace(one, arrays=arrays), mapped=False, rebuild=True)
