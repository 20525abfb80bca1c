"""Cuts and Shar as Lhotse writes them, compared with what Lhotse reads."""

import shutil

import numpy as np
import pytest
from builders import encode, rows_by_id, signal, write_rows
from reading import assert_samples, causes, copies_in, peer

import tfaudio_data as tad
from tfaudio_data.reader.stored_features import StoredFeatures

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")


@pytest.fixture
def lhotse():
    return peer("lhotse")


@pytest.fixture
def manifests(lhotse, tmp_path):
    (tmp_path / "r é.flac").write_bytes(encode(signal(200_000, 2), codec="flac"))
    recording = lhotse.Recording.from_file(tmp_path / "r é.flac", "r")
    spans = [(0.07, 1.13, 0), (4.5, 6.0004, 1), (11.5, 1.0, 1)]
    supervisions = [
        lhotse.SupervisionSegment(f"u.{i}", "r", *span, text=f"text {i}", speaker=f"s{i}", custom={"age": i})
        for i, span in enumerate(spans)
    ]
    return lhotse.RecordingSet([recording]), lhotse.SupervisionSet(supervisions)


@pytest.fixture
def cuts(lhotse, manifests):
    return lhotse.CutSet.from_manifests(*manifests).trim_to_supervisions(keep_overlapping=False).to_eager()


@pytest.mark.parametrize("name", ["cuts.jsonl.gz", "dev.json"])
def test_cuts_are_the_spans_and_channels_that_lhotse_loads(lhotse, manifests, cuts, tmp_path, name):
    whole = lhotse.CutSet.from_manifests(*manifests)
    (both := (cuts + whole).to_eager()).to_file(tmp_path / name)
    corpus = tad.open_corpus(tmp_path / name)
    assert corpus.ids == list(both.ids)
    assert corpus.texts == ["text 0", "text 1", "text 2", "text 0 text 1 text 2"]
    assert (corpus.speakers, corpus.field("age")) == (["s0", "s1", "s2", None], [0, 1, 2, None])
    assert_samples(corpus, [cut.load_audio().T for cut in both])


def test_supervisions_find_their_recordings(manifests, cuts, tmp_path):
    manifests[0].to_file(tmp_path / "x_recordings_dev.jsonl.gz")
    manifests[1].to_file(tmp_path / "x_supervisions_dev.jsonl.gz")
    for pattern in ("x_*", "x_supervisions_dev.jsonl.gz"):
        assert_samples(tad.open_corpus(tmp_path / pattern), [cut.load_audio().T for cut in cuts])
    assert tad.open_corpus(tmp_path / "x_recordings_dev.jsonl.gz").num_samples.tolist() == [200_000]


def test_a_change_of_speed_is_followed(lhotse, tmp_path):
    (tmp_path / "a.wav").write_bytes(encode(0.5 * np.sin(np.arange(64000) * 0.1)[:, None]))
    cut = lhotse.Recording.from_file(tmp_path / "a.wav").to_cut().truncate(offset=1.1, duration=2.2)
    lhotse.CutSet([cut.perturb_speed(1.1), cut.perturb_speed(0.9).resample(8000)]).to_file(tmp_path / "cuts.jsonl")
    corpus = tad.open_corpus(tmp_path / "cuts.jsonl")
    np.testing.assert_allclose(corpus.durations, [2.2 / 1.1, 2.2 / 0.9], atol=2e-4)
    ours = rows_by_id(tad.Pipeline(corpus))[corpus.ids[0]]["inputs"]
    np.testing.assert_allclose(
        ours[200:-200], 0.5 * np.sin((17600 + np.arange(32000) * 1.1) * 0.1)[200:-200], atol=1e-3
    )


def test_what_needs_lhotse_or_a_shell_is_a_problem_and_is_not_run(lhotse, cuts, tmp_path):
    rows = [cut.to_dict() for cut in (cuts[0], cuts[1].perturb_volume(2), cuts[2].pad(9).with_id("mixed"))]
    rows.append(cuts[0].with_id("shell").to_dict())
    rows[-1]["recording"]["sources"][0] |= {"type": "command", "source": f"touch {tmp_path}/ran"}
    found = causes(write_rows(tmp_path / "cuts.jsonl", rows))
    assert list(found) == [rows[1]["id"], "mixed", "shell"]
    for cause, words in zip(found.values(), ("transform Volume", "MixedCut", "pack --allow-commands"), strict=True):
        assert words in cause
    assert not (tmp_path / "ran").exists()


def test_a_cut_without_a_start_is_not_taken_for_its_whole_recording(cuts, tmp_path):
    rows = [cuts[0].to_dict(), cuts[1].to_dict() | {"start": None}]
    assert causes(write_rows(tmp_path / "cuts.jsonl", rows)) == {cuts[1].id: 'has no "start"'}


def assert_features(corpus, expected):
    np.testing.assert_equal([utterance.features() for utterance in corpus], expected)
    rows = rows_by_id(tad.Pipeline(corpus, features="stored"))
    np.testing.assert_equal([rows[name]["inputs"] for name in corpus.ids], expected)


@pytest.mark.parametrize(
    "writer", ["LilcomChunky", "LilcomFiles", "NumpyFiles", "NumpyHdf5", "LilcomHdf5", "ChunkedLilcomHdf5"]
)
def test_stored_features_of_spans_are_those_that_lhotse_loads(lhotse, tmp_path, writer, cache_folder):
    peer("lilcom")
    storage = getattr(peer("lhotse.features.io"), f"{writer}Writer")
    (tmp_path / "a.wav").write_bytes(encode(signal(200_000)))
    cut = lhotse.Recording.from_file(tmp_path / "a.wav").to_cut()
    with storage(tmp_path / "features") as file:
        cut = cut.compute_and_store_features(lhotse.Fbank(lhotse.FbankConfig(num_filters=23)), file)
    spans = [
        cut.truncate(offset=offset, duration=seconds) for offset, seconds in ((0, 1), (4.903, 5.5), (11.496, 1.004))
    ]
    lhotse.CutSet([cut, *spans[:2], spans[2].drop_recording()]).to_file(tmp_path / "cuts.jsonl")
    corpus = tad.open_corpus(tmp_path / "cuts.jsonl")
    assert corpus.codecs == ["wav"] * 3 + ["none"]
    assert not copies_in(cache_folder)
    assert_features(corpus, [each.load_features() for each in (cut, *spans)])


@pytest.mark.parametrize("fields", [{"recording": "flac", "features": "numpy"}, {"features": "lilcom"}])
@pytest.mark.parametrize("shard_size", [2, None])
def test_shar_gives_features_and_custom_fields(lhotse, cuts, tmp_path, fields, shard_size):
    peer("lilcom")
    cuts = cuts.compute_and_store_features(lhotse.Fbank(), tmp_path / "f", storage_type=lhotse.NumpyFilesWriter)
    cuts = lhotse.CutSet([cut.attach_tensor("codes", np.arange(i + 2)) for i, cut in enumerate(cuts)])
    for cut in cuts:
        cut.topic, cut.mood = f"topic of {cut.id}", "calm"
    (tmp_path / "shar").mkdir()
    cuts.to_shar(tmp_path / "shar", fields | {"codes": "numpy", "topic": "jsonl"}, shard_size=shard_size)
    corpus = tad.open_corpus(tmp_path / "shar")
    assert corpus.field("codes") == [[0, 1], [0, 1, 2], [0, 1, 2, 3]]
    assert (corpus.field("topic"), corpus.field("mood")) == ([cut.topic for cut in cuts], ["calm"] * 3)
    assert_features(corpus, [cut.load_features() for cut in lhotse.CutSet.from_shar(in_dir=tmp_path / "shar")])
    if "recording" in fields:
        assert_samples(corpus, [cut.load_audio().T for cut in cuts])
    else:
        assert corpus.codecs == ["none"] * 3


def test_features_that_are_lost_are_failures_of_their_rows_alone(lhotse, cuts, tmp_path):
    peer("lilcom")
    cuts = cuts.compute_and_store_features(lhotse.Fbank(), tmp_path / "f", storage_type=lhotse.LilcomFilesWriter)
    lhotse.CutSet([cuts[0].drop_features(), cuts[1], cuts[2]]).to_file(tmp_path / "cuts.jsonl")
    (tmp_path / "f" / cuts[1].features.storage_key).write_bytes(b"Lost")
    stored = StoredFeatures(tad.open_corpus(tmp_path / "cuts.jsonl")._index)
    assert [(row, problem.cause) for row, problem in stored.failures.items()] == [
        (0, "has no stored features"),
        (1, "has a lilcom array that is damaged"),
    ]
    assert stored.num_frames.tolist() == [0, 0, 100]


def test_a_supervision_that_reaches_beyond_its_cut_is_an_event_but_gives_no_words(lhotse, manifests, tmp_path):
    spans = [("one", 0.5, 2.6), ("two", 3.0, 2.5)]
    supervisions = [lhotse.SupervisionSegment(w, "r", *span, text=w, speaker=f"of {w}") for w, *span in spans]
    whole = lhotse.CutSet.from_manifests(manifests[0], lhotse.SupervisionSet(supervisions))
    cuts = (whole.trim_to_supervisions() + whole.cut_into_windows(4).subset(first=2)).to_eager()
    cuts.to_file(tmp_path / "cuts.jsonl")
    (tmp_path / "shar").mkdir()
    cuts.to_shar(tmp_path / "shar", {"recording": "flac"})
    expected = [[(max(0, s.start), min(s.end, cut.duration)) for s in cut.supervisions] for cut in cuts]
    for corpus in map(tad.open_corpus, (tmp_path / "cuts.jsonl", tmp_path / "shar")):
        assert corpus.texts == ["one", "two", "one", None]
        assert corpus.speakers == ["of one", "of two", "of one", "of two"]
        assert [label for *_, label in corpus[0].events] == ["of one", "of two"]
        for utterance, spans in zip(corpus, expected, strict=True):
            np.testing.assert_allclose([event[:2] for event in utterance.events], sorted(spans), atol=1e-4)


def test_a_custom_recording_is_an_audio_field(lhotse, cuts, tmp_path):
    (tmp_path / "clean.wav").write_bytes(encode(signal(200_000, 2, seed=5)))
    for cut in cuts:
        cut.clean, cut.clean_channel_selector = lhotse.Recording.from_file(tmp_path / "clean.wav"), [1]
    cuts.to_file(tmp_path / "cuts.jsonl")
    (tmp_path / "shar").mkdir()
    cuts.to_shar(tmp_path / "shar", {"recording": "flac", "clean": "flac"})
    for corpus in map(tad.open_corpus, (tmp_path / "cuts.jsonl", tmp_path / "shar")):
        np.testing.assert_equal([each.samples("clean") for each in corpus], [cut.load_clean().T for cut in cuts])


def test_a_chain_through_a_lower_rate_is_followed(lhotse, tmp_path, cache_folder):
    low, high = (0.3 * np.sin(2 * np.pi * hertz * np.arange(64000) / 16000) for hertz in (1000, 6000))
    (tmp_path / "a.wav").write_bytes(encode((low + high)[:, None]))
    cut = lhotse.Recording.from_file(tmp_path / "a.wav").to_cut().truncate(offset=1.5, duration=2)
    narrow = cut.resample(8000).resample(16000)
    cuts = lhotse.CutSet([narrow.with_id("a"), cut, narrow.perturb_speed(1.1).with_id("b")])
    cuts.to_file(tmp_path / "cuts.jsonl")
    corpus = tad.open_corpus(tmp_path / "cuts.jsonl")
    assert corpus.num_samples.tolist() == [each.num_samples for each in cuts]
    np.testing.assert_allclose(corpus[0].samples()[:, 0], low[24000:56000], atol=1e-3)
    times = 24000 + 1.1 * np.arange(cuts[2].num_samples)
    shutil.rmtree(next(cache_folder.glob("converted*")))
    np.testing.assert_allclose(corpus[2].samples()[:, 0], 0.3 * np.sin(2 * np.pi * times / 16), atol=0.12)  # a sample


def test_the_advice_for_cuts_that_only_lhotse_can_carry_out_works(lhotse, cuts, tmp_path):
    recipes = lhotse.CutSet([cuts[0].pad(2), cuts[1].perturb_volume(0.5), cuts[2].mix(cuts[0], snr=20)])
    (recipes + cuts.subset(first=1)).to_file(tmp_path / "cuts.jsonl")
    assert ["save_audios(FOLDER).to_file(PATH)" in each for each in causes(tmp_path / "cuts.jsonl").values()] == [
        True
    ] * 3
    recipes.save_audios(tmp_path / "saved", progress_bar=False).to_file(tmp_path / "saved.jsonl")
    assert_samples(tad.open_corpus(tmp_path / "saved.jsonl"), [cut.load_audio().T for cut in recipes], atol=1e-4)
