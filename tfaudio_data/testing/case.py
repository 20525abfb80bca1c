"""A `tf.test.TestCase` with the builders and assertions as methods."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unittest import mock

import tensorflow as tf
from absl import flags

from ..corpus.corpus import Corpus
from . import corpora, graphs, independence, streams


class TestCase(tf.test.TestCase):
    """Runs under pytest and under `tf.test.main()`. Each test has a cache and a scratch folder of its own.

    Attributes:
        folder: The scratch folder, which is removed after the test.
    """

    test_session = None  # a deprecated helper, which runners take for a test and report as skipped

    assertEachUtteranceOnce = staticmethod(streams.assert_each_utterance_once)
    assertDeterministic = staticmethod(streams.assert_deterministic)
    assertWithinBatchBudget = staticmethod(streams.assert_within_batch_budget)
    assertIndependentAcrossEpochs = staticmethod(independence.assert_independent_across_epochs)
    assertIndependentAcrossRanks = staticmethod(independence.assert_independent_across_ranks)
    assertSerializable = staticmethod(graphs.assert_serializable)
    assertEagerEqualsGraph = staticmethod(graphs.assert_eager_equals_graph)
    assertExportEqualsTraining = staticmethod(graphs.assert_export_equals_training)

    def setUp(self) -> None:
        super().setUp()
        if not flags.FLAGS.is_parsed():  # as under pytest, where `create_tempdir` would fail
            flags.FLAGS.mark_as_parsed()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        cache = self.enter_context(tempfile.TemporaryDirectory())
        self.enter_context(mock.patch.dict(os.environ, TFAUDIO_DATA_CACHE=cache))

    def write_corpus(self, format: str = "shar", utterances: Iterable[Any] | None = None, **options: Any) -> Path:
        """`testing.write_corpus` in a new folder."""
        return corpora.write_corpus(tempfile.mkdtemp(dir=self.folder), format, utterances, **options)

    def make_corpus(self, format: str = "shar", utterances: Iterable[Any] | None = None, **options: Any) -> Corpus:
        """`testing.make_corpus` in a new folder."""
        return corpora.make_corpus(tempfile.mkdtemp(dir=self.folder), format, utterances, **options)
