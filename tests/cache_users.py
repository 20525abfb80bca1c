"""Processes that use a file cache on command, and a small file system for it. Run as a script, it is one of them."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tfaudio_data import storage
from tfaudio_data.cache.files import cache as file_cache


def sha(path):
    with open(os.open(path, os.O_RDONLY | os.O_NOATIME), "rb") as file:  # the cache evicts by the access time
        return hashlib.sha256(file.read()).hexdigest()


def copies(folder):
    """The whole and the partial ones."""
    return [path for path in Path(folder).glob("files-*/*/*") if path.is_file()]


@contextmanager
def small_disk(folder, size_bytes, mode="rw"):
    """A tmpfs on `folder`, in the mount namespace of a process of its own, through which it is reached."""
    from builders import missing

    if not shutil.which("unshare"):
        missing("unshare")
    folder.mkdir()
    script = 'mount -t tmpfs -o "$1" small "$2" && echo mounted && read end'
    options = f"{mode},size={size_bytes}"
    command = ["unshare", "-m" if os.geteuid() == 0 else "-Urm", "sh", "-c", script, "sh", options, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        if not owner.stdout.readline():
            missing("a mount namespace")
        yield Path(f"/proc/{owner.pid}/root{folder}")


class User:
    def __init__(self, folder, **limits):
        command = [sys.executable, __file__, json.dumps([str(folder), limits])]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def send(self, command, path=""):
        print(json.dumps([command, str(path)]), file=self.process.stdin, flush=True)

    def answer(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, command, path=""):
        """Commands: "read" a file, "hold" it too, "stall" in the middle of its copy, "go on", and "release" all."""
        self.send(command, path)
        return self.answer()

    def kill(self):
        self.process.kill()
        self.process.communicate()


def serve(folder, limits):
    file_cache.STALL_SECONDS = limits.pop("stall_seconds", 60)
    storage.files.CHUNK_BYTES = 1 << 14
    cache, held, chunks, passes = file_cache.FileCache(folder, **limits), ExitStack(), storage.chunks, []

    def watched(path):
        passes.append(path)
        for number, chunk in enumerate(chunks(path)):
            if command == "stall" and number == 2:
                print('"stalled"', flush=True)
                sys.stdin.readline()
            yield chunk

    storage.chunks = watched
    for line in sys.stdin:
        command, path = json.loads(line)
        passes.clear()
        if command == "release":
            print(json.dumps(held.close()), flush=True)
            continue
        with ExitStack() as once, warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always")
            local = (held if command == "hold" else once).enter_context(cache.local(path))
            answer = {"path": local, "cached": local != path, "sha": sha(local), "copied": len(passes)}
        print(json.dumps(answer | {"told": " ".join(str(warning.message) for warning in told)}), flush=True)


if __name__ == "__main__":
    serve(*json.loads(sys.argv[1]))
