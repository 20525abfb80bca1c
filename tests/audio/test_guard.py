"""A file that shrinks while it is mapped does not end the process."""

import ctypes
import mmap
import os

import numpy as np

from tfaudio_data.audio import native_decoder


def test_a_guarded_range_reads_zeros_past_the_new_end_and_says_so(tmp_path, kernels):
    ours, other = native_decoder.library(), kernels.symbols
    (tmp_path / "a").write_bytes(b"\1" * (1 << 20))
    with open(tmp_path / "a", "rb") as file:
        mapped = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    place = ctypes.c_void_p(mapped.ctypes.data), ctypes.c_size_t(mapped.size)
    assert not ours.tfaudio_release(ours.tfaudio_guard(*place))
    handle = ours.tfaudio_guard(*place)
    other.tfaudio_release(other.tfaudio_guard(*place))  # its handler now stands in front
    os.truncate(tmp_path / "a", 1 << 16)
    assert mapped.sum() == 1 << 16
    assert ours.tfaudio_release(handle)
