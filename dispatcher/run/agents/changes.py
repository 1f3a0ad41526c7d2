"""Which files have changed since a conversation saw them."""

import contextlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dispatcher.git.program import REPOSITORY_VARIABLES
from dispatcher.run.process.command import Command
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.process.log import Log


class View(Struct, frozen=True):
    """The files as they were in a directory at one time. Outside git it has no commit."""

    directory: str
    commit: str
    at: float


async def view_of(launcher: Launcher, command: Command, now: float) -> View:
    commit = await _git(launcher, command, "rev-parse", "--verify", "HEAD")
    return View(str(command.directory), commit or "", now)


async def changed_since(
    view: View, launcher: Launcher, command: Command, known: Collection[str]
) -> list[str]:
    """In the command's directory. Where git cannot tell, only the `known` files are looked at."""
    listing = ("diff", "--name-only", "--no-renames", "--relative", "-z", view.commit, "--")
    names, directory = set(known), command.directory
    if view.commit and (differing := await _git(launcher, command, *listing)) is not None:
        untracked = await _git(
            launcher, command, "ls-files", "--others", "--exclude-standard", "-z"
        )
        names = set(f"{differing}{untracked or ''}".split("\0")) - {""}
    if view.directory == str(directory):  # what was uncommitted then is no news
        return sorted(name for name in names if _modified(directory / name) >= view.at)
    return sorted(names)


def files_among(words: Iterable[str], directory: Path) -> frozenset[str]:
    """Those words that name a file in the directory, as relative names."""
    root = os.path.realpath(directory)
    paths = (os.path.realpath(directory / word) for word in words if "\0" not in word)
    files = (path for path in paths if path.startswith(root + os.sep) and os.path.isfile(path))
    return frozenset(os.path.relpath(path, root) for path in files)


def _modified(path: Path) -> float:
    try:
        return path.lstat().st_ctime
    except OSError:
        return float("inf")


async def _git(launcher: Launcher, command: Command, *words: str) -> str | None:
    """In the sandbox, since an agent may have set git there to run a program of its own."""
    variables = {n: it for n, it in command.environment.items() if n not in REPOSITORY_VARIABLES}
    quiet = replace(command, environment=variables, log=Log(Path(os.devnull), command.log.secrets))
    with contextlib.suppress(OSError):  # an agent outside a repository needs no git
        async with launcher.spawn(quiet.running("git", "--no-optional-locks", *words)) as process:
            out = os.fsdecode(await process.stdout.read())
            return None if await process.wait() else out.removesuffix("\n")
    return None
