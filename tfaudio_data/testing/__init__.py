"""Synthetic corpora, and assertions for pipelines and ops of your own. docs/testing.md shows them in use."""

from .case import TestCase
from .corpora import FORMATS, make_corpus, write_corpus
from .graphs import assert_eager_equals_graph, assert_export_equals_training, assert_serializable
from .independence import assert_independent_across_epochs, assert_independent_across_ranks
from .streams import assert_deterministic, assert_each_utterance_once, assert_within_batch_budget
from .synthetic import synthetic_utterances

__all__ = [
    "FORMATS",
    "TestCase",
    "assert_deterministic",
    "assert_each_utterance_once",
    "assert_eager_equals_graph",
    "assert_export_equals_training",
    "assert_independent_across_epochs",
    "assert_independent_across_ranks",
    "assert_serializable",
    "assert_within_batch_budget",
    "make_corpus",
    "synthetic_utterances",
    "write_corpus",
]
