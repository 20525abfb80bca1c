"""Which rows each step of each rank holds. All of it is known without audio."""
