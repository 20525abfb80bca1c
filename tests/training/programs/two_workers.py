"""Runs the multi-worker example twice over, and prints what each worker's replicas were given."""

import json
import os
import runpy
import subprocess
import sys

example, corpus = sys.argv[1:]
if "TF_CONFIG" not in os.environ:
    cluster = {"worker": ["localhost:7001", "localhost:7002"]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in range(2)]
    workers = [
        subprocess.Popen([sys.executable, *sys.argv], env=os.environ | {"TF_CONFIG": config}, stdout=subprocess.PIPE)
        for config in configs
    ]
    print(json.dumps([worker.communicate()[0].decode() for worker in workers]))
else:
    sys.path.insert(0, os.path.dirname(example))
    sys.argv = [example, corpus, "--epochs", "3"]
    names = runpy.run_path(example)
    local = names["strategy"].experimental_local_results
    print([local(batch["index"])[0].numpy().tolist() for batch in names["train"].epoch(1)])
