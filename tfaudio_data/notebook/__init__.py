"""How a corpus, an utterance and a pipeline show themselves in a notebook."""
