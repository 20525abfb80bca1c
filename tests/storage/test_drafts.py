import os

import pytest

from tfaudio_data.storage import Draft


@pytest.mark.parametrize("nameless", [True, False])
def test_a_file_appears_whole_or_not_at_all(tmp_path, monkeypatch, nameless):
    if not nameless:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    path = tmp_path / ("x" * 250)
    path.write_bytes(b"old")
    with Draft(path) as draft:
        draft.file.write(b"abandoned")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
    with Draft(path) as draft:
        draft.file.write(b"new")
        draft.publish(mtime_ns=10**18)
    assert (list(tmp_path.iterdir()), path.read_bytes(), path.stat().st_mtime_ns) == ([path], b"new", 10**18)
