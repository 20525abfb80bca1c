"""Starts a dispatcher and two workers as the manual says, and prints what came from them."""

import hashlib
import json
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path


def serve(command):
    words = [sys.executable, "-m", "tfaudio_data", *command.split()[1:]]
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)


def digest(batch):
    return hashlib.sha1(b"".join(batch[name].tobytes() for name in sorted(batch))).hexdigest()


def digests(dataset):
    return [digest(batch) for batch in dataset.as_numpy_iterator()]


def bytes_read(process):
    with open(f"/proc/{process.pid}/io") as file:
        return int(file.readline().split()[1])


def with_every_target(folder):
    """Windows of stereo recordings, each with a mono partner."""
    for name, channels in (("noisy", 2), ("clean", 1)):
        (folder / name).mkdir()
        for i in range(5):
            (folder / name / f"u{i}.flac").write_bytes(encode(signal(9600, channels, i), codec="flac"))
    corpus = tad.open_corpus(folder / "noisy", join={"clean": folder / "clean"}).with_fields(
        score=range(5), states=[list(range(60))] * 5, events=[[(0.1, 0.2 + i / 20, "ab"[i % 2])] for i in range(5)]
    )
    labels = {
        "tags": tad.MultiHot(["a", "b"], field="events"),
        "score": tad.Floats(field="score"),
        "frames": tad.FrameLabels(["a", "b"]),
        "clean": tad.Audio("clean"),
    }
    states = tad.Integers(60, field="states", hop_seconds=0.01)
    common = {"channel": "all", "speeds": (0.9, 1.1), "features": "logmel", "batch_size": 2}
    mixed = [tad.RandomCrop(0.2, short="pad"), tad.TimeShift(0.02), tad.Mixup(1)]
    return [
        tad.Pipeline(corpus.windows(0.25), labels=labels, augment=mixed, **common),
        tad.Pipeline(corpus.windows(0.25), labels=states, augment=[tad.TimeStretch(0.9, 1.1)], **common),
    ]


example, path, *manual = sys.argv[1:]
dispatcher, worker, snippet = (text.replace("head:", "localhost:") for text in manual)
servers = [serve(dispatcher), *(serve(f"{worker} --host localhost") for _ in range(2))]
try:
    import snippets
    from builders import encode, signal

    import tfaudio_data as tad

    options = {"speeds": (0.9, 1.0, 1.1), "augment": [tad.Gain(-6, 6), tad.SpecAugment()], "features": "logmel"}
    pipeline = tad.Pipeline(tad.open_corpus(path), batch_size=2, num_buckets=3, **options)
    results = {"local": digests(pipeline.epoch(1))}
    for worker in servers[1:]:
        assert any("ready" in line for line in worker.stdout)

    def served(**options):
        return pipeline.epoch(1, service="localhost:5050", **options)

    before = [bytes_read(server) for server in servers[1:]]
    results["served"] = [(digest(batch), time.sleep(0.02))[0] for batch in served().as_numpy_iterator()]
    results["bytes read"] = [bytes_read(server) - start for server, start in zip(servers[1:], before, strict=True)]
    results["resumed"] = digests(served(start_step=70))
    results["targets"] = []
    for each in with_every_target(Path(path).parent):
        start = sum(map(bytes_read, servers[1:]))
        remote = digests(each.epoch(1, service="localhost:5050"))
        results["targets"].append([remote, digests(each.epoch(1)), sum(map(bytes_read, servers[1:])) - start])

    sys.path.insert(0, os.path.dirname(example))
    sys.argv = [example, path, "localhost:5050", "--epochs", "2"]
    names = runpy.run_path(example)
    results["fit steps"] = [int(names["model"].optimizer.iterations.numpy()), 2 * names["train"].steps_per_epoch]

    os.chdir(os.path.dirname(path))
    snippets.write_data(".")
    exec(snippet, snippets.names())

    results["killed"] = []
    for batch in served().as_numpy_iterator():
        results["killed"].append(digest(batch))
        if len(results["killed"]) <= 20:
            time.sleep(0.1)  # so that both workers hold batches
        if len(results["killed"]) == 20:
            servers[1].kill()
    results["after"] = digests(served())
    print(json.dumps(results))
finally:
    for server in servers:
        server.kill()
