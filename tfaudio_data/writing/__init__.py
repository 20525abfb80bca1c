"""Writes corpora as shards: one file per format, and `shards.py`, which drives them.

A format's module has `FILES`, the names of a shard's files, `CODEC`, its default, and `write`.
What these layouts hold is read by every later release.
"""

from . import hdf, oggzip, parquet, shar, tfrecord, webdataset

FORMATS = {
    "shar": shar,
    "webdataset": webdataset,
    "oggzip": oggzip,
    "hdf": hdf,
    "tfrecord": tfrecord,
    "parquet": parquet,
}
