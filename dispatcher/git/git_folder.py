"""A worktree's own git folder, which reads the repository's objects but has its own refs.

In a checkout made by `git worktree add`, an agent that commits on the branch moves it unchecked,
and `git stash pop` takes the user's stash, or another agent's. Here branches and tags are copies,
and the stash starts empty. Configuration, hooks and ignore rules are the user's.
New objects stay here until they are shared, since a `git gc` in the repository would take them for
rubbish. The files are those that gitrepository-layout(5) describes.
"""

import os
import shutil
from pathlib import Path

from dispatcher.files import replacing, write_whole
from dispatcher.git import kept
from dispatcher.git.program import Git
from dispatcher.git.repository import Repository

_GIVEN_REFS = "warp-refs"
_LASTING = ("index", "sharedindex.*", "modules", "objects", _GIVEN_REFS)
_OBJECTS = ("[0-9a-f][0-9a-f]/[0-9a-f]*", "pack/pack-*")
_COPIED = ("shallow", "info/attributes")
_MERGING = ("MERGE_MSG", "rebase-apply")
_TRACES = ("logs", *_MERGING)


class GitFolder:
    def __init__(self, repository: Repository, worktree: Path, config: str) -> None:
        self.path = worktree.with_suffix(".git")
        self.excluded: list[str] = []
        self._common, self._worktree = repository.common, worktree
        self._config = f"{config}[core]\nworktree = {_quoted(worktree)}\n"

    def renew(self, head: str, refs: str | None = None) -> None:
        """Forget all that was done here, but for the index and objects. `refs` are to be copied."""
        refs = self._given_refs() if refs is None else refs
        self.path.mkdir(exist_ok=True)
        for entry in self.path.iterdir():
            if not any(entry.match(pattern) for pattern in _LASTING):
                remove(entry)
        for folder in ("refs", "info"):
            (self.path / folder).mkdir()
        (self.path / "hooks").symlink_to(self._common / "hooks")
        for name in _COPIED:
            if (self._common / name).exists():
                shutil.copyfile(self._common / name, self.path / name)
        self._write(
            "info/exclude", "\n".join([_read(self._common / "info/exclude"), *self.excluded])
        )
        self._write("packed-refs", refs)
        self._write(_GIVEN_REFS, refs)
        self.move_head(head)
        self.mend()

    def head(self) -> str:
        """A commit, unless an agent has checked out a branch."""
        return _read(self.path / "HEAD").strip()

    def move_head(self, commit: str) -> None:
        self._write("HEAD", commit)

    def mend(self) -> None:
        """Undo what would stop git, and leave what an agent did with it. No process may be here."""
        self._write("config", self._config)
        (self.path / "objects/info").mkdir(parents=True, exist_ok=True)
        self._write("objects/info/alternates", _quoted(self._common / "objects"))
        for lock in self.path.glob("*.lock"):
            lock.unlink()
        remove(self._worktree / ".git")
        (self._worktree / ".git").write_bytes(b"gitdir: %s\n" % os.fsencode(self.path))

    def share_objects(self) -> None:
        """Move the new objects to the repository, where a ref must then name them."""
        ours = self.path / "objects"
        files = [file for pattern in _OBJECTS for file in ours.glob(pattern)]
        for file in sorted(files, key=lambda file: file.suffix == ".idx"):  # it announces a pack
            place = self._common / "objects" / file.relative_to(ours)
            place.parent.mkdir(exist_ok=True)
            # Nobody may see it half copied, and a kill must leave it in one place or the other.
            with file.open("rb") as source, replacing(place, file.stat().st_mode) as copy:
                shutil.copyfileobj(source, copy)
        for folder in {file.parent for file in files}:
            shutil.rmtree(folder)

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

    def _given_refs(self) -> str:
        return _read(self.path / _GIVEN_REFS).strip()

    def _write(self, name: str, text: str) -> None:
        write_whole(self.path / name, os.fsencode(f"{text}\n" if text else ""))


def shared_config(repository: Repository) -> str:
    """The configuration of every worktree: the user's, but for what only suits their checkout."""
    hashing = repository.git("rev-parse", "--show-object-format")
    lines = [
        "[core]",
        f"repositoryFormatVersion = {0 if hashing == 'sha1' else 1}",
        "[extensions]",
        # Or `git repack -ad` here would copy in the whole history, which would then be shared.
        "preciousObjects = true",
        *([] if hashing == "sha1" else [f"objectFormat = {hashing}"]),
        "[lfs]",
        f"storage = {_quoted(repository.common / 'lfs')}",
        "[include]",
        *(f"path = {_quoted(file)}" for file in _files_that_apply_only_to(repository)),
        "[core]",
        "bare = false",
        "logAllRefUpdates = true",
        "sparseCheckout = false",
        "ignoreStat = false",
        "fsmonitor = false",
        "[commit]",
        "gpgSign = false",  # only what is to land is signed, so a locked key stops no agent
        "[gc]",
        "auto = 0",
        "[maintenance]",
        "auto = false",
    ]
    return "".join(f"{line}\n" for line in lines)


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
