"""Bytes at a local path or at a URL: list, stat, read a range, and write whole or not at all."""

from .drafts import Draft, publish
from .files import REQUESTS, Version, chunks, exists, glob, is_remote, names_in, opened, read, stamp, upload, version
