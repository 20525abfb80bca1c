import re

import pytest
from builders import python, write_manifest

from tfaudio_data.cli import main


def table(output):
    return {cells[0]: cells[1:] for cells in (re.split(r"\s{2,}", line) for line in output.splitlines())}


@pytest.mark.parametrize(
    "text",
    [
        "1\n1\n2.5\n2.5\n",
        "\ufeffMy corpus\r\nseconds\r\n\r\n1\r\n1,0\r\n2,5\r\n 2.50 ",
        "# utt2dur\na 1\nb\t1\nc 2.5\nd 2.5\n",
    ],
)
def test_buckets_on_a_list_of_durations(tmp_path, capsys, text):
    (tmp_path / "d.txt").write_bytes(text.encode())
    assert main(["buckets", str(tmp_path / "d.txt"), "--speeds", "1", "--num-buckets", "1"]) == 0
    rows = table(capsys.readouterr().out)
    assert rows["auto"][:4] == ["30.0%", "30.0%", "1", "1"]
    assert rows["auto"][5] == "0.0%"
    assert rows["lognormal"][1] == "99.1%"


def test_buckets_gives_the_known_padding_on_ami(shared, capsys):
    assert main(["buckets", str(shared / "durations/ami.txt"), "--max-seconds", "30"]) == 0
    rows = table(capsys.readouterr().out)
    for warp, padding in {
        "auto": 6.8,
        "lognormal": 45.6,
        "fitted_lognormal": 17.0,
        "quantile": 15.6,
        "equal_duration": 8.8,
    }.items():
        assert float(rows[warp][1].rstrip("%")) == pytest.approx(padding, abs=0.15)


@pytest.mark.parametrize("role", [["dispatcher"], ["worker", "localhost:1"]])
def test_serve_does_not_start_unless_the_network_is_trusted(capsys, role):
    assert main(["serve", *role]) == 1
    assert re.search("read and write files.*--trusted-network", capsys.readouterr().err)


def test_buckets_plots_a_corpus(tmp_path):
    manifest = write_manifest(tmp_path, [4000, 8000, 9000])
    done = python("-m", "tfaudio_data", "buckets", manifest, "--plot", tmp_path / "plot.png")
    assert done.stdout.startswith("3 utterances"), done.stderr
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_profile_blames_a_slow_codec(tmp_path, capsys, kernels):
    manifest = write_manifest(tmp_path, [160_000] * 12, "opus")
    assert main(["profile", str(manifest), "--speeds", "1"]) == 0
    output = capsys.readouterr().out
    seconds = {
        stage: float(table(output)[stage][0])
        for stage in ("reading", "decoding", "resampling", "augmenting", "features", "padding")
    }
    assert max(seconds, key=seconds.get) == "decoding"
    assert seconds["resampling"] == seconds["augmenting"] == 0 < seconds["features"]
    assert "s of audio per second" in output
    assert 'What would help most: pass cache="decoded"' in output


@pytest.mark.parametrize(
    ("command", "name", "message"),
    [
        ("buckets", "bad.txt", "bad.txt, line 2: it has the duration 'long'"),
        ("buckets", "none", "none: there is no such file"),
        ("profile", "manifest.jsonl", 'u0.flac: utterance "u0" is '),
    ],
)
def test_bad_data_exits_1_with_one_line(tmp_path, capsys, kernels, command, name, message):
    write_manifest(tmp_path, [9000], "flac")
    whole = (tmp_path / "u0.flac").read_bytes()
    (tmp_path / "u0.flac").write_bytes(whole[:500] + bytes(100) + whole[600:])  # only decoding shows this
    (tmp_path / "bad.txt").write_text("1\nlong\n")
    assert main([command, str(tmp_path / name)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {tmp_path}")
    assert message in line
