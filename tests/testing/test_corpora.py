import os

import numpy as np
import pytest
from builders import ROOT, python
from writing_cases import read

from tfaudio_data import testing


@pytest.mark.parametrize("format", testing.FORMATS)
def test_a_corpus_in_any_format_holds_the_synthetic_utterances(tmp_path, format):
    options = {"num_utterances": 10, "max_seconds": 0.3, "sample_rate": 8000}
    found, made = (
        read(testing.write_corpus(tmp_path / "é b", format, **options)),
        testing.synthetic_utterances(**options),
    )
    assert [utterance.id for utterance in found] == [row["id"] for row in made]
    for utterance, row in zip(found, made, strict=True):
        np.testing.assert_array_equal(utterance.samples()[:, 0], row["waveform"])
        said = (None, row["speaker"]) if format == "folder" else (row["text"], row["speaker"])
        assert (utterance.text, str(utterance["folder" if format == "folder" else "speaker"])) == said
        assert utterance.sample_rate == 8000


class HarnessTest(testing.TestCase):
    def test_each_corpus_and_the_cache_have_a_folder_of_their_own(self):
        first, second = self.make_corpus("kaldi", durations=[0.5, 2], channels=2), self.make_corpus(num_utterances=3)
        self.assertAllEqual(first.num_samples, [8000, 32000])
        self.assertAllEqual(first.channels, [2, 2])
        self.assertLen(second, 3)
        self.assertLen(list(self.folder.iterdir()), 2)
        self.assertNotEmpty(os.listdir(os.environ["TFAUDIO_DATA_CACHE"]))

    def test_the_temporary_files_of_absl_work_under_pytest(self):
        self.assertEqual(self.create_tempdir().create_file("a", "b").read_text(), "b")

    def test_utterances_of_ones_own(self):
        corpus = self.make_corpus("csv", [("a", np.zeros(80), "one, two")], sample_rate=8000, codec="wav")
        self.assertEqual((corpus.ids, corpus.texts, corpus.codecs), (["a"], ["one, two"], ["wav"]))


@pytest.mark.thorough
def test_the_example_passes_under_tf_test_main():
    done = python(ROOT / "examples/test_my_pipeline.py")
    assert done.returncode == 0, done.stderr
    assert "Ran 5 tests" in done.stderr
