"""Indexes in the cache."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ..audio.libraries import built_path
from ..cache.store import Store, digest, stamp
from ..formats.parsing.source import Source
from ..index.index import Index

INDEXES = Store("index", 6)


class Slot:
    """The place of the index of some sources. A newer index of the same paths replaces the older."""

    def __init__(self, sources: Sequence[Source], joined_as: Sequence[str | None] = ()) -> None:
        has_native = bool(built_path("tfaudio_data.audio._codecs"))  # which decides what counts as readable
        names = [str(path) for source in sources for path in (source.files if source.is_archive else source.named)]
        options = [[(source.format, source.options) for source in sources], joined_as]
        self._entry = INDEXES.entry([has_native, names, options])
        stamps = [(name, stamp(name)) for source in sources for name in map(str, source.files)]
        self.version = digest([options, [source.context for source in sources], stamps])

    def _checked(self, path: Path, mapped: bool) -> Index | None:
        index = Index.read(path, mapped)
        unchanged = all(stamp(path) == known for path, known in index.watched.items())
        return index if index.made_from == self.version and unchanged and index.cwd in (None, os.getcwd()) else None

    def read(self, mapped: bool) -> Index | None:
        return self._entry.find(partial(self._checked, mapped=mapped))

    def get(self, build: Callable[[], Index], *, mapped: bool, rebuild: bool) -> Index:
        return self._entry.get(
            partial(self._checked, mapped=mapped),
            lambda: build().sealed(self.version),
            Index.write,
            unwritable=INDEXES.warn_unwritable("the index"),
            rebuild=rebuild,
        )
