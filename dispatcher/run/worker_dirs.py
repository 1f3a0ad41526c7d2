"""The folders of `--worker-dir`, when they lie inside a repository."""

import asyncio
import os
import shutil
from pathlib import Path

from dispatcher.git.program import Git
from dispatcher.git.worktree import pattern_for
from dispatcher.run.stage import Hooks
from events.errors import BadInput


class WorkerDirs(Hooks):
    """Makes each a checkout of its own, or refuses: in a plain folder, git acts on the user's.

    A folder outside any repository is left alone, and so is one that the workers are to share.
    """

    async def start(self) -> None:
        directory = self.run.options.directory
        if directory(0) != directory(1):
            shared = Path(os.path.commonpath([directory(0), directory(1)])).resolve()
            for worker in range(self.run.options.workers):
                await asyncio.to_thread(_check_out, directory(worker).resolve(), shared)


def _check_out(folder: Path, shared: Path) -> None:
    around = _checkout_around(folder)
    if around is None or not shared.is_relative_to(around):
        return
    if folder.exists() and any(folder.iterdir()):
        raise _refusal(folder, around, "it has files already")
    made = Git(around).ask("worktree", "add", "--force", "--detach", str(folder))
    if made.status:
        raise _refusal(folder, around, made.complaint)
    _hide(folder, around)


def _checkout_around(folder: Path) -> Path | None:
    """The top of the checkout that git would act on there."""
    if shutil.which("git") is None:
        return None
    nearest = next(each for each in (folder, *folder.parents) if each.is_dir())
    top = Git(nearest).ask("rev-parse", "--show-toplevel").out
    return Path(top) if top else None


def _hide(folder: Path, around: Path) -> None:
    """Or the user's `git add -A` would take it for a submodule."""
    exclude = around / Git(around)("rev-parse", "--git-path", "info/exclude")
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a") as file:
        file.write(f"\n{pattern_for(folder.relative_to(around).as_posix())}\n")


def _refusal(folder: Path, around: Path, cause: str) -> BadInput:
    return BadInput(
        "bad_usage",
        f"In {folder}, git would act on {around}, and it cannot be made a checkout: {cause}.",
        "Use --land BRANCH, which makes its own, or a --worker-dir outside the repository.",
    )
