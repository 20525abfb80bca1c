"""Corpora as users hold them: opened, filtered, split and mixed."""
