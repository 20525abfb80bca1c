"""Which blocks a request takes."""

import pytest

from tfaudio_data.cache.files.filler import Blocks
from tfaudio_data.storage import Version


@pytest.mark.parametrize(
    ("states", "most", "taken"),
    [
        ("wWwW[wW]wWwW", 2, "wW"),
        ("wWwW[wW]wWwW", 5, "WwWwW"),  # the block before a record may hold its start
        ("ppwW[wW]wWpp", 99, "wWwWwW"),
        ("wW...wW..[wW].wW...wW", 99, "wW..wW.wW"),
        ("wwwwwwW[wW]cc", 6, "WwW"),
    ],
)
def test_a_request_takes_whole_neighbours_on_both_sides_but_no_wide_gap(states, most, taken):
    blocks, plain = Blocks("memory://a", Version(0, 0)), states.replace("[", "").replace("]", "")
    blocks.states[:] = plain.replace(".", "\0").encode()
    first, end = blocks.with_neighbours(states.index("["), states.index("]") - 1, most)
    assert plain[first:end] == taken
