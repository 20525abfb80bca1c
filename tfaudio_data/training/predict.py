"""A model's output for each utterance."""

from .fit import predict as predict
