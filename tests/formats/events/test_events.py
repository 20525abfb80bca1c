"""Files of events, and which recordings they are about."""

import math

import pytest
from reading import peer

import tfaudio_data as tad
from tfaudio_data.formats.events import read_events

EVENTS = [(0.5, 1.25, "dog"), (1.0, 3.0, "süß")]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
FILES = {
    "x.rttm": "SPKR-INFO a 1 <NA> <NA> <NA> adult dog <NA>\nSPEAKER a 1 0.5 0.75 <NA> <NA> dog <NA> <NA>\n"
    ";; a comment\nSPEAKER a 1 1.0 2 <NA> <NA> süß <NA>\n",
    "x.ctm": "a A * * <ALT_BEGIN>\na A 0.5 0.75 dog 0.9\na A * * <ALT>\na A 0.5 0.75 dock\na A * * <ALT_END>\n"
    "a 1 1.0 2.0 süß\na 1 3 0.5 @\n",
    "x.tsv": "filename\tonset\toffset\tevent_label\na.wav\t0.5\t1.25\tdog\nb.wav\t\t\t\na.wav\t1\t3\tsüß\n",
    "x.csv": "Label;File;Start (ms);Duration (ms)\ndog;audio\\a.wav;500;750\nsüß;audio/a.wav;1000;2000\n",
    "meta.txt": "audio/a.wav\tstreet\t0.5\t1.25\tdog\tmixture\naudio/a.wav\tstreet\t1\t3\tsüß\tmixture\n",
    "bare.txt": "b.wav\na.wav,0.5,1.25,dog\na.wav,1,3,süß\n",
    "tagged.txt": "a.wav\tstreet\t0.5\t1.25\tdog;\na.wav\tstreet\t1\t3\tsüß;\n",
    "strong.tsv": "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\n"
    "a_30000\t0.5\t1.25\tdog\na_30000\t1\t3\tsüß\n",
    "a.txt": "0.500000\t1.250000\tdog\n\\\t100.0\t4000.0\n1,000000\t3,000000\tsüß\n",
    "a.Table.1.selections.txt": RAVEN + "Call\n1\tWaveform 1\t1\t0.5\t1.25\t0\t900\tdog\n"
    "1\tSpectrogram 1\t1\t0.5\t1.25\t0\t900\tdog\n2\tSpectrogram 1\t1\t1\t3\t0\t900\tsüß\n",
    "a.TextGrid": 'File type = "ooTextFile"\nObject class = "TextGrid"\n0 3 <exists> 2 ! 7 "tiers"\n'
    '"IntervalTier" "x" 0 3 2\n0 0.5 ""\n0.5 1.25 "dog"\n"IntervalTier" "y" 0 3 1\n1 3 "süß"\n',
}


def events_in(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return read_events([folder / name for name in files if not name.endswith(".wav")])


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "saved",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"), lambda text: "My labels\n\n" + text.rstrip("\n")],
)
def test_each_format_gives_the_same_events(tmp_path, name, saved):
    events = events_in(tmp_path, {name: saved(FILES[name])})
    assert events.of("u", "/data/audio/a.wav") == EVENTS
    assert events.of("u", "/data/audio/c.wav") is None


@pytest.mark.parametrize(
    ("name", "old", "new", "told"),
    [
        ("x.rttm", "1.0 2", "1.0 -2", "line 4: the row has the duration '-2'"),
        ("x.rttm", "süß", "<NA>", "line 4: the row names no speaker"),
        ("x.rttm", "SPEAKER a 1 1.0", "SPEKAER a 1 1.0", "line 4: the row is not"),
        ("x.ctm", "1.0 2.0", "one 2.0", "line 6: the row has the start 'one'"),
        ("x.tsv", "\t1\t3", "\t3\t1", "line 4: the row has an event that ends at 1"),
        ("x.tsv", "\t1\t3", "\t\t3", "line 4: the row has no start"),
        ("x.tsv", "süß", "", 'line 4: the row has no "event_label"'),
        ("x.tsv", "offset", "length", 'line 1: it has a column "onset", but not both'),
        ("strong.tsv", "1.25", "nan", "line 2: the row has the end 'nan'"),
        ("a.txt", "0.500000", "0.5s", "line 1: the row has the start '0.5s'"),
        ("a.Table.1.selections.txt", "\t1\t3", "\t4\t3", "line 4: the row has an event that ends"),
        ("a.TextGrid", "1 3 ", "3 1 ", "line 8: it has an event that ends"),
        ("a.TextGrid", '1 3 "süß"', "1 3", "line 8: it has its end where a text"),
    ],
)
def test_a_bad_row_is_named(tmp_path, name, old, new, told):
    with pytest.raises(tad.CorpusError) as error:
        events_in(tmp_path, {name: FILES[name].replace(old, new)})
    assert f"{name}, {told}" in str(error.value)


@pytest.mark.parametrize(
    "text", ["a.wav\tdog;cat;\n", "a.wav\tpark\tdog;cat;\tid7\n", "filename\ttags\na.wav\tdog;cat;\n"]
)
def test_the_tags_that_dcase_util_writes_cover_the_recording(tmp_path, text):
    assert events_in(tmp_path, {"x.txt": text}).of("u", "/a.wav") == [(0, math.inf, "cat"), (0, math.inf, "dog")]


def test_a_label_of_audacity_without_an_end_is_a_point(tmp_path):
    events = events_in(tmp_path, {"a.txt": "a.wav\n0.5\tdog\n1\t2\n"})
    assert events.of("u", "/a.wav") == [(0.5, 0.5, "dog"), (1, 2, "")]


@pytest.mark.parametrize("command", ["Save as text file", "Save as short text file"])
@pytest.mark.parametrize("label", ['say "3" ! [1]', "süß\nˈɛ"])  # noqa: RUF001
def test_what_praat_saves_is_read(tmp_path, command, label):
    call = peer("parselmouth.praat").call
    grid = call("Create TextGrid", 0, 3, "words bell", "bell")
    for time in (0.5, 1.25):
        call(grid, "Insert boundary", 1, time)
    call(grid, "Set interval text", 1, 2, label)
    call(grid, "Insert point", 2, 2e-5, "ring")
    call(grid, command, str(tmp_path / "a.TextGrid"))
    assert read_events([tmp_path]).of("a", "") == [(2e-5, 2e-5, "ring"), (0.5, 1.25, label)]


def test_rttm_is_read_as_lhotse_reads_it(tmp_path):
    events = events_in(tmp_path, {"x.rttm": "SPEAKER a 1 0.031 4.927 <NA> <NA> s0 <NA> <NA>\n"})
    (theirs,) = peer("lhotse").SupervisionSet.from_rttm(tmp_path / "x.rttm")
    assert events.of(theirs.recording_id, "") == [(theirs.start, theirs.end, theirs.speaker)]


def test_raven_counts_channels_from_one_and_times_over_a_sequence_of_files(tmp_path):
    rows = [(1, 1, 2, "a.wav", "a.wav", 1), (2, 9, 11, "a.wav", "b.wav", 9), (2, 13, 14, "b.wav", "b.wav", 3)]
    text = RAVEN + "Begin File\tEnd File\tFile Offset (s)\tSpecies\n"
    text += "".join("{}\tView\t{}\t{}\t{}\t0\t9\t{}\t{}\t{}\towl\n".format(i, *row) for i, row in enumerate(rows))
    events = events_in(tmp_path, {"t.txt": text})
    assert events.of("", "/a.wav", channel=0) == [(1, 2, "owl")]
    assert events.of("", "/a.wav") == [(1, 2, "owl"), (9, 11, "owl")]
    assert events.of("", "/b.wav", channel=1) == [(0, 1, "owl"), (3, 4, "owl")]


@pytest.mark.parametrize("stem", ["-a_1", "Y-a_1", "-a_1_30000", "Y-a_1_30.000_40.000", "-a_1_30"])
def test_audioset_s_clips_are_found_under_their_usual_names(tmp_path, stem):
    text = "# Segments csv created\n# num_ytids=1\n# YTID, start_seconds, end_seconds, positive_labels\n"
    events = events_in(tmp_path, {"t.csv": text + '-a_1, 30.000, 40.000, "/m/1,/m/2"\n'})
    assert events.of("", f"/{stem}.wav", span=(0, 10)) == [(0, 10, "/m/1"), (0, 10, "/m/2")]
    assert events.of("-a_1", "", span=(0, 200))[0] == (30, 40, "/m/1")
    assert events.of("-a_1_50000", "") is None


def test_a_recording_may_be_annotated_as_silent_or_tagged_as_a_whole(tmp_path):
    files = {"x.tsv": FILES["x.tsv"], "weak.tsv": "filename\tevent_labels\nc.wav\tcat,dog\n", "d.txt": ""}
    events = events_in(tmp_path, files)
    assert [events.of("", f"/{name}.flac") for name in "bcd"] == [[], [(0, math.inf, "cat"), (0, math.inf, "dog")], []]
    assert events.unused() == ["a"]


def test_times_under_an_utterance_s_id_count_from_its_start(tmp_path):
    events = events_in(tmp_path, {"x.ctm": "utt 1 0.5 1 hello\nrec 1 0.5 1 world\n"})
    assert events.of("utt", "/long.wav", span=(10, 12)) == [(10.5, 11.5, "hello")]
    assert events.of("other", "/long.wav", "rec", span=(10, 12)) == [(0.5, 1.5, "world")]


def test_files_of_one_name_in_two_folders_are_never_confused(tmp_path):
    files = {"cat/1.txt": "0\t1\tcat\n", "cat/1.wav": "", "dog/1.txt": "0\t1\tdog\n", "dog/1.wav": "", "owl/1.wav": ""}
    events = events_in(tmp_path, files)
    found = [events.of(f"{name}/1", f"{tmp_path}/{name}/1.wav") for name in ("cat", "dog", "owl")]
    assert found == [[(0, 1, "cat")], [(0, 1, "dog")], None]
    events = events_in(tmp_path, {"x.tsv": FILES["x.tsv"]})
    events.of("train/a", "/train/a.wav")
    with pytest.raises(tad.CorpusError, match=r"fit both /train/a\.wav and /test/a\.wav"):
        events.of("test/a", "/test/a.wav")
