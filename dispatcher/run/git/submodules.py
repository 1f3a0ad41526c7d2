"""Submodules in a worktree. Landing moves a submodule's pointer, and never commits inside one."""

from pathlib import Path

from dispatcher.run.git.program import Git

_FETCH_TIMEOUT = 1800.0


def listed(folder: Path) -> dict[str, str]:
    """The path of each submodule, by its name."""
    if not (folder / ".gitmodules").exists():
        return {}
    words = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    entries = (entry.partition("\n") for entry in Git(folder).ask(*words).out.split("\0")[:-1])
    return {key.removeprefix("submodule.").removesuffix(".path"): path for key, _, path in entries}


def check_out(folder: Path, users: Path) -> None:
    """Put each submodule at its recorded commit, with no changes.

    One that the user has checked out is copied from there, which needs no network. Any other is
    fetched if it can be, and otherwise stays empty, as it is for the user.
    """
    git = Git(folder)
    for name, path in listed(folder).items():
        update = ("submodule", "update", "--init", "--force", "--checkout", "--", path)
        inside, theirs = folder / path, users / path
        if (theirs / ".git").exists() and not (inside / ".git").exists():
            source = ("-c", "protocol.file.allow=always", "-c", f"submodule.{name}.url={theirs}")
            git.ask(*source, *update)
            if (inside / ".git").exists():
                Git(inside).ask("remote", "set-url", "origin", _origin_of(theirs))
        if git.ask("submodule", "update", "--no-fetch", *update[2:]).status:
            if (theirs / ".git").exists() and (inside / ".git").exists():
                Git(inside).ask("fetch", str(theirs), "HEAD", "+refs/remotes/*:refs/remotes/*")
            git.ask(*update, timeout=_FETCH_TIMEOUT)
        if (inside / ".git").exists():
            Git(inside)("clean", "-ffdq")
            check_out(inside, theirs)


def has_new_files(inside: Path) -> bool:
    return bool(Git(inside)("ls-files", "--others", "--exclude-standard", "--directory"))


def is_edited(inside: Path, recorded: str | None) -> bool:
    """Whether it has changes, or is at a commit that nobody else could fetch."""
    git = Git(inside)
    if git("status", "--porcelain", "--untracked-files=no"):
        return True
    published = ("--remotes", "--tags", *([recorded] if recorded else []))
    return bool(git("rev-list", "--ignore-missing", "-1", "HEAD", "--not", *published))


def _origin_of(checkout: Path) -> str:
    return Git(checkout).ask("remote", "get-url", "origin").out or str(checkout)
