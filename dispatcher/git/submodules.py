"""Submodules in a worktree. Landing moves a submodule's pointer, and never commits inside one."""

from pathlib import Path

from dispatcher.git.program import Git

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

    One that the user has checked out is copied from there, which needs no network. One that they
    have left empty stays so, unless --setup fills it. A new one is fetched, if it can be.
    """
    for name, path in listed(folder).items():
        inside, theirs = folder / path, users / path
        if not _is_checked_out(inside) and _is_checked_out(theirs):
            source = ("-c", "protocol.file.allow=always", "-c", f"submodule.{name}.url={theirs}")
            _update(Git(folder, *source), path)
            if _is_checked_out(inside):
                Git(inside).ask("remote", "set-url", "origin", _origin_of(theirs))
        elif not _is_checked_out(inside) and not theirs.exists():
            _update(Git(folder), path)
        if _is_checked_out(inside):
            _move_to_recorded(folder, path, theirs)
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


def _update(git: Git, path: str) -> None:
    words = ("submodule", "update", "--init", "--force", "--checkout", "--", path)
    git.ask(*words, timeout=_FETCH_TIMEOUT)


def _move_to_recorded(folder: Path, path: str, theirs: Path) -> None:
    """Raises GitError if the commit is nowhere, since a check would then see other files."""
    recorded = Git(folder).ask("rev-parse", "--quiet", "--verify", f":{path}").out
    if not recorded:  # the pointer is in conflict
        return
    git = Git(folder / path)
    for source in (str(theirs), "origin"):
        if git.ask("cat-file", "-e", recorded).status:
            git.ask("fetch", "--quiet", source, recorded, timeout=_FETCH_TIMEOUT)
    git("checkout", "--quiet", "--force", "--detach", recorded)


def _is_checked_out(folder: Path) -> bool:
    return (folder / ".git").exists()
