"""The file cache: copies on a local disk of files on slow or remote storage."""
