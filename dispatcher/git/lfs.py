"""Git LFS. Commands in a worktree have a store of their own, and only warp writes to the user's."""

import hashlib
import shutil
from pathlib import Path

from dispatcher.files import replacing


def share(store: Path, users: Path) -> None:
    """Copy the objects that the user lacks. Each is named by its digest, or is not an object."""
    for file in store.glob("objects/??/??/*"):
        place = users / file.relative_to(store)
        if file.is_file() and not place.exists():
            with file.open("rb") as source:
                if hashlib.file_digest(source, "sha256").hexdigest() == file.name:
                    source.seek(0)
                    place.parent.mkdir(parents=True, exist_ok=True)
                    with replacing(place, 0o666) as copy:
                        shutil.copyfileobj(source, copy)
