"""Corpora that RETURNN, Lhotse, webdataset and datasets wrote themselves, and odd audio files."""

import json

import numpy as np
import pytest
from builders import rows_by_id

import tfaudio_data as tad

NAMES = ["oggzip_deflated", "oggzip_stored", "oggzip_txtgz", "nemo_manifest"]
NAMES += ["shar_fbank", "shar_flac", "shar_opus", "shar_pieces", "shar_wav"]
NAMES += ["common_voice", "hdf_float32", "hdf_int16", "hdf_ogg_bytes", "hdf_targets", "kaldi", "lhotse_cuts"]
NAMES += ["librispeech", "nemo_tarred", "parquet_hf", "speechbrain_csv", "webdataset"]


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
