import io
import json
import shlex

import numpy as np
import pytest
import soundfile
from builders import encode, program, signal, write_rows
from writing_cases import read, write

import tfaudio_data as tad


def converted(path, *options):
    program("ffmpeg", "-i", "-", "-ar", 48000, *options, path, stdin=encode(signal(16000, 2)))
    reference = program("ffmpeg", "-i", path, "-f", "wav", "-c:a", "pcm_f32le", "-")
    return soundfile.read(io.BytesIO(reference), dtype="float32")


@pytest.mark.parametrize("name", ["a.m4a", "a.webm", "a.wma", "a.mka"])
def test_what_ffmpeg_reads_is_packed_in_its_place(tmp_path, name):
    samples, rate = converted(tmp_path / name)
    (tmp_path / "b.wav").write_bytes(encode(signal(500)))
    listed = [
        {"audio_filepath": name, "id": "whole", "text": "t", "speaker": "s"},
        {"audio_filepath": "b.wav"},
        {"audio_filepath": name, "id": "span", "offset": 0.5, "duration": 0.25, "channel": 1},
    ]
    write(write_rows(tmp_path / "m.jsonl", listed), tmp_path / "out")
    whole, plain, span = read(tmp_path / "out")
    assert (whole.id, whole.text, whole.fields, whole.sample_rate, plain.id) == (
        "whole",
        "t",
        {"speaker": "s"},
        rate,
        "b",
    )
    assert abs(whole.num_samples - len(samples)) <= 1024  # FFmpeg's versions differ in the padding that they drop
    size = min(whole.num_samples, len(samples))
    np.testing.assert_allclose(whole.samples()[:size], samples[:size], atol=1e-3)
    np.testing.assert_array_equal(span.samples(), whole.samples()[rate // 2 : rate * 3 // 4, 1:])


@pytest.mark.parametrize(("name", "options"), [("a.m4a", ()), ("a.m4a", ("-movflags", "faststart")), ("a.webm", ())])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, options):
    converted(path := tmp_path / name, *options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(tad.CorpusError, match=f'{name}: utterance "a" is (cut short|damaged)'):
        write(path, tmp_path / "out")


def test_a_playlist_does_not_make_ffmpeg_open_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(encode(signal(500)))
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(tad.CorpusError, match="concat header cannot be read"):
        write("list.m4a", "out")


def test_each_readable_odd_file_is_packed_whole_and_each_broken_one_is_named(shared, tmp_path):
    expected = json.loads((shared / "audio/odd/expected.json").read_text())
    listed = [
        {"audio_filepath": str(shared / "audio/odd" / name), "id": name}
        for kind in ("readable", "broken")
        for name in expected[kind]
    ]
    with pytest.warns(tad.CorpusWarning):
        written = write(write_rows(tmp_path / "m.jsonl", listed), tmp_path / "out", on_error="skip")
    assert {problem.id for problem in written.skipped} == set(expected["broken"])
    found = {utterance.id: utterance for utterance in read(written)}
    for name, facts in expected["readable"].items():
        assert found[name].num_samples / found[name].sample_rate == pytest.approx(facts["seconds"], abs=0.06), name
        assert np.sqrt(np.mean(found[name].samples() ** 2)) == pytest.approx(facts["rms"], rel=0.03), name


@pytest.fixture
def kaldi(tmp_path):
    """Two recordings with two segments each. A command notes each time that it runs."""
    (data := tmp_path / "data").mkdir()
    (tmp_path / "a b.flac").write_bytes(encode(signal(16000), codec="flac"))
    log, audio = shlex.quote(str(tmp_path / "log")), shlex.quote(str(tmp_path / "a b.flac"))
    (data / "wav.scp").write_text("".join(f"{name} echo {name} >> {log}; cat {audio} |\n" for name in "qr"))
    (data / "segments").write_text("q1 q 0 0.25\nq2 q 0.5 -1\nr1 r 0 0.5\nr2 r 0.5 0.75\n")
    (data / "text").write_text("q1 one\nq2 two\nr1 three\nr2 four\n")
    return data


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_commands_do_not_run_unasked(tmp_path, kaldi, on_error):
    with pytest.raises(tad.CorpusError, match="--allow-commands"):
        write(kaldi, tmp_path / "out", on_error=on_error)
    assert not (tmp_path / "log").exists()


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_command_runs_once_for_all_its_segments(tmp_path, kaldi, shuffle):
    write(kaldi, tmp_path / "out", allow_commands=True, shuffle=shuffle)
    found = {utterance.text: utterance.samples() for utterance in read(tmp_path / "out")}
    for text, (start, stop) in {
        "one": (0, 4000),
        "two": (8000, 16000),
        "three": (0, 8000),
        "four": (8000, 12000),
    }.items():
        np.testing.assert_array_equal(found[text], signal(16000)[start:stop])
    assert sorted((tmp_path / "log").read_text().split()) == ["q", "r"]


def test_a_command_that_fails_is_named_with_its_message(tmp_path, kaldi):
    (tmp_path / "a b.flac").unlink()
    with pytest.raises(tad.CorpusError, match=r'"q1" comes from the command `echo q.*exits with 1 \(cat: .*a b.flac'):
        write(kaldi, tmp_path / "out", allow_commands=True)


def test_a_lhotse_command_source_runs_only_when_allowed(tmp_path):
    (tmp_path / "a.wav").write_bytes(encode(signal(8000)))
    source = {"type": "command", "channels": [0], "source": f"cat {shlex.quote(str(tmp_path / 'a.wav'))}"}
    recording = {"id": "r", "sources": [source], "sampling_rate": 16000, "num_samples": 8000, "duration": 0.5}
    cut = {"id": "c", "start": 0.25, "duration": 0.125, "channel": 0, "type": "MonoCut", "supervisions": []}
    cuts = write_rows(tmp_path / "cuts.jsonl", [cut | {"recording": recording}])
    with pytest.raises(tad.CorpusError, match="--allow-commands"):
        write(cuts, tmp_path / "out")
    write(cuts, tmp_path / "out", allow_commands=True)
    np.testing.assert_array_equal(read(tmp_path / "out")[0].samples(), signal(8000)[4000:6000])
