"""The file cache between real processes, on a file system of 1 MiB."""

import errno
import os
import pickle
import shutil
import signal
import time
from pathlib import Path

import pytest
from cache_users import User, copies, sha, small_disk

import tfaudio_data as tad
from tfaudio_data import storage
from tfaudio_data.cache.files import space

KIB = 1024


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 1024 * KIB) as folder:
        yield folder


@pytest.fixture
def user(disk):
    users = []

    def start(**limits):
        users.append(User(disk, **{"max_bytes": 1 << 30, "min_free_bytes": 0} | limits))
        return users[-1]

    yield start
    for started in users:
        started.kill()


@pytest.fixture
def source(tmp_path):
    def write(name, kib=200):
        (tmp_path / name).write_bytes(os.urandom(kib * KIB))
        return tmp_path / name

    return write


def cached_shas(disk):
    return {sha(path) for path in copies(disk)}


def test_processes_that_want_the_same_files_copy_each_once(user, source):
    files, users = [source(f"f{i}", 100) for i in range(8)], [user() for _ in range(4)]
    for each in users:
        each("release")  # it is up
    for file in files:
        for each in users:
            each.send("read", file)
    answers = [[each.answer() for each in users] for _ in files]
    for file, of_file in zip(files, answers, strict=True):
        assert {(answer["cached"], answer["sha"]) for answer in of_file} == {(True, sha(file))}
        assert sum(answer["copied"] for answer in of_file) == 1


def test_a_slow_copy_holds_up_only_those_who_want_that_file(user, source):
    slow, waiting, other, wanted, unrelated = user(), user(), user(), source("a"), source("b")
    assert slow("stall", wanted) == "stalled"
    waiting.send("read", wanted)
    assert other("read", unrelated)["copied"] == 1
    assert slow("go on")["sha"] == sha(wanted)
    answer = waiting.answer()
    assert (answer["cached"], answer["copied"], answer["sha"]) == (True, 0, sha(wanted))


def test_space_is_reserved_before_the_copy(user, source, disk):
    first, second, a, b = user(), user(), source("a", 600), source("b", 600)
    first("stall", a)
    assert shutil.disk_usage(disk).used >= 600 * KIB
    answer = second("read", b)
    assert (answer["cached"], answer["copied"], answer["sha"]) == (False, 0, sha(b))
    assert str(b) in answer["told"]
    answer = first("go on")
    assert (answer["cached"], answer["sha"]) == (True, sha(a))


def test_the_files_used_longest_ago_go_first_under_the_limit(user, source, disk):
    first, second = user(max_bytes=600 * KIB), user(max_bytes=600 * KIB)
    a, b, c, d, e = map(source, "abcde")
    for each, file in ((first, a), (second, b), (first, c), (second, a), (first, d)):
        each("read", file)
    assert cached_shas(disk) == {sha(a), sha(c), sha(d)}
    second("read", c)
    first("read", e)
    assert cached_shas(disk) == {sha(c), sha(d), sha(e)}


def test_the_floor_stays_free_and_counts_the_files_of_others(user, source, disk):
    only, files = user(min_free_bytes=300 * KIB), [source(f"f{i}") for i in range(6)]
    for file in files[:5]:
        assert only("read", file)["cached"]
        assert shutil.disk_usage(disk).free >= 300 * KIB
    assert cached_shas(disk) == set(map(sha, files[2:5]))
    (disk / "not ours").write_bytes(bytes(300 * KIB))
    assert only("read", files[5])["cached"]
    assert cached_shas(disk) == set(map(sha, files[4:]))
    assert (disk / "not ours").exists()


def test_a_file_in_use_is_not_evicted_until_its_user_lets_go_or_dies(user, source):
    holder, doomed, other = (user(max_bytes=400 * KIB) for _ in range(3))
    a, b, c, d = map(source, "abcd")
    held = [holder("hold", a)["path"], doomed("hold", b)["path"]]
    assert not other("read", c)["cached"]
    assert list(map(sha, held)) == [sha(a), sha(b)]
    doomed.kill()
    assert other("hold", c)["cached"]
    assert list(map(os.path.exists, held)) == [True, False]
    holder("release")
    assert other("read", d)["cached"]
    assert not os.path.exists(held[0])


def test_a_file_that_can_never_fit_evicts_nothing(user, source, disk):
    only, small, huge = user(), source("a"), source("b", 1500)
    only("read", small)
    answer = only("read", huge)
    assert (answer["cached"], answer["sha"]) == (False, sha(huge))
    assert cached_shas(disk) == {sha(small)}


def test_a_disk_that_others_filled_is_read_past_and_used_again_later(user, source, disk):
    only, file = user(), source("a")
    with pytest.raises(OSError, match="No space"):
        (disk / "not ours").write_bytes(bytes(2048 * KIB))
    answer = only("read", file)
    assert (answer["cached"], answer["sha"]) == (False, sha(file))
    (disk / "not ours").unlink()
    assert only("read", file)["cached"]


@pytest.mark.parametrize(("stolen_kib", "cached"), [(400, True), (1024, False)])
def test_a_disk_that_fills_after_the_check_is_cleaned_and_tried_a_few_times(
    disk, source, monkeypatch, recwarn, stolen_kib, cached
):
    cache, allocate, attempts = tad.FileCache(disk, max_bytes=1 << 30, min_free_bytes=0), os.posix_fallocate, []
    old, recent, new = source("a", 400), source("b", 100), source("c", 400)
    for file in (old, recent):
        with cache.local(file):
            pass

    def after_another_program(*args):
        attempts.append(args)
        with open(disk / "not ours", "wb", buffering=0) as thief:
            thief.write(bytes(stolen_kib * KIB))
        allocate(*args)

    monkeypatch.setattr(os, "posix_fallocate", after_another_program)
    with cache.local(new) as local:
        assert (sha(local), local != str(new), len(attempts)) == (sha(new), cached, 2)
    assert cached_shas(disk) == ({sha(recent), sha(new)} if cached else {sha(recent)})
    assert bool(recwarn) != cached


def test_a_quota_that_the_figures_do_not_show_ends_the_retries(disk, source, monkeypatch):
    attempts = []

    def over_quota(*args):
        attempts.append(args)
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(os, "posix_fallocate", over_quota)
    with pytest.warns(tad.CorpusWarning, match="quota"), tad.FileCache(disk).local(file := source("a")) as local:
        assert (local, len(attempts), copies(disk)) == (str(file), 3, [])


def test_a_killed_copy_is_never_read_and_its_space_comes_back(user, source, disk):
    a, b, later = source("a", 600), source("b", 600), user()
    for killed_at in (a, b):
        doomed = user()
        doomed("stall", killed_at)
        doomed.kill()
        assert len(copies(disk)) == 1
        assert sha(killed_at) not in cached_shas(disk)
        answer = later("read", a)
        assert (answer["cached"], answer["copied"], answer["sha"]) == (True, 1, sha(a))
        assert cached_shas(disk) == {sha(a)}


def test_a_waiting_process_takes_over_from_a_killed_one(user, source):
    doomed, waiting, file = user(), user(), source("a")
    doomed("stall", file)
    waiting("release")
    waiting.send("read", file)
    time.sleep(0.1)
    doomed.kill()
    answer = waiting.answer()
    assert (answer["cached"], answer["copied"], answer["sha"]) == (True, 1, sha(file))


def test_the_lock_of_a_frozen_process_is_not_waited_for_without_end(user, source):
    frozen, file = user(), source("a")
    frozen("stall", file)
    frozen.process.send_signal(signal.SIGSTOP)
    answer = user(stall_seconds=0.2)("read", file)
    assert (answer["cached"], answer["sha"]) == (False, sha(file))
    assert "does not go on" in answer["told"]


def test_a_source_that_changes_after_or_during_its_copy_gives_its_new_bytes(user, source, disk):
    only, file = user(), source("a")
    only("read", file)
    assert only("read", source("a"))["sha"] == sha(file)
    before = cached_shas(disk)
    only("stall", source("a"))
    source("a")
    answer = only("go on")
    assert answer["sha"] == sha(file)
    assert "changed while it was copied" in answer["told"]
    assert cached_shas(disk) == before


@pytest.mark.parametrize("damage", ["cut", "overwritten", "deleted", "accounts"])
def test_a_cache_that_was_tampered_with_costs_only_time(user, source, disk, damage):
    only, file = user(), source("a")
    os.utime(file, (1e9, 1e9))
    copy = Path(only("read", file)["path"])
    if damage == "deleted":
        shutil.rmtree(disk / "files-1")
    elif damage == "accounts":
        copy.unlink()
        (disk / "files-1" / "locks").write_bytes(b"\xff" * 8)
    else:
        copy.write_bytes(bytes(100 if damage == "cut" else 200 * KIB))
    answer = only("read", file)
    assert (answer["cached"], answer["copied"], answer["sha"]) == (True, 1, sha(file))


def test_a_url_without_room_and_bad_settings_are_named(tmp_path, source):
    import tensorflow as tf

    tf.io.gfile.copy(str(source("a")), url := f"ram://{tmp_path.name}/a")
    with pickle.loads(pickle.dumps(tad.FileCache(tmp_path / "cache"))).local(url) as local:
        assert sha(local) == sha(tmp_path / "a")
    with pytest.raises(tad.CorpusError, match=f"{url}: .* over the cache's limit of 10"):
        tad.FileCache(max_bytes=10).local(url).__enter__()
    with pytest.raises(tad.CorpusError, match="No such file"):
        tad.FileCache().local(url + "x").__enter__()
    for bad in ({"folder": "ram://cache"}, {"max_bytes": "1G"}, {"min_free_bytes": -1}, {"threads": 0}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            tad.FileCache(**bad)


def test_many_threads_keep_to_the_limit_and_look_at_the_disk_only_near_it(tmp_path, source, monkeypatch):
    looks, disk_usage, files = [], shutil.disk_usage, [str(source(f"f{i}", 1)) for i in range(300)]
    monkeypatch.setattr(shutil, "disk_usage", lambda path: looks.append(path) or disk_usage(path))
    monkeypatch.setattr(space, "AMPLE_BYTES", 20 * KIB)
    monkeypatch.setattr(space, "LOOK_SECONDS", 1000)
    cache = tad.FileCache(tmp_path / "cache", max_bytes=200 * KIB, min_free_bytes=0)

    def copy(path):
        cache.fetch(path, storage.version(path)).release()

    list(storage.in_parallel(copy, files[:150]))
    assert (len(copies(tmp_path / "cache")), len(looks)) == (150, 1)
    list(storage.in_parallel(copy, files[150:]))
    assert 130 < len(copies(tmp_path / "cache")) <= 200
