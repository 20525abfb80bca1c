"""Files of events, put on the utterances of a corpus. formats/events has the tests of each kind of file."""

import numpy as np
import pytest
import tensorflow as tf
from builders import clips, encode, signal, write_manifest, write_oggzip, write_rows

import tfaudio_data as tad

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")


def rttm(path, *turns):
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        "".join(
            f"SPEAKER {name} 1 {start} {seconds} <NA> <NA> {who} <NA> <NA>\n" for name, start, seconds, who in turns
        )
    )
    return path


@pytest.fixture
def manifest(tmp_path):
    return write_manifest(tmp_path / "audio", [16000, 16000])


@pytest.mark.parametrize("codec", ["wav", "mp3"])
def test_spans_get_their_part_of_their_recordings_events(tmp_path, codec):
    (tmp_path / f"a.{codec}").write_bytes(encode(signal(600_000), codec=codec))
    rows = [{"audio_filepath": f"a.{codec}", "offset": start, "duration": 2} for start in (30, 1, 10)]
    turns = rttm(tmp_path / "all.rttm", ("a", 31.5, 3, "y"), ("a", 0.5, 29.8, "x"), ("a", 3, 7, "z"))
    corpus = tad.open_corpus(write_rows(tmp_path / "m.json", rows), events=turns)
    assert [each.events for each in corpus] == [[(0, 0.3, "x"), (1.5, 2, "y")], [(0, 2, "x")], [(0, 2, "x")]]
    borders, starts, _, labels, names = corpus.filter([0, 2])._index.events()
    np.testing.assert_equal([borders, starts, labels, names], [[0, 2, 3], [0, 1.5, 0], [0, 1, 0], ["x", "y"]])


def test_events_by_id_count_from_the_utterances_start(tmp_path):
    write_manifest(tmp_path, [16000])
    rows = [{"audio_filepath": "u0.wav", "id": "part", "offset": 0.5, "duration": 0.5}]
    paths = [write_rows(tmp_path / "m.json", rows), write_oggzip(tmp_path / "a.zip", clips(["member"]))]
    turns = rttm(tmp_path / "all.rttm", ("part", 0.1, 0.1, "x"), ("member", 0.2, 0.2, "y"))
    assert tad.open_corpus(paths, events=turns).field("events") == [[(0.1, 0.2, "x")], [(0.2, 0.25, "y")]]


def test_a_recording_that_a_list_of_many_lacks_is_silent(manifest, tmp_path):
    with pytest.warns(tad.CorpusWarning, match=r'(?s)"gone", have no audio.*"u1" is in no file .* to have none'):
        corpus = tad.open_corpus(manifest, events=rttm(tmp_path / "all.rttm", ("u0", 0, 1, "x"), ("gone", 0, 1, "x")))
    assert corpus.field("events") == [[(0, 1, "x")], []]


def test_a_recording_without_its_own_file_is_not_taken_for_silence(manifest, tmp_path):
    with pytest.warns(tad.CorpusWarning, match="is not annotated"):
        corpus = tad.open_corpus(manifest, events=rttm(tmp_path / "turns/u0.rttm", ("u0", 0, 1, "x")).parent)
    with pytest.raises(tad.CorpusError, match='"u1"'):
        tad.Pipeline(corpus, labels=tad.FrameLabels(["x"], 0.1))
    assert corpus.with_fields(events=lambda each: each.events).field("events")[1] == []


def test_events_that_fit_no_audio_are_named(manifest, tmp_path):
    with pytest.raises(tad.CorpusError, match='such as "other", is one of the audio'):
        tad.open_corpus(manifest, events=rttm(tmp_path / "a.rttm", ("other", 0, 1, "x")))
    with pytest.warns(tad.CorpusWarning, match='"u1" has ended before its event at 250 s'):
        tad.open_corpus(manifest, events=rttm(tmp_path / "b.rttm", ("u0", 0, 1, "x"), ("u1", 250, 100, "x")))


def test_an_edited_file_of_events_is_read_again_and_corpora_keep_their_labels(manifest, tmp_path):
    old, new = (
        tad.open_corpus(manifest, events=rttm(tmp_path / "all.rttm", ("u0", 0, 1, who), ("u1", 0, 1, "b")))
        for who in ("a", "cc")
    )
    assert old._index.version != new._index.version
    assert [each.events[0][2] for each in new.filter([0]) + old.filter([1])] == ["cc", "b"]


def test_events_are_read_from_a_url(manifest, tmp_path):
    path = rttm(tmp_path / "all.rttm", *[("u0", 0, 1, "x")] * 5000, ("u1", 0.5, 1, "y"))
    with tf.io.gfile.GFile(url := f"ram://{tmp_path.name}/all.rttm", "w") as file:
        file.write(path.read_text())
    assert tad.open_corpus(manifest, events=url)[1].events == [(0.5, 1, "y")]


def test_events_of_a_file_follow_the_speed_at_which_the_corpus_plays_it(manifest, tmp_path):
    source = {"type": "file", "channels": [0], "source": str(manifest.with_name("u0.wav"))}
    recording = {"id": "u0_sp1.25", "sources": [source], "sampling_rate": 16000, "num_samples": 12800, "duration": 0.8}
    recording["transforms"] = [{"name": "Speed", "kwargs": {"factor": 1.25}}]
    cut = {"id": "c", "start": 0.2, "duration": 0.6, "channel": 0, "supervisions": [], "type": "MonoCut"}
    cuts = write_rows(tmp_path / "cuts.jsonl", [cut | {"recording": recording}])
    assert tad.open_corpus(cuts, events=rttm(tmp_path / "a.rttm", ("u0", 0.5, 0.25, "x")))[0].events == [
        (0.2, 0.4, "x")
    ]
