"""A worktree's own git folder, which reads the repository's objects but has its own refs.

In a checkout made by `git worktree add`, an agent that commits on the branch moves it unchecked,
and `git stash pop` takes the user's stash, or another agent's. Here branches and tags are copies,
and the stash starts empty. Configuration, hooks and ignore rules are the user's.
New objects stay here until they are shared, since a `git gc` in the repository would take them for
rubbish.

git makes the folder and its configuration, and moves the objects. HEAD and the copied refs change
with every ticket, and are written as gitrepository-layout(5) describes: `git update-ref` would add
a tenth of what all the git commands of a ticket take.
"""

import os
import shutil
from pathlib import Path

from dispatcher.files import write_whole
from dispatcher.git import kept
from dispatcher.git.program import Git, needs_space
from dispatcher.git.repository import Repository

Settings = list[tuple[str, str]]

_GIVEN_REFS = "warp-refs"
_ALTERNATES = "objects/info/alternates"
_LASTING = (_GIVEN_REFS, "config", "index", "sharedindex.*", "modules", "objects")
_COPIED = ("shallow", "info/attributes")
_MERGING = ("MERGE_MSG", "rebase-apply")
_TRACES = ("logs", *_MERGING)
# Moving a commit about is not making one, so no hook is told of it and no reflog is begun.
_SILENT = ("-c", "core.hooksPath=/dev/null", "-c", "core.logAllRefUpdates=false")
_PLAIN = ("-c", "submodule.recurse=false", "-c", "rerere.enabled=false")


class GitFolder:
    def __init__(self, repository: Repository, worktree: Path, settings: Settings) -> None:
        # Claude Code lets an agent read with git only where the folder's name is `.git`.
        self.path = worktree.with_suffix(".repo") / ".git"
        self.excluded: list[str] = []
        self._repository, self._worktree = repository, worktree
        self._settings = [*settings, ("core.worktree", str(worktree))]
        self._earlier = worktree.with_suffix(".git")  # where earlier versions had it
        self._git = self.git_with({})
        self._as_made: list[str] | None = None

    def git_with(self, variables: dict[str, str]) -> Git:
        """It names this folder, so that a damaged worktree cannot lead git to another."""
        ours = {"GIT_DIR": str(self.path)}
        return Git(self._worktree, *_SILENT, *_PLAIN, variables=ours | variables)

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
        for entry in self.path.iterdir():
            if not any(entry.match(pattern) for pattern in _LASTING):
                remove(entry)
        if refs is not None:
            self._write(_GIVEN_REFS, refs)
            for folder in (*self.path.glob("objects/??"), self.path / "objects/pack"):
                remove(folder)
        (self.path / "refs").mkdir()
        self._write("packed-refs", self._given_refs())
        self.move_head(head)
        self._copy_users_files()
        self.mend()

    def head(self) -> str:
        """A commit, unless an agent has checked out a branch."""
        return _read(self.path / "HEAD").strip()

    def move_head(self, commit: str) -> None:
        self._write("HEAD", commit)

    def mend(self) -> None:
        """Undo what would stop git, and leave what an agent did with it. No process may be here."""
        for lock in self.path.glob("*.lock"):
            lock.unlink()
        if self._as_made != self._read_setup():
            self._init()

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
        (self.path / _ALTERNATES).parent.mkdir(parents=True, exist_ok=True)
        # Only `git clone` would write this, and not for a shallow repository.
        self._write(_ALTERNATES, _quoted(self._repository.common / "objects"))
        git = Git(self._worktree, variables={"GIT_DEFAULT_REF_FORMAT": "files"})
        for key, value in self._settings:
            git("config", "--file", str(config), "--add", key, value)
        hashing = f"--object-format={self._repository.object_format}"
        git("init", "--quiet", "--template=", hashing, f"--separate-git-dir={self.path}")
        self._as_made = self._read_setup()

    def _read_setup(self) -> list[str]:
        files = (self.path / "config", self.path / _ALTERNATES, self._worktree / ".git")
        return list(map(_read, files))

    def _copy_users_files(self) -> None:
        """git has no command that makes these."""
        common = self._repository.common
        (self.path / "hooks").symlink_to(common / "hooks")
        (self.path / "info").mkdir()
        for name in _COPIED:
            if (common / name).exists():
                shutil.copyfile(common / name, self.path / name)
        self._write("info/exclude", "\n".join([_read(common / "info/exclude"), *self.excluded]))

    def _given_refs(self) -> str:
        return _read(self.path / _GIVEN_REFS).strip()

    def _write(self, name: str, text: str) -> None:
        write_whole(self.path / name, os.fsencode(f"{text}\n" if text else ""))


def shared_settings(repository: Repository) -> Settings:
    """The configuration of every worktree: the user's, but for what only suits their checkout."""
    return [
        ("lfs.storage", str(repository.common / "lfs")),
        *(("include.path", str(file)) for file in _files_that_apply_only_to(repository)),
        ("core.bare", "false"),
        ("core.logAllRefUpdates", "true"),
        ("core.sparseCheckout", "false"),
        ("core.ignoreStat", "false"),
        ("core.fsmonitor", "false"),
        ("commit.gpgSign", "false"),  # only what is to land is signed: a locked key stops no agent
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
    ]


def _files_that_apply_only_to(repository: Repository) -> list[Path]:
    """Its own configuration, and what an `includeIf` brings in for it."""

    def files(git: Git) -> dict[Path, None]:
        origins = git.fields("config", "--list", "--show-origin", "--name-only", "-z")[::2]
        named = (origin.removeprefix("file:") for origin in origins if origin.startswith("file:"))
        return dict.fromkeys(git.folder / name for name in named)

    everywhere = files(Git(Path("/")))
    return [file for file in files(repository.git) if file not in everywhere]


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
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""


def _quoted(path: Path) -> str:
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
