"""Rows of an index to padded samples, in a graph."""
