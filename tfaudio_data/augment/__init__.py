"""Augmentations, keyed per utterance."""
