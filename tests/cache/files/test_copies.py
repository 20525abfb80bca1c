"""Sparse copies never take a lost block for one that is there."""

import os

import pytest

from tfaudio_data import FileCache
from tfaudio_data.cache.files import copies
from tfaudio_data.storage import Version
from tfaudio_data.storage.sums import BLOCK_BYTES

URL, VERSION = "memory://a.tar", Version(4 * BLOCK_BYTES - 9, 10**18)


@pytest.fixture
def copy():
    copy = FileCache().fetch_sparse(URL, VERSION)
    copy.fill(1, 3, lambda _, size: b"x" * size)
    assert copy.present(0, 4) == b"\0\1\1\0"
    assert os.stat(copy.path).st_mode & 0o077 == 0
    return copy


@pytest.mark.parametrize("size", [0, 2 * BLOCK_BYTES, 4 * BLOCK_BYTES])
def test_one_that_was_cut_is_made_anew_even_if_it_grew_again(copy, size):
    whole = os.path.getsize(copy.path)
    os.truncate(copy.path, size)
    os.truncate(copy.path, whole)
    assert not copy.is_sound()
    copy.release()
    assert FileCache().fetch_sparse(URL, VERSION).present(0, 4) == bytes(4)


def test_blocks_that_a_power_cut_emptied_are_forgotten(copy, monkeypatch):
    with open(copy.path, "r+b") as file:
        os.pwrite(file.fileno(), bytes(BLOCK_BYTES), 2 * BLOCK_BYTES)
    monkeypatch.setattr(copies, "_boot", lambda: b"new boot")
    assert FileCache().find_sparse(URL, VERSION).present(0, 4) == b"\0\1\0\0"
