import time
from concurrent.futures import ThreadPoolExecutor

from tfaudio_data.cache.store import Store


def get(entry, built, unwritable=None):
    def build():
        time.sleep(0.05)
        built.append(1)
        return 12345

    def read(path):
        return int(path.read_bytes())

    return entry.get(read, build, lambda value, file: file.write(b"%d" % value), unwritable=unwritable)


def test_of_many_threads_one_builds_and_a_damaged_entry_is_built_again():
    entry, built = Store("test", 1).entry(["a", 1]), []
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: get(entry, built), range(4))) == [12345] * 4
    assert built == [1]
    entry.path.write_bytes(b"")
    assert (get(entry, built), built) == (12345, [1, 1])


def test_what_cannot_be_written_is_used_as_it_was_built(tmp_path):
    (tmp_path / "file").touch()
    failures = []
    assert get(Store("test", 1, tmp_path / "file").entry("a"), [], failures.append) == 12345
    assert isinstance(failures[0], NotADirectoryError)
