"""Starts a dispatcher and two workers as the manual says, and prints what came from them."""

import hashlib
import json
import os
import runpy
import subprocess
import sys
import time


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


example, path, *manual = sys.argv[1:]
dispatcher, worker, snippet = (text.replace("head:", "localhost:") for text in manual)
servers = [serve(dispatcher), *(serve(f"{worker} --host localhost") for _ in range(2))]
try:
    import snippets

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
