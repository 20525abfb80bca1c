import pytest

import tfaudio_data as tad
from tfaudio_data.formats.durations import read_durations


@pytest.mark.parametrize(
    "text",
    [
        "1.25\n12\n",
        "Seconds of version 1.5 of the corpus\n1,25\n12\n",
        "id,duration\nu1,1.25\nu2,12\nTotal,13.25\n",
        '"u,1";"1,25";\n"u,2";"12";\n',
        "7 1.25\ntotal-8 12\n",
    ],
)
def test_a_list_gives_the_same_durations_however_it_is_saved(tmp_path, text):
    (tmp_path / "d.txt").write_text(text)
    assert read_durations(tmp_path / "d.txt").tolist() == [1.25, 12]


@pytest.mark.parametrize("row", ["1.25s", "u1,1.25,checked", "7,1.25"])
def test_a_first_row_with_a_mistake_is_not_taken_for_a_title(tmp_path, row):
    (tmp_path / "d.txt").write_text(f"{row}\n12\n")
    with pytest.raises(tad.CorpusError, match="line 1: it has the duration"):
        read_durations(tmp_path / "d.txt")
