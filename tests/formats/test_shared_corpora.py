"""Corpora that RETURNN, Lhotse, webdataset and datasets wrote themselves, and odd audio files."""

import json

import numpy as np
import pytest
from builders import rows_by_id
from reading import opened

import tfaudio_data as tad

NAMES = ["oggzip_deflated", "oggzip_stored", "oggzip_txtgz", "nemo_manifest"]
NAMES += ["shar_fbank", "shar_flac", "shar_opus", "shar_pieces", "shar_wav"]
NAMES += ["common_voice", "hdf_float32", "hdf_int16", "hdf_ogg_bytes", "hdf_targets", "kaldi", "lhotse_cuts"]
NAMES += ["librispeech", "nemo_tarred", "parquet_hf", "speechbrain_csv", "webdataset"]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
@pytest.mark.parametrize("name", NAMES)
def test_corpus_reads_as_expected(shared, decoder, name):
    expected = json.loads((shared / "formats" / name / "expected.json").read_text())
    corpus = tad.open_corpus(shared / "formats" / name / expected["open"], **expected["options"])
    utterances = expected["utterances"]
    assert corpus.ids == [utterance["id"] for utterance in utterances]
    assert corpus.texts == [utterance["text"] for utterance in utterances]
    assert corpus.durations.tolist() == [
        utterance["num_samples"] / utterance["sample_rate"] for utterance in utterances
    ]
    rates = {utterance["sample_rate"] for utterance in utterances}
    rows = {rate: rows_by_id(tad.Pipeline(corpus, sample_rate=rate, decoder=decoder)) for rate in rates}
    assert corpus.channels.tolist() == [utterance["channels"] for utterance in utterances]
    for utterance in utterances:
        waveform = rows[utterance["sample_rate"]][utterance["id"]]["inputs"]
        assert len(waveform) == utterance["num_samples"]
        assert np.sqrt(np.mean(waveform.astype(float) ** 2)) == pytest.approx(utterance["rms"], rel=1e-4)


def test_targets_and_features_are_as_expected(shared, decoder):
    def extra(name):
        return list(json.loads((shared / "formats" / name / "expected.json").read_text())["extra"].values())

    corpus = tad.open_corpus(shared / "formats/hdf_targets", sample_rate=16000)
    assert corpus.field("classes") == [each["classes"] for each in extra("hdf_targets")]
    corpus = tad.open_corpus(shared / "formats/shar_fbank")
    rows = rows_by_id(tad.Pipeline(corpus, features="stored", decoder=decoder))
    for name, each in zip(corpus.ids, extra("shar_fbank"), strict=True):
        assert list(rows[name]["inputs"].shape) == each["features_shape"]
        assert rows[name]["inputs"].mean() == pytest.approx(each["features_mean"], abs=1e-4)


@pytest.mark.parametrize("name", ["odd", "flac_testbench"])
def test_each_readable_file_comes_out_whole_and_each_broken_one_is_named(shared, kernels, name):
    expected = json.loads((shared / "audio" / name / "expected.json").read_text())
    corpus, _ = opened(shared / "audio" / name)
    causes = {problem.place.rpartition("/")[2]: problem.cause for problem in corpus.problems}
    assert sorted(causes) == sorted(expected["broken"])
    found = {utterance.place.rpartition("/")[2]: utterance for utterance in corpus}
    assert found.keys() == expected["readable"].keys()
    for file, utterance in found.items():
        samples, truth = utterance.samples().astype(float), expected["readable"][file]
        assert (utterance.duration, utterance.channels) == (
            pytest.approx(truth["seconds"], abs=0.04),
            truth["channels"],
        )
        assert np.sqrt(np.mean(samples.mean(axis=1) ** 2)) == pytest.approx(truth["rms"], rel=0.01), file
