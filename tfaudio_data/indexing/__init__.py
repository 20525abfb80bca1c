"""From paths to an index."""
