import json
import re

import h5py
import numpy as np
import pytest
from builders import encode, python, signal, write_manifest, write_rows
from writing_cases import rows, write

import tfaudio_data as tad
from tfaudio_data.cli import main


def run(*args):
    return main(list(map(str, args)))


def test_pack_shows_progress_and_refuses_to_overwrite(tmp_path, capsys):
    manifest, out = write_manifest(tmp_path / "in", [4000] * 5), tmp_path / "out"
    options = ["--format", "webdataset", "--codec", "wav", "--shard-size", 2, "--sample-rate", 8000, "--shuffle"]
    assert run("pack", manifest, out, *options, "--part", "2/3") == 0
    assert [file.name for file in out.iterdir()] == ["shard-000001.tar"]
    assert run("pack", manifest, out, *options) == 0
    output, progress = capsys.readouterr()
    assert output.endswith(f"Wrote 3 utterances, 0.00 h, in 2 shard(s) to {out}. 1 shard(s) were there already.\n")
    assert re.search(r"Packing: 100%.* 5/5", progress)
    assert tad.open_corpus(out).num_samples.tolist() == [2000] * 5
    assert run("pack", manifest, out) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert run("pack", manifest, out, "--overwrite", "--quiet") == 0
    assert (capsys.readouterr().err, tad.open_corpus(out).formats[0]) == ("", "shar")


@pytest.mark.parametrize("name", ["logmel", "mfcc", "kaldi_fbank", "whisper", "returnn_logmel"])
def test_pack_stores_the_features_of_each_front_end(tmp_path, name):
    assert run("pack", write_manifest(tmp_path / "in", [4000]), tmp_path / "out", "--features", name) == 0
    (utterance,) = tad.open_corpus(tmp_path / "out")
    assert utterance.frame_shift == 0.01
    np.testing.assert_allclose(utterance.features(), tad.front_end(name)(signal(4000)[:, 0]), atol=5e-3)


@pytest.fixture
def mixed(tmp_path):
    source = rows(4, 8000)
    source[0] |= {"waveform": signal(24000, 2), "sample_rate": 8000, "text": "a\tb\nc"}
    source[1] |= {"text": None}
    write(source, tmp_path / "mixed", "webdataset", shard_size=3)
    return tmp_path / "mixed"


def test_inspect_sums_up(mixed, capsys):
    assert run("inspect", mixed) == 0
    output = capsys.readouterr().out
    summary = dict(re.findall(r"(\w+): +(.*)", output))
    assert summary == {
        "format": "webdataset",
        "shards": "2",
        "utterances": "4, 3 with text",
        "hours": "0.00 (4.5 s)",
        "lengths": "0.50 to 3.00 s, median 0.51 s",
        "rates": "16000 Hz (3), 8000 Hz (1)",
        "channels": "1 (3), 2 (1)",
        "codecs": "flac (4)",
        "fields": "speaker",
        "problems": "0",
    }
    assert re.search(r"^0.50 to 0.75 +3  #{40}$", output, re.M)
    assert re.search(r"^2.75 to 3.00 +1  #{14} *$", output, re.M)


def test_inspect_lists_and_serves_scripts(mixed, capsys):
    assert run("inspect", mixed, "--list") == 0
    lines = capsys.readouterr().out.splitlines()
    assert (len(lines), lines[0]) == (4, "u0\t3.0\t8000\t2\tflac\ts0\ta\\tb\\nc")
    assert run("inspect", mixed, "--json", "--list") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["utterances"], found["sample_rates"]) == (4, {"16000": 3, "8000": 1})
    assert found["hours"] == pytest.approx((3 + 24222 / 16000) / 3600)
    assert found["histogram"]["counts"] == [3, *[0] * 8, 1]
    assert [utterance["text"] for utterance in found["list"]] == ["a\tb\nc", None, "text 2", "text 3"]


def test_inspect_copes_with_one_utterance(tmp_path, capsys):
    assert run("inspect", write_manifest(tmp_path, [8000]), "--json") == 0
    assert json.loads(capsys.readouterr().out)["histogram"] == {"edges": [0.5, 0.5], "counts": [1]}


def test_verify_lists_each_bad_utterance_with_its_cause(tmp_path, capsys):
    manifest = write_manifest(tmp_path, [9000] * 16, "flac")
    assert run("verify", manifest) == 0
    assert capsys.readouterr().out.startswith("All 16 utterances are good")
    damaged = bytearray((tmp_path / "u0.flac").read_bytes())
    damaged[3000] ^= 1
    (tmp_path / "u0.flac").write_bytes(damaged)
    (tmp_path / "u1.flac").write_bytes(encode(np.full(9000, np.nan), codec=("WAV", "FLOAT")))
    for i in range(2, 14):
        (tmp_path / f"u{i}.flac").unlink()
    manifest.write_text(manifest.read_text() + "{oops\n")
    assert run("verify", manifest, "--quiet") == 1
    output, error = capsys.readouterr()
    causes = dict(re.findall(r'utterance "(\w+)" (.*)', output))
    assert causes.keys() == {f"u{i}" for i in range(14)}
    assert "damaged" in causes["u0"] and "NaN" in causes["u1"] and "No such file" in causes["u13"]
    assert "line 17" in output
    assert error.startswith("error: 15 of 17 utterances are bad")


def test_verify_lists_the_causes_when_nothing_is_good(tmp_path, capsys):
    assert run("verify", write_rows(tmp_path / "m.jsonl", [{"audio_filepath": f"{i}.wav"} for i in range(12)])) == 1
    assert len(capsys.readouterr().out.splitlines()) == 12


def test_the_commands_start_without_tensorflow(tmp_path, mixed):
    script = """if True:
        import sys
        from tfaudio_data.cli import main
        for format in ("shar", "webdataset", "oggzip", "hdf", "tfrecord", "parquet"):
            out = f"{sys.argv[2]}/{format}"
            assert not main(["pack", sys.argv[1], out, "--format", format, "--sample-rate", "8000"])
            assert not main(["inspect", out]) and not main(["verify", out])
        assert "tensorflow" not in sys.modules
    """
    done = python("-c", script, mixed, tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_options_of_a_source_reach_its_reader(tmp_path):
    write_manifest(tmp_path / "far/away", [800])
    (tmp_path / "t.csv").write_text("wav,text,said\nu0.wav,no,yes\n")
    options = ["--data-root", tmp_path / "far/away", "--column", "text=said"]
    assert run("pack", tmp_path / "t.csv", tmp_path / "out", *options) == 0
    assert tad.open_corpus(tmp_path / "out").texts == ["yes"]


def test_a_source_without_a_rate_is_resampled_from_the_one_that_is_named(tmp_path):
    with h5py.File(write(rows(1), tmp_path / "in", "hdf")[0], "r+") as file:
        del file.attrs["sample_rate"]
    assert run("pack", tmp_path / "in", tmp_path / "out", "--source-rate", 8000, "--sample-rate", 16000) == 0
    assert tad.open_corpus(tmp_path / "out").num_samples.tolist() == [3200]


def test_a_list_is_utf_8_in_any_locale(tmp_path):
    path = tad.testing.write_corpus(tmp_path / "corpus", "nemo", [("a", np.zeros(800), 16000, "Süße 言")])
    done = python("-m", "tfaudio_data", "inspect", path, "--list", PYTHONIOENCODING="ascii")
    assert done.stdout.split("\t")[-1] == "Süße 言\n", done.stderr
