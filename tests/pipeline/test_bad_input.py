import os
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, clips, encode, rows_by_id, signal, write_manifest, write_oggzip, write_rows

import tfaudio_data as tad

DAMAGES = {
    "missing": (lambda path: path.unlink(), "No such file"),
    "empty": (lambda path: path.write_bytes(b""), "is empty"),
    "not audio": (lambda path: path.write_bytes(b"<html>" * 99), "is not audio"),
    "truncated": (lambda path: path.write_bytes(path.read_bytes()[:3000]), "cut short"),
    "replaced": (lambda path: path.write_bytes(encode(signal(9001), codec="flac")), "has changed since it was indexed"),
}


@pytest.mark.parametrize("damage", ["missing", "empty", "not audio"])
def test_a_file_that_cannot_be_indexed_is_an_error_or_is_skipped(tmp_path, damage):
    manifest = write_manifest(tmp_path, [4000] * 4)
    DAMAGES[damage][0](tmp_path / "u2.wav")
    with pytest.warns(tad.CorpusWarning, match="u2"):
        corpus = tad.open_corpus(manifest)
    with pytest.raises(
        tad.CorpusError, match=rf'line 3: .*u2.wav: utterance "u2" .*{DAMAGES[damage][1]}.*on_error="skip"'
    ):
        tad.Pipeline(corpus)
    with pytest.warns(tad.CorpusWarning, match='Skipping 1 .*\n.*"u2"'):
        pipeline = tad.Pipeline(corpus, on_error="skip")
    assert [problem.id for problem in pipeline.skipped] == ["u2"]
    assert sorted(rows_by_id(pipeline)) == ["u0", "u1", "u3"]


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_file_that_fails_in_decoding_is_an_error_or_gets_weight_zero(tmp_path, decoder, damage, capfd):
    corpus = tad.open_corpus(write_manifest(tmp_path / "déjà vu", [9000] * 6, "flac"))
    DAMAGES[damage][0](tmp_path / "déjà vu/u2.flac")
    cause = "tensorflow-io" if decoder == "tfio" else DAMAGES[damage][1]
    with pytest.raises(tf.errors.OpError, match=rf'déjà vu/u2.flac: utterance "u2" .*{cause}.*on_error="skip"'):
        batches(tad.Pipeline(corpus, decoder=decoder))

    options = {"features": tad.LogMel(80), "labels": tad.Characters("abc"), "batch_size": 2, "decoder": decoder}
    pipeline = tad.Pipeline(corpus, on_error="skip", **options)
    capfd.readouterr()
    rows = rows_by_id(pipeline)
    assert 'utterance "u2"' in capfd.readouterr().err
    assert len(batches(pipeline)) == pipeline.steps_per_epoch == 3
    assert {name: row["weight"] for name, row in rows.items()} == {f"u{i}": i != 2 for i in range(6)}
    assert rows["u2"]["label_lengths"] == 0
    np.testing.assert_allclose(rows["u2"]["inputs"], np.full((1, 80), np.log(1e-10)), atol=1e-5)


@pytest.mark.parametrize("decoder", ["native", "soundfile"], indirect=True)
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_shard_that_changes_or_rots_after_indexing_is_noticed(tmp_path, decoder, method):
    path = write_oggzip(tmp_path / "a.zip", clips("xy", "wav"), method)
    pipeline, indexed = tad.Pipeline(tad.open_corpus(path), decoder=decoder), path.stat().st_mtime_ns
    data = bytearray(path.read_bytes())
    data[3000] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(0, indexed + 10**9))
    with pytest.raises(tf.errors.OpError, match="shard that has changed"):
        batches(pipeline)
    os.utime(path, ns=(0, indexed))
    with pytest.raises(tf.errors.OpError, match='"y" is damaged: its zip member'):
        batches(pipeline)


def test_an_utterance_without_labels_is_an_error_or_is_skipped(tmp_path):
    write_manifest(tmp_path, [4000] * 4)
    texts = ["ab", "aß", None, ""]
    corpus = tad.open_corpus(
        write_rows(tmp_path / "m.json", [{"audio_filepath": f"u{i}.wav", "text": t} for i, t in enumerate(texts)])
    )
    with pytest.raises(tad.CorpusError, match=r'(?s)"u1" has the character .ß.*"u2" has no "text"'):
        tad.Pipeline(corpus, labels=tad.Characters("ab"))
    with pytest.warns(tad.CorpusWarning, match="Skipping 2"):
        rows = rows_by_id(tad.Pipeline(corpus, labels=tad.Characters("ab"), on_error="skip"))
    assert {name: row["labels"].tolist() for name, row in rows.items()} == {"u0": [1, 2], "u3": [0, 0]}


@pytest.mark.filterwarnings("ignore::tfaudio_data.CorpusWarning")
def test_filters_that_leave_nothing_are_an_error(tmp_path):
    with pytest.raises(tad.CorpusError, match="leave no utterance"):
        tad.Pipeline(tad.open_corpus(write_manifest(tmp_path, [4000])), min_seconds=1)
