"""Streams tar shards with WebDataset and with Hugging Face's `datasets`: peers.py STEP_SECONDS WORKERS URL...

It waits for a line, and then prints for each the seconds that an epoch takes beside the model's steps.
"""

import io
import os
import sys
import time

os.environ |= {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}

import datasets
import soundfile
import torch
import webdataset

SHUFFLE_ROWS = 100


def decoded(sample: dict) -> torch.Tensor:
    audio = sample.get("flac") or sample["ogg"]
    return torch.from_numpy(
        soundfile.read(io.BytesIO(audio if isinstance(audio, bytes) else audio["bytes"]), dtype="float32")[0]
    )


def padded(samples: list[dict]) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence(list(map(decoded, samples)), batch_first=True)


def with_webdataset(urls: list[str]) -> torch.utils.data.IterableDataset:
    return webdataset.WebDataset(urls, shardshuffle=len(urls)).shuffle(SHUFFLE_ROWS)


def with_datasets(urls: list[str]) -> torch.utils.data.IterableDataset:
    features = datasets.Features({codec: datasets.Value("binary") for codec in ("flac", "ogg")})
    rows = datasets.load_dataset("webdataset", data_files=urls, split="train", streaming=True, features=features)
    return rows.shuffle(seed=0, buffer_size=SHUFFLE_ROWS)


if __name__ == "__main__":
    step_seconds, workers, *urls = sys.argv[1:]
    print("ready", flush=True)
    batch_size, num_rows = map(int, sys.stdin.readline().split())
    for stream in (with_webdataset, with_datasets):
        loader = torch.utils.data.DataLoader(stream(urls), batch_size, num_workers=int(workers), collate_fn=padded)
        started, rows = time.perf_counter(), 0
        for batch in loader:
            rows += len(batch)
            time.sleep(float(step_seconds))
        assert rows == num_rows
        print(time.perf_counter() - started, flush=True)
