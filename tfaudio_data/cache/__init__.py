"""The cache folder: one store, and the file cache on top of it. Deleting any of it loses only time."""
