"""An agent program's own folder in the sandbox: a copy that is thrown away, but for its login."""

import asyncio
import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from dispatcher.files import read_regular, write_whole
from dispatcher.run.process.command import Belongings
from dispatcher.run.sandbox.mounts import Mounts

_LOOK_EVERY = 0.2


class Login:
    """The user's file and its copy, each kept up to date with the other.

    Renewing a login ends the old one, so the user and every other job need the new one at once.
    """

    def __init__(self, real: Path, copy: Path) -> None:
        self._real, self._copy = real.resolve(), copy
        self._agreed: bytes | None = None

    def exchange(self) -> None:
        with contextlib.suppress(OSError):
            real, copy = read_regular(self._real), read_regular(self._copy)
            if real != self._agreed and real is not None:
                write_whole(self._copy, real)
                self._agreed = real
            elif real and copy and copy != real and _renews(copy, real):
                write_whole(self._real, copy)
                self._agreed = copy


@contextlib.asynccontextmanager
async def moved_in(
    belongings: Belongings, mounts: Mounts, scratch: Path, kept: Path
) -> AsyncIterator[None]:
    """Add an agent's belongings to the mounts, for as long as the block lasts."""
    scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
    room = Path(tempfile.mkdtemp(dir=scratch))
    try:
        logins = _lay_out(belongings, mounts, room, kept)
        watching = asyncio.create_task(_watch(logins))
        try:
            yield
        finally:
            watching.cancel()
            for login in logins:
                login.exchange()
    finally:
        shutil.rmtree(room, ignore_errors=True)


def _lay_out(belongings: Belongings, mounts: Mounts, room: Path, kept: Path) -> list[Login]:
    logins, given = [], dict(belongings.files)
    for number, home in enumerate(belongings.homes):
        (copy := room / str(number)).mkdir()
        mounts.scratch(home.folder, copy)
        for path in {path for pattern in home.settings for path in home.folder.glob(pattern)}:
            if path.is_dir():
                mounts.show(path)
            elif path.is_file() and path.name not in home.logins:
                given.setdefault(path, path.read_bytes())
        for path in [path for path in given if path.parent == home.folder]:
            write_whole(copy / path.name, given.pop(path))
        for name in home.conversations:
            (kept / name).mkdir(parents=True, exist_ok=True)
            mounts.write(home.folder.resolve() / os.path.basename(name), kept / name)
        logins += [Login(home.folder / name, copy / name) for name in home.logins]
    for number, (path, data) in enumerate(given.items()):
        write_whole(room / f"file-{number}", data)
        mounts.write(path, room / f"file-{number}")
    for login in logins:
        login.exchange()
    return logins


async def _watch(logins: list[Login]) -> None:
    while logins:
        await asyncio.sleep(_LOOK_EVERY)
        for login in logins:
            login.exchange()


def _renews(new: bytes, old: bytes) -> bool:
    """Not if it is half-written, or has lost an entry, as it does when its program logs out."""
    try:
        after, before = json.loads(new), json.loads(old)
        return all(after[key] for key in before if before[key])
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
