"""The folders that package managers install into, and how to tell that one has changed."""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

_ENVIRONMENT = ("lib/python*/site-packages",)
# For each folder, the lists of packages in it and the records that its manager keeps.
_FOLDERS = {
    "node_modules": (".", "@*", ".package-lock.json", ".pnpm/lock.yaml", ".yarn-integrity"),
    "vendor": (".", "composer/installed.json", "modules.txt", "bundle/*/*/gems"),
    ".venv": _ENVIRONMENT,
    "venv": _ENVIRONMENT,
}


def folders_in(directories: Iterable[Path]) -> list[Path]:
    """Those that are in these directories. A link leads to packages that are not the worktree's."""
    places = (directory / name for directory in sorted(set(directories)) for name in _FOLDERS)
    return [place for place in places if place.is_dir() and not place.is_symlink()]


def summary(folder: Path) -> str:
    """The same packages give the same text, so installing them again is no change.

    A folder of any other name is a Python environment.
    """
    digest = hashlib.sha256()
    for pattern in _FOLDERS.get(folder.name, _ENVIRONMENT):
        for path in [folder] if pattern == "." else sorted(folder.glob(pattern)):
            with contextlib.suppress(OSError):
                digest.update(path.read_bytes() if path.is_file() else _listing(path))
    return digest.hexdigest()[:16]


def _listing(folder: Path) -> bytes:
    """Without the caches that running the packages leaves."""
    names = (name for name in os.listdir(folder) if name[0] != "." and name != "__pycache__")
    return os.fsencode("/".join(sorted(names)))
