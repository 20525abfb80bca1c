"""Bytes at URLs, from a real server."""

import glob
import os
import random
import signal
import sys

import fsspec
import pytest

from tfaudio_data import FileCache, storage
from tfaudio_data.storage import drivers

DATA = random.Random(0).randbytes(2_500_000)


@pytest.fixture
def url(web):
    (web.folder / "a b.tar").write_bytes(DATA)
    return storage.public(f"{web.url}/a%20b.tar")


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_ranges_are_those_of_a_local_file(web, url, serves_ranges):
    web.serves_ranges = serves_ranges
    for offset, size in [(0, 1), (7, 0), (1000, 70000), (len(DATA) - 5, 100), (len(DATA), 9), (0, -1), (99, -1)]:
        assert storage.read(url, offset, size) == storage.read(str(web.folder / "a b.tar"), offset, size)
    assert storage.serves_ranges(url) == serves_ranges
    (web.folder / "empty").touch()
    assert storage.read(f"{web.url}/empty") == b""
    with storage.opened(url) as file:
        file.seek(-3, os.SEEK_END)
        assert file.read() == DATA[-3:]


@pytest.mark.parametrize("serves_ranges", [True, False])
@pytest.mark.parametrize("fault", [500, 503, 429, 408, "reset", "cut", "short", "stall"])
def test_a_passing_error_is_tried_again(web, url, monkeypatch, fault, serves_ranges):
    monkeypatch.setenv("TFAUDIO_DATA_TIMEOUT_SECONDS", "0.3" if fault == "stall" else "15")
    web.serves_ranges = serves_ranges
    for read, expected in [
        (lambda: storage.read(url, 2_000_000, 5000), DATA[2_000_000:2_005_000]),
        (lambda: storage.read(url), DATA),
    ]:
        faults = [fault] * (1 if fault == "stall" else 3)
        web.fault = lambda *_, faults=faults: faults.pop() if faults else None
        assert read() == expected
        assert not faults


@pytest.mark.parametrize("status", [401, 403, 503])
def test_a_lasting_error_names_the_url_and_the_status_and_is_no_missing_file(web, url, monkeypatch, status):
    monkeypatch.setenv("TFAUDIO_DATA_RETRY_SECONDS", "0")
    assert storage.stamp(f"{web.url}/none") is None
    assert not storage.exists(f"{web.url}/none")
    web.fault = lambda *_: status
    for ask in (storage.exists, storage.stamp, storage.read, storage.listing):
        with pytest.raises(storage.StorageError, match=f"^{url}: .*status {status}"):
            ask(url)


def test_the_etag_tells_versions_apart_and_the_time_does_not(web, url):
    version = storage.version(url)
    assert storage.version(url) == version == storage.fetch(url, 0, 1).version
    parts = storage.parts(url)
    next(parts)
    (web.folder / "a b.tar").write_bytes(DATA[::-1])
    assert storage.version(url) != version
    with pytest.raises(storage.Changed):
        list(parts)


def test_patterns_match_as_on_a_local_disk(web):
    for name in ("a.tar", "b 1.tar", ".hidden.tar", "x/c.tar", "x/y/d.tar", "x/y/e.zip", ".h/f.tar", "z.tar/g"):
        (web.folder / "d" / name).parent.mkdir(parents=True, exist_ok=True)
        (web.folder / "d" / name).touch()
        storage.upload(__file__, f"memory://{web.server_port}/d/{name}")
    for pattern in ("*", "*.tar", "*/*.tar", "**/*.tar", "**", "x/**/?.*", "[!a]*", ".*", "*/", "*/y/e.zip", "no/*"):
        local = {path.rstrip("/") for path in glob.glob(f"{web.folder}/d/{pattern}", recursive=True)}
        for root in (web.url, f"memory://{web.server_port}"):
            assert storage.glob(f"{root}/d/{pattern}") == sorted(path.replace(str(web.folder), root) for path in local)


def test_a_draft_appears_at_its_url_only_when_it_is_published(web):
    faults = [503]
    web.fault = lambda method, *_: faults.pop() if faults and method == "PUT" else None
    for url in (f"{web.url}/new/a.tar", f"memory://{web.server_port}/new/a.tar"):
        with storage.Draft(url) as draft:
            draft.file.write(b"given up")
        with storage.Draft(url) as draft:
            draft.file.write(b"whole")
            assert not storage.exists(url)
            draft.publish()
        assert (storage.read(url), storage.names_in(url.removesuffix("a.tar"))) == (b"whole", ["a.tar"])
        storage.remove(url)
        assert not storage.exists(url)


def test_queries_that_name_files_tell_them_apart_and_signatures_do_not():
    names = [storage.public(f"https://host/get?{query}") for query in ("id=1&token=a", "token=b&id=1", "id=2&token=a")]
    assert names[0] == names[1] != names[2]
    assert not any("token" in name or "id=" in name for name in names)
    assert storage.public("https://me:pw@host/a.tar?X-Amz-Signature=1&X-Amz-Date=2") == "https://host/a.tar"


def test_a_missing_driver_is_named_with_its_install_line_and_only_gs_falls_back(monkeypatch):
    """Nothing real can be reached here: no driver can be made, and TensorFlow's is a stand-in."""

    def absent(*_, **__):
        raise ImportError

    monkeypatch.setattr(fsspec.core, "url_to_fs", absent)
    monkeypatch.setattr(fsspec, "filesystem", absent)
    monkeypatch.setitem(sys.modules, "tfaudio_data.storage.drivers.gfile", None)
    monkeypatch.setattr(drivers, "_of_tensorflow", lambda: "TensorFlow's")
    monkeypatch.setattr(drivers, "_DRIVERS", {})
    for scheme, extra in {"s3": "s3", "https": "http", "hf": "hf", "gcs": "gcs"}.items():
        with pytest.raises(storage.StorageError, match=rf"pip install 'tfaudio_data\[{extra}\]'"):
            drivers.driver_of(f"{scheme}://a/b")
    assert drivers.driver_of("gs://a/b") == drivers.driver_of("ram://a/b") == "TensorFlow's"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_urls_and_uses_the_file_cache(url):
    cache = FileCache()
    assert storage.read(url, 5, 5) == DATA[5:10]
    if not (child := os.fork()):
        try:
            signal.alarm(30)
            with cache.local(url) as copy:
                os._exit(storage.read(copy) != DATA)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
