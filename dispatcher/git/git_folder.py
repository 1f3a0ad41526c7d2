"""A worktree's own git folder, which reads the repository's objects but has its own refs.

In a checkout made by `git worktree add`, an agent that commits on the branch moves it unchecked,
and `git stash pop` takes the user's stash, or another agent's. Here branches and tags are copies,
and the stash starts empty. Configuration, hooks and ignore rules are the user's.
New objects stay here until they are shared, since a `git gc` in the repository would take them for
rubbish.

git makes the folder and its configuration, and moves the objects. HEAD and the copied refs change
with every ticket, and are written as gitrepository-layout(5) describes: `git update-ref` would add
a tenth of what all the git commands of a ticket take.

Agents and checks can write here, and warp's git runs outside their sandbox. So after each of them,
`mend` or `renew` takes out whatever would make git run a program or write somewhere else.
"""

import os
import re
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from dispatcher.files import write_whole
from dispatcher.git import kept, lfs
from dispatcher.git.program import Git, needs_space
from dispatcher.git.repository import Repository

Settings = list[tuple[str, str]]

_GIVEN_REFS = "warp-refs"
_ALTERNATES = "objects/info/alternates"
_LASTING = (_GIVEN_REFS, "config", "index", "sharedindex.*", "modules", "objects", "refs", "info")
_COPIED = ("shallow", "info/attributes")
_STEERING = ("hooks", "info/attributes", "commondir", "config.worktree", "*.lock")
_REBASE_PROGRAMS = ("strategy", "strategy_opts", "gpg_sign_opt")
_REBASE_COMMAND = re.compile(r"^[ \t\r]*(x|exec)\b.*", re.MULTILINE)
_MERGING = ("MERGE_MSG", "rebase-apply")
_TRACES = ("logs", *_MERGING)
# Moving a commit about is not making one, so no hook is told of it and no reflog is begun.
_SILENT = ("-c", "core.hooksPath=/dev/null", "-c", "core.logAllRefUpdates=false")
_PLAIN = (
    *("-c", "submodule.recurse=false"),
    *("-c", "diff.ignoreSubmodules=dirty"),
    *("-c", "rerere.enabled=false"),
    *("-c", "core.fsmonitor=false"),  # given here, it holds in submodules too
    "--no-replace-objects",
)


class GitFolder:
    def __init__(self, repository: Repository, worktree: Path, settings: Settings) -> None:
        self.path = git_folder_of(worktree)
        self.excluded: list[str] = []
        self._repository, self._worktree = repository, worktree
        self._settings = [*settings, ("core.worktree", str(worktree))]
        self._earlier = worktree.with_suffix(".git")  # where earlier versions had it
        self._git = self.git_with({})
        self._as_made: list[str] | None = None

    def git_with(self, variables: dict[str, str]) -> Git:
        """It names this folder, so that a damaged worktree cannot lead git to another."""
        ours = {"GIT_DIR": str(self.path)}
        store = ("-c", f"lfs.storage={self._repository.lfs_store}")
        return Git(self._worktree, *_SILENT, *_PLAIN, *store, variables=ours | variables)

    def exists(self) -> bool:
        return (self.path / "index").exists() and not self._earlier.exists()

    @needs_space
    def adopt_earlier(self) -> None:
        """Use the folder that an earlier version left. Its submodules would not survive a move."""
        if self._earlier.exists():
            remove(self.path)
            self.path.parent.mkdir(exist_ok=True)
            self.path.symlink_to(self._earlier)

    def remove(self) -> None:
        remove(self.path.parent)
        remove(self._earlier)

    def renew(self, head: str, refs: str | None = None) -> None:
        """Forget all that was done here, but for the index and objects.

        A new attempt gives the `refs` that are to be copied, and needs no earlier objects either.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        empty(self.path, but=_LASTING)
        empty(self.path / "refs")
        empty(self.path / "info", but=("exclude",))
        if refs is not None:
            self._write(_GIVEN_REFS, refs)
            empty(self.path / "objects", but=("info",))
            empty(self.path / "objects/info", but=("alternates",))
        self._write("packed-refs", self._given_refs())
        self.move_head(head)
        self.mend()
        self.write_excluded()

    def write_excluded(self) -> None:
        users = _read((self._repository.common / "info/exclude").resolve())
        self._write("info/exclude", "\n".join([users, *self.excluded]))

    def head(self) -> str:
        """A commit, unless an agent has checked out a branch."""
        return _read(self.path / "HEAD").strip()

    def move_head(self, commit: str) -> None:
        self._write("HEAD", commit)

    def mend(self) -> None:
        """Put back the settings and hooks, and leave an agent's work. No process may be here."""
        remove_steering(self.path)
        self._copy_users_files()
        if self._as_made != self._read_setup():
            self._init()
        if self.is_rebasing():
            for name in _REBASE_PROGRAMS:
                remove(self.path / "rebase-merge" / name)
            steps = "rebase-merge/git-rebase-todo"
            self._write(steps, _REBASE_COMMAND.sub("", _read(self.path / steps)))
        lfs.share(self.path / "lfs", self._repository.lfs_store)

    def share_objects(self, commit: str, base: str) -> None:
        """Copy to the repository what a commit adds to one that it has. A ref must then name it."""
        how = ("--revs", "--local", "--window=0", "--quiet", "--stdout")
        with self._git.output_of("pack-objects", *how, stdin=f"{commit}\n^{base}\n") as pack:
            self._repository.git("unpack-objects", "-q", stdin=pack)

    def is_whole(self) -> bool:
        return all((self.path / name).exists() for name in ("HEAD", "objects", "refs"))

    def was_used(self, head: str) -> bool:
        """Whether git has done more than stage files here since it was renewed with this HEAD."""
        return self.head() != head or any((self.path / name).exists() for name in _TRACES)

    def may_have_merged(self) -> bool:
        """Whether git has done more here than make plain commits."""
        deeds = [line.partition("\t")[2] for line in _read(self.path / "logs/HEAD").splitlines()]
        is_plain = all(deed.startswith(("commit:", "commit (amend):")) for deed in deeds)
        return not is_plain or any((self.path / name).exists() for name in _MERGING)

    def is_rebasing(self) -> bool:
        return (self.path / "rebase-merge").exists()

    def given_commits(self) -> list[str]:
        """What the copied refs pointed to, before an agent could move them.

        Kept work is not among them: an agent that checks it out means it to land.
        """
        refs = (line.split(" ") for line in self._given_refs().split("\n") if line)
        return [commit for commit, name in refs if not name.startswith(kept.PREFIX)]

    def left_commits(self) -> list[str]:
        """Where HEAD stood whenever it was switched, and every stash. Oldest first."""
        moves = _read(self.path / "logs/HEAD").splitlines()
        stashes = _read(self.path / "logs/refs/stash").splitlines()
        switched = [line.split()[0] for line in moves if "\tcheckout: moving from" in line]
        return switched + [line.split()[1] for line in stashes]

    def _init(self) -> None:
        """`git init` leaves the refs and objects that it finds."""
        config, link = self.path / "config", self._worktree / ".git"
        self._as_made = None
        remove(config)
        remove(link)
        git = Git(self._worktree, variables={"GIT_DEFAULT_REF_FORMAT": "files"})
        for key, value in self._settings:
            git("config", "--file", str(config), "--add", key, value)
        hashing = f"--object-format={self._repository.object_format}"
        git("init", "--quiet", "--template=", hashing, f"--separate-git-dir={self.path}")
        self._as_made = self._read_setup()

    def _read_setup(self) -> list[str]:
        return [_read(self.path / "config"), _read(self._worktree / ".git")]

    def _copy_users_files(self) -> None:
        """git has no command that makes these in a folder that is in use."""
        common = self._repository.common
        (self.path / "hooks").symlink_to(common / "hooks")
        (self.path / "info").mkdir(exist_ok=True)
        (self.path / _ALTERNATES).parent.mkdir(parents=True, exist_ok=True)
        self._write(_ALTERNATES, _as_line(common / "objects"))
        for name in _COPIED:
            if (common / name).exists():
                shutil.copyfile(common / name, self.path / name)

    def _given_refs(self) -> str:
        return _read(self.path / _GIVEN_REFS).strip()

    def _write(self, name: str, text: str) -> None:
        file, lines = self.path / name, f"{text}\n" if text else ""
        if _read(file) != lines:
            write_whole(file, os.fsencode(lines))


def git_folder_of(worktree: Path) -> Path:
    """Claude Code lets an agent read with git only where the folder's name is `.git`."""
    return worktree.with_suffix(".repo") / ".git"


def shared_settings(repository: Repository) -> Settings:
    """The configuration of every worktree: the user's, but for what only suits their checkout."""
    return [
        *(("include.path", str(file)) for file in _files_that_apply_only_to(repository)),
        ("core.bare", "false"),
        ("core.logAllRefUpdates", "true"),
        ("core.sparseCheckout", "false"),
        ("core.splitIndex", "false"),
        ("core.symlinks", "true"),
        *_line_ends_of_a_clone(repository),
        ("core.ignoreStat", "false"),
        ("core.fsmonitor", "false"),
        ("commit.gpgSign", "false"),  # only what is to land is signed: a locked key stops no agent
        ("lfs.storage", "lfs"),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
    ]


def _line_ends_of_a_clone(repository: Repository) -> Settings:
    """A clone has none of the repository's own settings, so those may only take CRs away."""
    anywhere = Git(Path("/"))
    here, there = (
        git.ask("config", "--type=bool-or-str", "core.autocrlf").out == "true"
        for git in (repository.git, anywhere)
    )
    line_end = ("core.eol", anywhere.ask("config", "core.eol").out or "native")
    return [line_end, ("core.autocrlf", "input")] if here and not there else [line_end]


def _files_that_apply_only_to(repository: Repository) -> list[Path]:
    """Its own configuration, and what an `includeIf` brings in for it."""

    def files(git: Git) -> dict[Path, None]:
        origins = git.fields("config", "--list", "--show-origin", "--name-only", "-z")[::2]
        named = (origin.removeprefix("file:") for origin in origins if origin.startswith("file:"))
        return dict.fromkeys(git.folder / name for name in named)

    everywhere = files(Git(Path("/")))
    return [file for file in files(repository.git) if file not in everywhere]


def remove_steering(git_folder: Path) -> None:
    """Remove what steers git besides the file `config`, with stale locks, links and pipes."""
    folders = [str(git_folder)]
    while folders:
        for entry in list(os.scandir(folders.pop())):
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            elif not entry.is_file(follow_symlinks=False):
                os.unlink(entry)
    for path in [path for pattern in _STEERING for path in git_folder.glob(pattern)]:
        remove(path)


def empty(folder: Path, but: tuple[str, ...] = ()) -> None:
    """Have this folder, with only the names that match. Removing a folder is slow on some disks."""
    if folder.is_symlink() or not folder.is_dir():
        remove(folder)
        folder.mkdir()
    for entry in folder.iterdir():
        if not any(fnmatchcase(entry.name, pattern) for pattern in but):
            remove(entry)


def remove(path: Path) -> None:
    """A file, a link or a folder, even one that its owner was not to write in."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for folder, inside, _ in os.walk(path):
        for each in (Path(folder, name) for name in inside):
            if not each.is_symlink():
                each.chmod(0o700)
    shutil.rmtree(path)


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""


def _as_line(path: Path) -> str:
    """Quoted only where it must be, since Git LFS does not understand that."""
    if "\n" not in str(path):
        return str(path)
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
