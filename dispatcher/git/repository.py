"""The user's repository."""

import os
from pathlib import Path

from dispatcher.git import kept, trailers
from dispatcher.git.program import Git
from events.errors import BadInput

SIGN_TIMEOUT = 60.0


class Repository:
    """The repository that holds a folder. `top` is the checkout, and `common` its `.git`."""

    def __init__(self, folder: Path) -> None:
        here = Git(folder)
        found = here.ask("rev-parse", "--show-toplevel")
        if found.status:
            raise BadInput(
                "not_a_repository",
                f"{folder} is not in a git checkout ({found.complaint}).",
                "Start warp in your project's checkout, or make one with `git init`.",
            )
        self.top = Path(found.out)
        self.git = Git(self.top)
        self.subfolder = Path(here("rev-parse", "--show-prefix"))
        self.common = (self.top / self.git("rev-parse", "--git-common-dir")).resolve()
        self.hooks = self.top / self.git("rev-parse", "--git-path", "hooks")
        self.object_format = self.git("rev-parse", "--show-object-format")
        self.signs_commits = self.is_set_to_sign()
        self._hook_settings = self.git.ask("config", "--get-regexp", r"^hook\.").out.splitlines()

    def is_set_to_sign(self) -> bool:
        """Whether the user's settings ask for signed commits now."""
        return self.git.ask("config", "--type=bool", "commit.gpgSign").out == "true"

    def head(self) -> str:
        commit = self.commit("HEAD")
        if commit is None:
            raise BadInput(
                "no_commit",
                f"{self.top} has no commit to start from.",
                "Make one: git add -A && git commit --allow-empty -m Start",
            )
        return commit

    def commit(self, name: str) -> str | None:
        return self.git.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}").out or None

    def check_can_commit(self, parent: str) -> None:
        for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
            if self.git.ask("var", role).status:
                raise BadInput(
                    "no_identity",
                    "git does not know whose name to put on a commit.",
                    "Set it: git config user.name NAME && git config user.email ADDRESS",
                )
        trial = ("commit-tree", "--gpg-sign", f"{parent}^{{tree}}")
        if self.signs_commits and (signed := self.git.ask(*trial, timeout=SIGN_TIMEOUT)).status:
            raise BadInput(
                "cannot_sign",
                f"git is set to sign commits, and cannot: {signed.complaint}.",
                "Unlock the key for the night, or run: git config commit.gpgSign false",
            )

    def has_hooks(self) -> bool:
        if self._hook_settings:
            return True
        if not self.hooks.is_dir():  # a relative core.hooksPath may name a folder in a worktree
            return self.hooks.resolve() != self.common / "hooks"
        return any(file.suffix != ".sample" for file in self.hooks.iterdir())

    def has_hook(self, name: str) -> bool:
        """Whether git would run a hook of this name, such as `commit-msg`."""
        file = self.hooks / name
        is_configured = any(line.endswith(f".event {name}") for line in self._hook_settings)
        return is_configured or (file.is_file() and os.access(file, os.X_OK))

    def recent_subjects(self, tip: str, count: int = 10) -> list[str]:
        """Newest first. Merges are left out, since git words those."""
        return trailers.log(self.git, "%s", "--no-merges", f"--max-count={count}", tip)

    def changed_between(self, old: str, new: str) -> list[str]:
        return self.git("diff-tree", "-r", "-z", "--name-only", old, new).split("\0")[:-1]

    def refs(self) -> str:
        """Its branches, tags and kept work, a line each: the object, a space and the name."""
        kinds = ("refs/heads", "refs/remotes", "refs/tags", kept.PREFIX)
        return self.git("for-each-ref", "--format=%(objectname) %(refname)", *kinds)

    def path_of(self, file: Path) -> str | None:
        """The name that git has for a file or folder, or None if it is not under `top`."""
        # The file may itself be a link that git tracks.
        for place in (file.resolve(), file.absolute().parent.resolve() / file.name):
            if self.top in place.parents:
                return place.relative_to(self.top).as_posix()
        return None
