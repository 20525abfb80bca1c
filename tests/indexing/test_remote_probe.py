import pytest
from builders import encode, signal

from tfaudio_data.audio.limits import AudioError
from tfaudio_data.audio.probe import probe
from tfaudio_data.indexing.remote_probe import by_ends


def from_ends(data):
    """And the share of the bytes that were read."""
    seen = set()

    def read(offset, size):
        seen.update(range(offset, offset + size))
        return data[offset : offset + size]

    return by_ends(read, 0, len(data)), len(seen) / len(data)


@pytest.mark.parametrize("codec", ["wav", "flac", "ogg", "opus"])
def test_the_ends_of_audio_tell_its_length(codec):
    found, share = from_ends(encode(signal(200001), codec=codec))
    assert (*found[:3], found.remark) == (200001, 16000, 1, "")
    assert share < (0.4 if codec in ("ogg", "opus") else 0.03)


def test_the_ends_of_odd_files_tell_what_all_of_them_would_or_nothing(shared):
    told = 0
    for path in filter(lambda path: path.is_file() and path.stat().st_size, (shared / "audio").rglob("*")):
        if found := from_ends(data := path.read_bytes())[0]:
            try:
                assert found == probe(memoryview(data)), path
                told += 1
            except AudioError as error:  # which lies between the ends, and shows when it is read
                assert "damaged" in str(error), path
    assert told > 5
