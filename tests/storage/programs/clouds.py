"""Reads and writes s3://, gs:// and hf:// at servers of its own, and feeds a service from one: clouds.py FOLDER.

It refuses to run where there is any network but loopback.
"""

# ruff: noqa: E402

import hashlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("It needs a network namespace that has only loopback.")

folder = Path(sys.argv[1])
for name in [
    name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "HF_", "FSSPEC_")) or "proxy" in name.lower()
]:
    del os.environ[name]
os.environ |= {
    "HOME": str(folder),
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9000",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TFAUDIO_DATA_CACHE": str(folder / "cache"),
}
sys.path.insert(0, str(Path(__file__).parents[2]))

import boto3
import gcsfs  # noqa: F401 (without it, gs:// would go to TensorFlow)
import pytest
import tensorflow as tf
from builders import batches, clips, same_batches, write_oggzip
from moto.server import ThreadedMotoServer
from storage.web_server import Handler, serving

import tfaudio_data as tad
from tfaudio_data import storage
from tfaudio_data.cli import main

sys.modules["tfaudio_data.storage.drivers.gfile"] = None
OPTIONS = {"batch_size": 4, "num_buckets": 1}
data = folder / "data"
zips = [write_oggzip(data / f"train/part-{i}.zip", clips([f"s{i}u{j}" for j in range(6)], "wav"), 0) for i in range(3)]
expected = batches(tad.Pipeline(tad.open_corpus(zips), **OPTIONS))


class Api(Handler):
    """What the drivers ask of Google Cloud Storage's JSON interface and of the hub. Listings have pages of two."""

    def send_json(self, value, **headers):
        self.answer(200, json.dumps(value).encode(), {"Content-Type": "application/json", **headers})

    def serve(self, _, fault):
        target = urlsplit(self.path)
        path, query = unquote(target.path), {key: values[0] for key, values in parse_qs(target.query).items()}
        (self.serve_bucket if "/storage/" in path else self.serve_hub)(path, query, int(query.get("pageToken", 0)))

    def serve_bucket(self, path, query, page):
        def described(file):
            name, status = str(file.relative_to(data)), file.stat()
            return {"name": name, "bucket": "b", "size": str(status.st_size), "generation": str(status.st_mtime_ns)}

        if path.endswith("/o"):
            inside = sorted((data / query.get("prefix", "")).glob("*"))
            files, folders = ([each for each in inside[page : page + 2] if each.is_dir() == kind] for kind in (0, 1))
            more = {"nextPageToken": str(page + 2)} if inside[page + 2 :] else {}
            prefixes = [f"{each.relative_to(data)}/" for each in folders]
            self.send_json(
                {"kind": "storage#objects", "items": list(map(described, files)), "prefixes": prefixes} | more
            )
        elif not (file := data / path.partition("/o/")[2]).is_file():
            self.answer(404)
        elif query.get("alt") == "media":
            self.send_file(file.read_bytes(), {"x-goog-generation": file.stat().st_mtime_ns})
        else:
            self.send_json(described(file))

    def serve_hub(self, path, _, page):
        file = data / path.partition("/main")[2].lstrip("/")
        if path.startswith("/cdn/"):
            assert "Authorization" not in self.headers
            self.send_file(file.read_bytes(), {"ETag": "the network's own"})
        elif self.headers.get("Authorization") != "Bearer dummy":
            self.answer(401)
        elif "/main" not in path:
            self.send_json({"id": "me/speech"})
        elif "/tree/" in path and file.is_dir():
            inside = sorted(file.iterdir())
            link = f'<{self.server.url}{path}?pageToken={page + 2}>; rel="next"'
            kinds = {False: "file", True: "directory"}
            listed = [
                {"type": kinds[e.is_dir()], "path": str(e.relative_to(data)), "size": 1, "oid": "0"} for e in inside
            ]
            self.send_json(listed[page : page + 2], **({"Link": link} if inside[page + 2 :] else {}))
        elif "/resolve/" in path and file.is_file():
            place = f"{self.server.network}/cdn/main/{file.relative_to(data)}"
            self.answer(
                302, headers={"Location": place, "X-Linked-ETag": hashlib.sha256(file.read_bytes()).hexdigest()}
            )
        else:
            self.answer(404, headers={"X-Error-Code": "EntryNotFound"})


def reads_as_the_disk(root, **options):
    assert tad.open_corpus(f"{root}/train", **options).ids == tad.open_corpus(zips).ids
    corpus = tad.open_corpus(f"{root}/**/part-?.zip", reindex=True, **options)
    assert same_batches(batches(tad.Pipeline(corpus, **OPTIONS)), expected)
    with pytest.raises(tad.CorpusError, match="there is no such file"):
        tad.open_corpus(f"{root}/train/none.zip", **options)
    return corpus


def of_gs_and_hf(server):
    for root, options in {
        "gs://b": {"endpoint_url": server.url, "token": "anon", "project": "dummy"},
        "hf://datasets/me/speech": {"endpoint": server.url, "token": "dummy"},
    }.items():
        faults = [503]
        server.fault = lambda _, path, __, faults=faults: faults.pop() if faults and ".zip" in path else None
        reads_as_the_disk(root, storage_options=options)
        server.fault = lambda *_: 403
        with pytest.raises(tad.CorpusError, match=f"{root}/train/part-0.zip: .*403"):
            tad.open_corpus(f"{root}/train/part-0.zip", storage_options=options)


def of_s3():
    client = boto3.client("s3", region_name="us-east-1")
    client.create_bucket(Bucket="speech")
    for path in zips:
        storage.upload(str(path), f"s3://speech/train/{path.name}")
    os.environ["MOTO_S3_DEFAULT_MAX_KEYS"] = "2"
    assert client.list_objects_v2(Bucket="speech")["IsTruncated"]
    corpus = reads_as_the_disk("s3://speech")
    of_service(corpus)

    assert main(["index", "s3://speech/train"]) == 0
    assert "part-0.zip.index" in storage.names_in("s3://speech/train/.tfaudio-index")
    assert main(["pack", "s3://speech/train", "s3://speech/packed", "--format", "webdataset"]) == 0
    assert sorted(tad.open_corpus("s3://speech/packed").ids) == sorted(corpus.ids)

    version = storage.version(url := "s3://speech/train/part-0.zip")
    client.put_object(Bucket="speech", Key="train/part-0.zip", Body=zips[0].read_bytes(), Metadata={"a": "b"})
    assert storage.version(url) == version
    storage.upload(str(zips[1]), url)
    with pytest.raises(tf.errors.OpError, match="has changed since it was indexed"):
        batches(tad.Pipeline(corpus, **OPTIONS))

    with serving(data) as refusing, pytest.raises(tad.CorpusError, match=f"^{url}: .*403") as raised:
        refusing.fault = lambda *_: 403
        tad.open_corpus(url, storage_options={"endpoint_url": refusing.url, "key": "SECRET1", "secret": "SECRET2"})
    assert "SECRET" not in str(raised.value)
    assert "SECRET1" in refusing.asked[0].headers["Authorization"]


def of_service(corpus):
    dispatcher = tf.data.experimental.service.DispatchServer(tf.data.experimental.service.DispatcherConfig(5050))
    command = "-m tfaudio_data serve worker localhost:5050 --host localhost --trusted-network"
    with subprocess.Popen([sys.executable, *command.split()], stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert any("ready" in line for line in worker.stdout)
            served = batches(tad.Pipeline(corpus, **OPTIONS), service=dispatcher.target)
        finally:
            worker.kill()
    assert same_batches(*(sorted(each, key=lambda batch: batch["index"][0]) for each in (served, expected)))


ThreadedMotoServer("127.0.0.1", 9000, verbose=False).start()
with serving(data, Api) as api, serving(data, Api) as network:
    api.network = network.url
    of_gs_and_hf(api)
of_s3()
print("done")
