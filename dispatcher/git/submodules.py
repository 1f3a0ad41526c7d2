"""Submodules in a worktree. Landing moves a submodule's pointer, and never commits inside one."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from dispatcher.git.git_folder import remove, remove_steering
from dispatcher.git.program import Git

POINTER = "160000"
_FETCH_TIMEOUT = 1800.0
_HARMLESS_KEY = re.compile(
    r"core\.(repositoryformatversion|filemode|logallrefupdates|ignorecase|precomposeunicode)"
    r"|extensions\.(objectformat|refstorage)"
    r"|remote\..*\.(url|fetch)|branch\..*\.(remote|merge)|submodule\..*\.(url|active)"
)


def listed(folder: Path) -> dict[str, str]:
    """The path of each submodule, by its name. One that leads out of the folder is none."""
    return {
        key.removeprefix("submodule.").removesuffix(".path"): path
        for key, path in _settings_in(folder / ".gitmodules")
        if re.fullmatch(r"submodule\..*\.path", key) and _is_inside(folder, path)
    }


def pointers(git: Git) -> list[str]:
    """The paths at which the index has a commit, whether or not .gitmodules lists them."""
    return re.findall(rf"\x00{POINTER} [^\t]*\t([^\0]*)", "\0" + git("ls-files", "-z", "--stage"))


def mend_git_folders(modules: Path) -> None:
    """Take out what would make git run a program, in all the git folders at or under this one."""
    for head in list(modules.rglob("HEAD")):
        folder = head.parent
        if any((folder / name).exists() for name in ("objects", "commondir")):
            remove_steering(folder)
            keys = {key for key, _ in _settings_in(folder / "config")}
            for key in (key for key in keys if not _HARMLESS_KEY.fullmatch(key)):
                Git(Path("/"))("config", "--file", str(folder / "config"), "--unset-all", "--", key)


def mend(folder: Path, paths: Iterable[str], modules: Path) -> None:
    """Make it safe to run git in the repositories at these paths, and in those inside them.

    `modules` holds their git folders, and has been mended. A `.git` that leads elsewhere is cut.
    """
    for inside in (folder / path for path in set(paths) if _is_inside(folder, path)):
        entry = inside / ".git"
        if not os.path.lexists(entry):
            continue
        if entry.is_dir() and not entry.is_symlink():
            mend_git_folders(entry)
        found = Git(Path("/")).ask("rev-parse", "--resolve-git-dir", str(entry))
        homes = (modules.resolve(), inside.resolve() / ".git")
        home = next(filter(Path(found.out).resolve().is_relative_to, homes), None)
        if found.status or home is None:
            remove(entry)
        else:
            nested = [*listed(inside).values(), *pointers(_git(inside))]
            mend(inside, nested, home)


def check_out(folder: Path, users: Path, modules: Path) -> None:
    """Put each submodule at its recorded commit, with no changes.

    One that the user has checked out is copied from there, which needs no network. One that they
    have left empty stays so, unless --setup fills it. A new one is fetched, if it can be.
    """
    paths = listed(folder)
    mend(folder, paths.values(), modules)  # this commit may list others than the last
    for name, path in paths.items():
        inside, theirs = folder / path, users / path
        if not _is_checked_out(inside) and _is_checked_out(theirs):
            url = theirs.as_uri()  # from a plain path, git would hard-link the user's objects
            source = ("-c", "protocol.file.allow=always", "-c", f"submodule.{name}.url={url}")
            _update(_git(folder, *source), path)
            if _is_checked_out(inside):
                _git(inside).ask("remote", "set-url", "origin", _origin_of(theirs))
        elif not _is_checked_out(inside) and not theirs.exists():
            _update(_git(folder), path)
        if _is_checked_out(inside):
            _move_to_recorded(folder, path, theirs)
            _git(inside)("clean", "-ffdq")
            check_out(inside, theirs, modules)


def has_new_files(inside: Path) -> bool:
    return bool(_git(inside)("ls-files", "--others", "--exclude-standard", "--directory"))


def is_edited(inside: Path, recorded: str | None) -> bool:
    """Whether it has changes, or is at a commit that nobody else could fetch."""
    git = _git(inside)
    if git("status", "--porcelain", "--untracked-files=no"):
        return True
    published = ("--remotes", "--tags", *([recorded] if recorded else []))
    return bool(git("rev-list", "--ignore-missing", "-1", "HEAD", "--not", *published))


def _git(folder: Path, *options: str) -> Git:
    """The user's settings may name hooks by a relative path, and an agent can write there."""
    return Git(folder, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *options)


def _settings_in(file: Path) -> list[tuple[str, str]]:
    if not file.is_file():
        return []
    listing = Git(Path("/")).ask("config", "-z", "--no-includes", "--file", str(file), "--list")
    entries = (entry.partition("\n") for entry in listing.out.split("\0")[:-1])
    return [(key, value) for key, _, value in entries]


def _is_inside(folder: Path, path: str) -> bool:
    top = folder.resolve()
    return os.path.realpath(top / path) == str(top / path) and top in (top / path).parents


def _origin_of(checkout: Path) -> str:
    return _git(checkout).ask("remote", "get-url", "origin").out or str(checkout)


def _update(git: Git, path: str) -> None:
    words = ("submodule", "update", "--init", "--force", "--checkout", "--", path)
    git.ask(*words, timeout=_FETCH_TIMEOUT)


def _move_to_recorded(folder: Path, path: str, theirs: Path) -> None:
    """Raises GitError if the commit is nowhere, since a check would then see other files."""
    recorded = _git(folder).ask("rev-parse", "--quiet", "--verify", f":{path}").out
    if not recorded:  # the pointer is in conflict
        return
    git = _git(folder / path)
    for source in (str(theirs), "origin"):
        if git.ask("cat-file", "-e", recorded).status:
            git.ask("fetch", "--quiet", source, recorded, timeout=_FETCH_TIMEOUT)
    git("checkout", "--quiet", "--force", "--detach", recorded)


def _is_checked_out(folder: Path) -> bool:
    return (folder / ".git").exists()
