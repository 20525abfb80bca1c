"""Who may read the cache. It holds audio and texts, so it is its owner's alone unless its folder was made for sharing.

A folder counts as that if its group, or everyone, may write in it. What is made inside is then theirs too.
"""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

_SYSTEM_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")  # everyone may write there, but no user made them


def cache_folder() -> Path:
    return Path(os.environ.get("TFAUDIO_DATA_CACHE") or platformdirs.user_cache_dir("tfaudio_data")).absolute()


def _mode_in(folder: Path) -> int:
    """For a folder inside it."""
    mode = folder.stat().st_mode
    if mode & stat.S_ISVTX and str(folder.resolve()) in (*_SYSTEM_FOLDERS, tempfile.gettempdir()):
        return 0o700
    return 0o700 | (0o070 | mode & stat.S_ISGID if mode & 0o020 else 0) | (0o007 if mode & 0o002 else 0)


def make_folder(folder: Path, root: Path | None = None) -> None:
    """With those above it. `root` is the cache's own folder, by default the cache folder."""
    if folder.is_dir():
        return
    root = root or cache_folder()
    if folder in (root, root.resolve()) or folder == folder.parent:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        return
    make_folder(folder.parent, root)
    with suppress(FileExistsError):
        folder.mkdir(0o700)
        folder.chmod(_mode_in(folder.parent))


def restrict(file: int, folder: Path) -> None:
    """Gives an open file the permissions that it should have in `folder`."""
    with suppress(PermissionError, AttributeError):  # it is another user's, or this is Windows
        os.fchmod(file, _mode_in(folder) & 0o666)


def open_file(path: Path, flags: int, root: Path | None = None) -> int:
    """`os.open` for a file in the cache, which is made with its folders if it is not there."""
    make_folder(path.parent, root)
    file = os.open(path, flags | os.O_CREAT, 0o600)
    restrict(file, path.parent)
    return file
