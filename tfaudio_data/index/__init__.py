"""The table of a corpus's utterances, its views, and the columns that are derived from it."""
