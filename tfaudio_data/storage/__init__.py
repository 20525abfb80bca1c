"""Bytes at a local path or at a URL: list, stat, read a range, and write whole or not at all."""

from .access import bind, public, using
from .drafts import Draft, publish
from .failures import Changed, StorageError
from .files import (
    chunks,
    exists,
    fetch,
    listing,
    names_in,
    opened,
    parts,
    prepare,
    read,
    remove,
    serves_ranges,
    stamp,
    upload,
    version,
    view,
)
from .patterns import glob
from .ranges import REQUESTS, in_parallel, merged
from .sums import expect
from .urls import is_remote
from .versions import FOLDER, Listing, Part, Version
