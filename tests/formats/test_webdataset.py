"""WebDataset, and NeMo's tarred sets."""

import contextlib
import io
import pickle
import shutil
import tarfile

import numpy as np
import pytest
from builders import clips, encode, rows_by_id, signal, write_rows
from hypothesis import given
from hypothesis import strategies as st
from reading import assert_samples, causes, npy, opened, peer, write_tar

import tfaudio_data as tad
from tfaudio_data.formats.parsing.tar import open_tar

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
WAVES = [signal(4000 + 100 * i, seed=i) for i in range(3)]
A, B, C = clips("abc").values()


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_what_the_real_writer_wrote_is_read(tmp_path, name):
    keys = ["v1.0/é " + "long" * 40, "a.1", "a.2"]
    with peer("webdataset").TarWriter(str(tmp_path / name)) as writer:
        for i, (key, audio) in enumerate(zip(keys, (A, B, C), strict=True)):
            members = {"flac": audio, "txt": f"ß {i}", "cls": i, "tokens.npy": np.arange(i), "pyd": {"x": 1}}
            writer.write({"__key__": key, "json": {"speaker_id": f"s{i}", "id": 7}} | members)
    corpus = tad.open_corpus(tmp_path)
    assert (corpus.ids, corpus.texts, corpus.speakers) == (keys, ["ß 0", "ß 1", "ß 2"], ["s0", "s1", "s2"])
    assert (corpus.field("cls"), corpus.field("tokens")) == ([0, 1, 2], [[], [0], [0, 1]])
    assert_samples(corpus, WAVES)


def test_deleting_the_cache_loses_only_time_and_a_changed_original_is_noticed(tmp_path, cache_folder):
    path = write_tar(tmp_path / "a.tgz", [("a.flac", A)], "w:gz")
    corpus = tad.open_corpus(path)
    shutil.rmtree(cache_folder)
    assert_samples(corpus, WAVES[:1])
    shutil.rmtree(next(cache_folder.glob("converted*")))
    assert_samples(tad.open_corpus(path), WAVES[:1])
    write_tar(path, [("b.flac", B)], "w:gz")
    shutil.rmtree(cache_folder)
    with pytest.raises(Exception, match="changed since it was indexed"):
        corpus[0].samples()
    assert_samples(tad.open_corpus(path), WAVES[1:2])


def test_an_unsorted_tar_from_a_mac_is_read(tmp_path):
    members = [
        ("./b.txt", b"two\r\n"),
        ("./._a.FLAC", b"x"),
        ("./a.FLAC", A),
        ("__meta__/x.json", b"?"),
        ("README", b""),
    ]
    members += [("./b.flac", B), ("./a.json", b'{"Transcript": "one"}')]
    corpus = tad.open_corpus(write_tar(tmp_path / "a.tar", members))
    assert (corpus.ids, corpus.texts) == (["b", "a"], ["two", "one"])
    assert_samples(corpus, WAVES[1::-1])


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_bad_samples_cost_only_themselves_and_pickles_are_never_loaded(tmp_path):
    trap = Trap(tmp_path / "ran")
    members = [("good.flac", A), ("good.pkl", pickle.dumps(trap)), ("pickled.pyd", pickle.dumps(trap))]
    members += [("object.flac", A), ("object.x.npy", npy(np.array([trap]))), ("twice.flac", A), ("twice.flac", B)]
    members += [("two.a.flac", A), ("two.b.flac", B), ("two.txt", b""), ("json.flac", A), ("json.json", b"[" * 5000)]
    members += [("raw.audio.npy", npy(WAVES[0]))]
    found = causes(path := write_tar(tmp_path / "a.tar", members))
    words = ["pickles are never", "pickles are never", "twice", "several audio", "not valid JSON", "sample_rate="]
    assert list(found) == ["pickled", "object", "twice", "two", "json", "raw"]
    assert all(word in cause for word, cause in zip(words, found.values(), strict=True))
    assert not trap.path.exists()
    assert_samples(opened(path, sample_rate=8000)[0].filter(ids=["raw"]), WAVES[:1])
    assert_samples(opened(path, columns={"audio": "b"})[0], WAVES[1:2])


@pytest.mark.parametrize("damage", ["at a member's border", "header", "joined"])
def test_damage_that_tarfile_takes_for_the_end_is_an_error(tmp_path, damage):
    data = write_tar(tmp_path / "a.tar", [("a.flac", A), ("b.flac", B)]).read_bytes()
    second = data.index(b"b.flac")
    damaged = {"header": data[:second] + b"?" + data[second + 1 :], "joined": data * 2}.get(damage, data[:second])
    (tmp_path / "a.tar").write_bytes(damaged)
    with pytest.raises(tad.CorpusError, match=r"a.tar: the tar is cut short or damaged"):
        tad.open_corpus(tmp_path / "a.tar")


@given(
    st.lists(st.tuples(st.text("aé/ =\n", max_size=150), st.binary(max_size=600), st.booleans()), max_size=4),
    st.sampled_from([tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]),
)
def test_a_tar_has_the_members_that_tarfile_wrote(tmp_path, files, dialect):
    expected = []
    with tarfile.open(tmp_path / "a.tar", "w", format=dialect, pax_headers={"comment": "x"}, encoding="utf-8") as tar:
        for i, (name, content, is_link) in enumerate(files):
            member = tarfile.TarInfo(f"{i}{name}x")
            if is_link and expected:
                member.type, (member.linkname, content) = tarfile.LNKTYPE, expected[0]
            else:
                member.size = len(content)
            with contextlib.suppress(ValueError):  # too long for ustar
                tar.addfile(member, io.BytesIO(content))
                expected.append((member.name, content))
    with open_tar(tmp_path / "a.tar") as ours:
        assert [(member.name, ours.read(member)) for member in ours.members] == expected


@pytest.fixture
def tarred(tmp_path):
    rows = []
    for shard in range(11):
        write_tar(tmp_path / f"audio_{shard}.tar", [(f"_x{shard}.flac", B), (f"_y{shard}.flac", A)])
        rows += [{"audio_filepath": f"_{name}{shard}.flac", "text": name, "shard_id": shard} for name in "yx"]
    write_rows(tmp_path / "tarred_audio_manifest.json", rows)
    (tmp_path / "metadata.yaml").touch()
    return tmp_path


@pytest.mark.parametrize("pattern", ["", "*", "tarred_audio_manifest.json", "audio__OP_0..10_CL_.tar", "*.tar"])
def test_a_tarred_set_opens_by_any_of_its_names(tarred, pattern):
    corpus = tad.open_corpus(tarred / pattern)
    assert sorted(corpus.ids) == sorted(f"_{name}{shard}" for name in "xy" for shard in range(11))
    assert (corpus.texts[:2], corpus.num_shards) == (["y", "x"], 11)
    assert_samples(corpus.filter(slice(2)), WAVES[:2])


def test_a_shard_id_may_have_been_saved_as_a_float(tarred):
    manifest = tarred / "tarred_audio_manifest.json"
    manifest.write_text(manifest.read_text().replace("}", ".0}"))
    assert len(tad.open_corpus(tarred)) == 22


def test_the_rows_of_a_missing_tar_are_problems(tarred):
    tad.open_corpus(tarred)
    (tarred / "audio_10.tar").unlink()
    corpus, _ = opened(tarred)
    assert [problem.cause for problem in corpus.problems] == ["is in audio_10.tar, which is missing"] * 2


def test_spans_of_a_long_member_are_right(tmp_path):
    wave = signal(700_000)
    write_tar(tmp_path / "audio_0.tar", [("x.txt", b"?"), ("a.wav", encode(wave))])
    rows = [{"audio_filepath": "a-sub1.wav", "offset": 40, "duration": 1, "shard_id": 0}]
    corpus = tad.open_corpus(write_rows(tmp_path / "tarred_audio_manifest.json", rows))
    np.testing.assert_array_equal(rows_by_id(tad.Pipeline(corpus))["a-sub1"]["inputs"], wave[640_000:656_000, 0])


def test_gzipped_members_are_what_the_real_decoder_gives(tmp_path):
    webdataset, wave = peer("webdataset"), signal(900)
    with webdataset.TarWriter(str(tmp_path / "a.tar")) as writer:
        writer.write({"__key__": "a", "wav.gz": encode(wave), "txt.gz": "süß", "json.gz": {"n": 1}})
        writer.write({"__key__": "b", "audio.npy.gz": wave, "feats.npy.gz": wave.reshape(-1, 9)})
    corpus = tad.open_corpus(tmp_path / "a.tar", sample_rate=16000)
    theirs = next(iter(webdataset.WebDataset(str(tmp_path / "a.tar"), shardshuffle=False).decode()))
    assert (corpus.texts[0], corpus[0].fields) == (theirs["txt.gz"], theirs["json.gz"])
    assert_samples(corpus, [wave, wave])
    np.testing.assert_equal(corpus[1].features(), wave.reshape(-1, 9))


@pytest.mark.parametrize(("main", "columns"), [("wav", None), ("noisy.wav", {"audio": "noisy"})])
def test_a_further_member_of_audio_is_an_audio_field(tmp_path, main, columns):
    members = [(main, encode(signal(900))), ("Clean.flac", encode(signal(900, seed=1), codec="flac"))]
    write_tar(tmp_path / "a.tar", [(f"{key}.{name}", data) for key in "ab" for name, data in members])
    corpus = tad.open_corpus(tmp_path / "a.tar", columns=columns)
    assert corpus.ids == ["a", "b"]
    np.testing.assert_equal((corpus[1].samples(), corpus[1].samples("Clean")), (signal(900), signal(900, seed=1)))
